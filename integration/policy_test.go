package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

// trustingSteps is the line of config that lets a step reach the node and the agent.
const trustingSteps = "policy: {allow: {pod-security: privileged}}\n"

func (w *world) exampleConfig(name string) string {
	return w.read("..", "examples", name, "config.yaml")
}

// isRefused waits for a job to be failed with these texts, and with no Job made.
func (w *world) isRefused(uuid string, texts ...string) {
	w.Helper()
	w.endsWith(uuid, -1, texts...)
	if len(w.jobsOf(uuid)) > 0 {
		w.Errorf("the refused job %s has a Job", uuid)
	}
}

func TestHardenedExample(t *testing.T) {
	w := newWorld(t)
	w.enforcePodSecurity("restricted")
	w.start(w.exampleConfig("hardened"))
	step := w.exampleStep("hardened")
	step.Command += "; cat hello.txt"
	allowed := w.queue(step)
	step.Image = "example.com/miner:1"
	w.isRefused(w.queue(step), "image: ", "policy.allow", "example.com/miner:1", "docker.io/library/*", "registry.example.com/ci/*")
	w.passesOnJobToken(allowed, "uid=1000", greeting)
}

func TestAStepCannotReachTheNodeUntilTheLineInItsRefusalIsAdded(t *testing.T) {
	w := newWorld(t)
	node := t.TempDir()
	w.must(os.WriteFile(filepath.Join(node, "key"), []byte("kept on the node"), 0o600))
	step := standin.JobSpec{Pipeline: "web", Command: "cat /node/key", Plugins: w.plugins(
		"{extraVolumeMounts: [{name: node, mountPath: /node}], podSpecPatch: {volumes: [{name: node, hostPath: {path: " + node + "}}]}}")}

	p := w.start(skipCheckout)
	refused := w.queue(step)
	w.isRefused(refused, "kubernetes.podSpecPatch.volumes[0].hostPath.path", "baseline")
	line := regexp.MustCompile("`(policy: [^`]*)` for this pipeline").FindStringSubmatch(page(w.buildkite.Job(refused)))
	if line == nil {
		t.Fatalf("the refusal has no line of config:\n%s", page(w.buildkite.Job(refused)))
	}
	p.stop()

	w.start(skipCheckout + line[1])
	w.passes(w.queue(step), "kept on the node")
	step.Pipeline = "other"
	w.isRefused(w.queue(step), "baseline")
}

func TestPolicyInWarnModeRunsTheJobAndSaysSo(t *testing.T) {
	w := newControlPlaneWorld(t)
	p := w.start(skipCheckout + "policy: {mode: warn, allow: {images: [registry.example.com/*]}}")
	uuid := w.queue(standin.JobSpec{Command: "true", Image: image.BusyBox})
	w.passes(uuid)
	w.shows(uuid, `Warning: image: policy.allow does not allow image "docker.io/library/busybox:1.36"; its images are registry.example.com/*`)
	p.awaitLog("A step breaks a rule that only warns")
}

func TestPolicyKeepsAStepsHooksFromTheAgent(t *testing.T) {
	t.Parallel()
	const plantHook = `
podSpec:
  initContainers:
  - name: plant
    image: busybox:1.36
    command: [sh, -ec,
        "mkdir -p /workspace/hooks; cd /workspace/hooks; echo 'touch /workspace/hook-ran' >agent-startup; chmod +x agent-startup"]
    volumeMounts: [{name: workspace, mountPath: /workspace}]`
	for name, tc := range map[string]struct{ config, want string }{
		"with a policy":            {"policy: {allow: {host-paths: []}}", "hook-ran=no"},
		"with the cluster's token": {"enable-job-acquisition-tokens: false", "hook-ran=no"},
		"with only the job's":      {"", "hook-ran=yes"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(skipCheckout + tc.config)
			const command = "test -x /workspace/hooks/agent-startup && echo hook-ran=$(test -e /workspace/hook-ran && echo yes || echo no)"
			w.passes(w.step(command, plantHook), tc.want)
		})
	}
}

// standInDockerd only makes its socket, which git can do and BusyBox cannot. Killed, git leaves it there.
const standInDockerd = `#!/bin/sh
socket=${1#--host=unix://}
chmod 700 "${socket%/*}"
git credential-cache--daemon "$socket" &
until [ -S "$socket" ]; do sleep 0.1; done
kill -KILL $!
trap exit TERM
sleep 9999 & wait`

func TestDockerExampleIsForOnePipeline(t *testing.T) {
	w := newWorld(t)
	w.must(w.cluster.PushImage(t.Context(), "docker:28-dind", image.Spec{Base: image.Agent, Entrypoint: []string{"env"},
		Files: map[string]image.File{
			"/bin/dockerd": {Content: standInDockerd},
		}}))
	w.must(w.cluster.PushImage(t.Context(), "docker:28-cli", image.Spec{Base: image.BusyBox, Files: map[string]image.File{
		"/bin/docker": {Content: "#!/bin/sh\ntest -S \"${DOCKER_HOST#unix://}\" && echo \"$1 by $DOCKER_HOST\""},
	}}))
	w.start(skipCheckout + w.exampleConfig("docker"))
	step := w.exampleStep("docker")
	step.Tags, step.Pipeline = []string{"resource_class=docker"}, "images"
	allowed := w.queue(step)
	step.Pipeline = "web"
	w.isRefused(w.queue(step), "resource class docker is only for pipeline images")

	w.passes(allowed, "build by unix:///run/docker/docker.sock")
	if sidecars := w.podsOf(allowed)[0].Spec.InitContainers; !slices.ContainsFunc(sidecars, isPrivilegedDaemon) {
		t.Errorf("the pod has no privileged dind among %v", sidecars)
	}
}

func isPrivilegedDaemon(c corev1.Container) bool {
	return strings.HasSuffix(c.Image, "-dind") &&
		c.SecurityContext != nil && c.SecurityContext.Privileged != nil && *c.SecurityContext.Privileged
}
