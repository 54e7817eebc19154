package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// withHooks returns the config that gives the agent these hooks.
func (w *world) withHooks(hooks map[string]string) string {
	_, err := w.k8s.CoreV1().ConfigMaps(w.namespace).Create(w.Context(),
		&corev1.ConfigMap{Name: "hooks", Data: hooks}, metav1.CreateOptions{})
	w.must(err)
	return "agent-config:\n  hooksVolume: {name: hooks, configMap: {name: hooks, defaultMode: 0755}}\n"
}

func TestCheckoutIsHandedToTheCommandsUser(t *testing.T) {
	w := newWorld(t)
	w.start(w.withHooks(map[string]string{
		// It takes longer than the gate would otherwise keep the command from connecting.
		"pre-checkout":  "#!/bin/sh\nmkdir -p ~/.ssh; echo >~/.ssh/config; stat -c ssh-config-%a ~/.ssh/config; sleep 3\n",
		"post-checkout": "#!/bin/sh\nmkdir made; echo >made/by-hook\n",
	}))
	const command = "echo more >>hello.txt; echo more >>made/by-hook; mkdir -p out; git status --short; stat -c %n=%u:%g:%a . hello.txt"
	as := func(pod, first, second string) string {
		return "podSpec: {securityContext: {" + pod + "}, containers: [{image: '" + image.Agent + "', securityContext: {" + first + "}}, " +
			"{image: '" + image.Agent + "', securityContext: {" + second + "}}]}"
	}
	one := w.step(command, as("", "runAsUser: 1000, runAsGroup: 1001", ""))
	grouped := w.step(command, as("supplementalGroups: [7]", "runAsUser: 1000, runAsGroup: 1000", "runAsUser: 2000, runAsGroup: 2000"))
	strangers := w.step(command, as("", "runAsUser: 1000, runAsGroup: 1000", "runAsUser: 2000, runAsGroup: 2000"))
	elsewhere := w.queue(standin.JobSpec{
		Command: command, Plugins: w.plugins(as("", "runAsUser: 1000, runAsGroup: 1000", "")),
		Env: map[string]string{"BUILDKITE_BUILD_CHECKOUT_PATH": "/workspace/go/src/app"},
	})
	w.passes(one, "ssh-config-644", ".=1000:1001:755", "hello.txt=1000:1001:644")
	w.passes(grouped, "ssh-config-644", ".=0:7:775", "hello.txt=0:7:664")
	w.passes(strangers, "ssh-config-644", ".=0:0:777")
	w.passes(elsewhere, ".=1000:1000:755")
}

func TestMirrorThatAnotherUserMade(t *testing.T) {
	w := newWorld(t)
	mirrors := filepath.Join(t.TempDir(), "mirrors")
	w.start("default-checkout-params: {gitMirrors: {volume: {name: mirrors, hostPath: {type: DirectoryOrCreate, path: " + mirrors + "}}}}")
	const command = "cat hello.txt; cat .git/objects/info/alternates || echo plain-$((1+1))"
	const asUser = "podSpecPatch: {securityContext: {runAsUser: 1000}}"
	w.passes(w.step(command, asUser), greeting, "plain-2", "No existing mirror found")
	w.passes(w.step(command, ""), greeting, "/buildkite/git-mirrors/")

	w.must(os.Chmod(mirrors, 0o777))
	job := w.passes(w.step(command, asUser), greeting, "Skipping update and using existing mirror")
	w.lacks(page(job), "plain-2")

	w.must(os.Chmod(mirrors, 0o700))
	w.passes(w.step("cat hello.txt; test -e .git/objects/info/alternates || echo plain-$((1+1))", asUser), greeting, "plain-2")
}

func (w *world) lacks(text, part string) {
	w.Helper()
	if strings.Contains(text, part) {
		w.Errorf("want no %q in:\n%s", part, text)
	}
}

func TestHookSeesNamesThatTheImagesShellDrops(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + w.withHooks(map[string]string{"pre-command": "#!/bin/bash\nenv | grep ^app\n"}))
	withDash := w.pushImage("dash", image.Spec{Base: image.Agent, Files: map[string]image.File{"/bin/sh": {Source: w.tool(tool.Dash)}}})
	for _, name := range []string{withDash, image.Agent} {
		w.passes(w.step("true", "podSpec: {containers: [{image: '"+name+"', env: [{name: app.mode, value: it's on}]}]}"), "app.mode=it's on")
	}
}

func TestNoUIDIsSetInANamespaceThatAssignsThem(t *testing.T) {
	w := newWorld(t)
	_, err := w.k8s.CoreV1().Namespaces().Patch(w.Context(), w.namespace, types.MergePatchType,
		[]byte(`{"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": "5000/1000"}}}`), metav1.PatchOptions{})
	w.must(err)
	w.mutatePods(func(pod *corev1.PodSpec) { pod.SecurityContext.RunAsUser = new(int64(5000)) }) // as OpenShift does
	w.start("pod-spec-patch: {securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}}")
	w.passes(w.step("stat -c owner-%u hello.txt; echo uid-$(id -u)", ""), "owner-5000", "uid-5000")
}
