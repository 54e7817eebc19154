package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const skipCheckout = "default-checkout-params: {skip: true}\n"

func (w *world) pushImage(name string, spec image.Spec) string {
	name = "example.com/" + w.namespace + "/" + name
	w.must(w.cluster.PushImage(w.Context(), name, spec))
	return name
}

func (w *world) tool(t tool.Tool) string {
	path, err := tool.Path(w.Context(), t)
	w.must(err)
	return path
}

func (w *world) enforcePodSecurity(level string) {
	_, err := w.k8s.CoreV1().Namespaces().Patch(w.Context(), w.namespace, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "`+level+`"}}}`), metav1.PatchOptions{})
	w.must(err)
}

func TestTextReachesTheShellUnharmed(t *testing.T) {
	w := newWorld(t)
	awkward := strings.Repeat(`a "b", 'c' 🚢 $(d) `, 16)
	w.start(skipCheckout + "tags: [" + `"note=` + strings.ReplaceAll(awkward, `"`, `\"`) + `"]`)
	uuid := w.queue(standin.JobSpec{
		Command: `printf '[%s]' 'a$$b' '$(HOME)' '/cache/$(SHARD)' "$BUILDKITE_BRANCH"`,
		Branch:  awkward, Pipeline: awkward, Tags: []string{"note=*"},
		Plugins: w.plugins(`
podspecPatchh: {}
podSpec:
  containers:
  - {image: "busybox:1.36", env: [{name: SHARD, value: 7}]}
  - {image: "busybox:1.36", command: [printf], args: ["<%s>", "two words", "it's", "", "*"]}`),
	})
	w.passes(uuid, "[a$$b][$(HOME)][/cache/7]["+awkward+"]", "<two words><it's><><*>", "kubernetes.podspecPatchh", `"podSpecPatch"`)

	w.endsWith(w.queue(standin.JobSpec{Plugins: `[{"` + plugin.Source + `#v1.0.0": {}}]`}), -1, "drop the version")
	w.endsWith(w.step(strings.Repeat("#", 200<<10), ""), -1, "128 KiB")
	w.passes(w.step("echo long-$((1+1)) "+strings.Repeat("#", 100<<10), ""), "long-2")
}

func TestRestrictedNamespace(t *testing.T) {
	w := newWorld(t)
	w.enforcePodSecurity("restricted")
	w.start("")
	byImage := w.step("touch written; cat hello.txt", `
podSpec:
  containers:
  - image: `+w.pushImage("nonroot", image.Spec{Base: image.BusyBox, User: "1234"})+`
    securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false,
        capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`)
	byPod := w.step("cat hello.txt", `
