package integration

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestLocalRunsAPipeline(t *testing.T) {
	w := newWorld(t)
	// The world's Buildkite plays the real one, which a production config names.
	config := w.localFile(fmt.Sprintf(`
source: graphql
org: acme
buildkite-token: real
graphql-endpoint: %[1]s/graphql
agent-config: {endpoint: %[1]s/v3}
tags: [queue=production]
resource-classes: {small: {resource: {requests: {cpu: 7m}}}}
pod-spec-patch:
  containers:
    - name: agent
      env: [{name: BUILDKITE_AGENT_ENDPOINT, value: %[1]s/v3}]
    - name: container-0
      env: [{name: CPU, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}]
`, w.url))
	p := w.local(`
env: {FROM_FILE: file}
steps:
  - label: first
    key: first
    agents: {queue: gpu, os: plan9, resource_class: small}
    commands:
      - cat hello.txt
      - echo "cpu=$$CPU flag=$FROM_FLAG"
      - buildkite-agent meta-data set colour blue
      - |
        buildkite-agent pipeline upload <<'END'
        steps:
          - label: uploaded
            agents: {queue: elsewhere}
            checkout: {skip: true}
            command: buildkite-agent meta-data set size "big-$$$$FROM_FILE"
        END
  - label: shard
    depends_on: first
    parallelism: 2
    image: busybox:1.36
    checkout: {skip: true}
    command: |
      if command -v git; then exit 1; fi
      echo "got $$BUILDKITE_PARALLEL_JOB $$(buildkite-agent meta-data get colour) $$(buildkite-agent meta-data get size)"
`, "--config", config, "--env", "FROM_FLAG=a,b")

	if code := p.wait(); code != 0 {
		t.Errorf("exit code %d, want 0", code)
	}
	printed := p.output.String()
	w.contains("the output", printed, "[first] "+greeting, "[first] cpu=7 flag=a,b", "slipway:[REDACTED]@",
		"[shard 1/2] got 0 blue big-file", "[shard 2/2] got 1 blue big-file", "The build passed")
	if strings.Contains(printed, "jobset") {
		t.Error("the output speaks of a kind that no step lists")
	}
	for _, endpoint := range []standin.Endpoint{standin.GraphQL, standin.StackRegister, standin.AgentRegister} {
		if w.buildkite.Calls(endpoint) > 0 {
			t.Errorf("the Buildkite of the config got a %s call", endpoint)
		}
	}
	namespace := regexp.MustCompile(`slipway-local-\w+`).FindString(printed)
	if _, err := w.k8s.CoreV1().Namespaces().Get(t.Context(), namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("looking for namespace %q: error = %v, want it gone", namespace, err)
	}
}

func TestLocalFailsWithItsSteps(t *testing.T) {
	w := newWorld(t)
	p := w.local(`
steps:
  - {label: exits, command: exit 3}
  - {label: invalid, command: "true", plugins: [kubernetes: {podSpecPatch: {dnsPolicy: Sometimes}}]}
  - label: hungry
    command: tail /dev/zero
    plugins: [kubernetes: {podSpec: {containers: [{image: "busybox:1.36", resources: {limits: {memory: 128Mi}}}]}}]
  - wait
  - {label: later, command: "true"}
`, "--namespace", w.namespace, "--repo", w.url+"/repo.git")

	if code := p.wait(); code == 0 {
		t.Error("exit code 0 though steps failed")
	}
	w.contains("the output", p.output.String(), "[exits] failed with exit status 3", "[invalid] slipway: ", "Sometimes",
		"[hungry] slipway: Container container-0 ran out of memory", "[later] not run", "3 of 3 jobs did not pass")
	w.localLeftNothing()
}

func TestLocalCleansUpOnInterrupt(t *testing.T) {
	w := newWorld(t)
	port := w.freePort()
	p := w.local(`
steps:
  - {label: long, checkout: {skip: true}, command: "echo started; sleep 3600"}
  - {label: stuck, command: "true", plugins: [kubernetes: {gitEnvFrom: [secretRef: {name: absent}]}]}
`, "--namespace", w.namespace, "--status-port", port)
	p.awaitLog("[long] started")
	p.awaitLog(`[stuck] slipway: Container checkout cannot be created: secret "absent" not found`)
	w.awaitAnswer([]string{"status", "--server", "http://127.0.0.1:" + port}, "2 of 25 in flight", `secret "absent" not found`)
	w.must(p.cmd.Process.Signal(os.Interrupt))
	p.awaitLog("Removing")
	_ = p.cmd.Process.Signal(os.Interrupt) // it may have finished

	if code := p.wait(); code == 0 {
		t.Error("exit code 0 though interrupted")
	}
	w.contains("the output", p.output.String(), "slipway: interrupted")
	w.localLeftNothing()
}

func TestLocalChecksThatPodsReachIt(t *testing.T) {
	w := newWorld(t)
	wrongAddress := strings.TrimPrefix(w.serve(http.NotFoundHandler()), "http://")
	p := w.local(`[command: "true"]`, "--namespace", w.namespace, "--advertise", wrongAddress, "--listen", "127.0.0.1:0")

	if code := p.wait(); code == 0 || strings.Contains(p.output.String(), "scheduled") {
		t.Errorf("exit code %d; want a failure before any job", code)
	}
	w.contains("the output", p.output.String(), "checking that pods reach "+wrongAddress, "give --advertise")
	w.localLeftNothing()
}

// local starts `slipway local` on a pipeline, from within the world's repository.
func (w *world) local(pipeline string, flags ...string) *process {
	w.Helper()
	args := append([]string{"local", "--kubeconfig", w.cluster.Kubeconfig}, flags...)
	p := &process{world: w, cmd: exec.Command(slipwayBinary(), append(args, w.localFile(pipeline))...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = w.repoDir, &p.output, &p.output
	w.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit code is read where it matters
		close(p.exited)
	}()
	w.Cleanup(func() {
		p.kill()
		if w.Failed() || strings.Contains(p.output.String(), "DATA RACE") {
			w.Errorf("the output:\n%s", p.output.String())
		}
	})
	return p
}

func (w *world) localFile(content string) string {
	path := filepath.Join(w.TempDir(), "file.yml")
	w.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// localLeftNothing expects the world's namespace to hold only what the world put there.
func (w *world) localLeftNothing() {
	w.Helper()
	jobs, err := w.k8s.BatchV1().Jobs(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	pods, err := w.k8s.CoreV1().Pods(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	secrets, err := w.k8s.CoreV1().Secrets(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	if len(jobs.Items) != 0 || len(pods.Items) != 0 || len(secrets.Items) != 1 {
		w.Errorf("found %d Jobs, %d pods and %d Secrets; want only the world's Secret", len(jobs.Items), len(pods.Items), len(secrets.Items))
	}
}