podSpecPatch:
  securityContext: {runAsUser: 1000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  initContainers: [{name: copy-agent}]`)
	w.passes(byImage, greeting)
	w.passes(byPod, greeting)
}

func TestCommandAsAnotherUserThanTheCheckout(t *testing.T) {
	w := newWorld(t)
	w.start("")
	const command = "echo more >>hello.txt; mkdir out; git status --short; echo uid-$(id -u)"
	byContainer := w.step(command, "podSpecPatch: {containers: [{name: container-0, securityContext: {runAsUser: 1000}}]}")
	byImage := w.queue(standin.JobSpec{Command: command, Image: w.pushImage("user", image.Spec{Base: image.Agent, User: "2000"})})
	alike := w.step("stat -c mode-%a hello.txt", "")
	w.passes(byContainer, "hello.txt", "uid-1000")
	w.passes(byImage, "hello.txt", "uid-2000")
	w.passes(alike, "mode-644")
}

func TestWorkspaceOwnedByRoot(t *testing.T) {
	w := newWorld(t)
	dir := filepath.Join(t.TempDir(), "workspace")
	w.must(os.Mkdir(dir, 0o755))
	w.must(os.WriteFile(filepath.Join(dir, "buildkite.sock"), nil, 0o644)) // as a killed agent leaves it
	w.start("max-in-flight: 1\nworkspace-volume: {name: work, hostPath: {path: " + dir + "}}")
	for range 2 {
		w.passes(w.step("cat hello.txt; echo uid-$(id -u)", "podSpec: {securityContext: {runAsUser: 1000}}"), greeting, "uid-1000")
	}
}

func TestPatchesMeetTheCommandsAndNotTheGate(t *testing.T) {
	w := newWorld(t)
	w.start(`
allow-pod-spec-patch-unsafe-command-modification: true
pod-spec-patch:
  containers:
  - {name: agent, args: [start]}
  - {name: checkout, command: [sh, -c], args: ["echo wrapped >/workspace/note; exec buildkite-agent kubernetes-bootstrap"]}`)
	w.passes(w.step("cat hello.txt /workspace/note", ""), greeting, "wrapped")
}

func TestUnusualShellsAndHooks(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout)
	files := map[string]image.File{"/opt/ash": {Source: w.tool(tool.BusyBox)}, "/tmp": {Mode: os.ModeDir | 0o777}}
	onlyAShell := w.pushImage("bare", image.Spec{Files: files})
	bare := w.step("echo bare-$((1+1))",
		`podSpec: {containers: [{image: `+onlyAShell+`, env: [{name: BUILDKITE_SHELL, value: /opt/ash -ec}]}]}`)
	dotted := w.step("env | grep ^discovery", `
podSpecPatch:
  containers:
  - name: container-0
    env: [{name: BUILDKITE_SHELL, value: /bin/bash -ec}, {name: discovery.type, value: single-node}]
    lifecycle: {postStart: {exec: {command: [/workspace/buildkite-agent, --version]}}}`)
	w.passes(bare, "bare-2")
	w.passes(dotted, "discovery.type=single-node")
}

func TestPodTemplate(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout)
	w.endsWith(w.step("true", "podTemplate: builder"), -1, `no PodTemplate "builder"`)

	_, err := w.k8s.CoreV1().PodTemplates(w.namespace).Create(w.Context(), &corev1.PodTemplate{
		Name: "builder",
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "build", Image: image.BusyBox, Env: []corev1.EnvVar{{Name: "FROM", Value: "template"}}},
		}}},
	}, metav1.CreateOptions{})
	w.must(err)
	uuid := w.step("echo from-$FROM", "podTemplate: builder")
	w.passes(uuid, "from-template")
	if name := w.awaitJob(uuid, batchv1.JobComplete).Annotations["buildkite.com/pod-template-name"]; name != "builder" {
		t.Errorf("the Job names template %q", name)
	}
}

func TestWebhookThatInjectsContainers(t *testing.T) {
	w := newWorld(t)
	forever := []string{"sh", "-c", "trap exit TERM; echo mesh-output; sleep 9999 & wait"}
	w.mutatePods(func(pod *corev1.PodSpec) {
		for i := range pod.Containers {
			pod.Containers[i].Image = strings.TrimPrefix(pod.Containers[i].Image, "mirror.invalid/")
		}
		pod.InitContainers = append(pod.InitContainers,
			corev1.Container{Name: "mesh-init", Image: image.BusyBox, Command: []string{"true"}},
			corev1.Container{Name: "mesh-proxy", Image: image.BusyBox, Command: forever, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)})
		pod.Containers = append([]corev1.Container{{Name: "mesh-log", Image: image.BusyBox, Command: forever}}, pod.Containers...)
	})
	w.start(skipCheckout)
	good := w.queue(standin.JobSpec{Command: "true", Image: "mirror.invalid/busybox:1.36"})
	bad := w.step("true",
		`podSpec: {containers: [{name: build, image: "mirror.invalid/busybox:1.36", env: [{name: BUILDKITE_SHELL, value: /bin/bash -c}]}]}`)
	failing := w.step("exit 3", sidecar("db", "echo db-output", ""))
	w.passes(good)
	w.awaitNothingLeft(good)
	w.endsWith(bad, -1, "Container build cannot be started")
	w.awaitNothingLeft(failing)
	w.lacks(page(w.shows(failing, "db-output")), "mesh-output")
}
