package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/cli/release"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// ask runs a command of the binary as a user of the world's cluster, and reports whether it succeeded.
func (w *world) ask(args ...string) (string, bool) {
	cmd := exec.CommandContext(w.Context(), slipwayBinary(), args...)
	cmd.Env = []string{"KUBECONFIG=" + w.cluster.Kubeconfig}
	out, err := cmd.CombinedOutput()
	return string(out), err == nil
}

func (w *world) awaitAnswer(args []string, parts ...string) (answer string) {
	w.Helper()
	defer func() {
		if w.Failed() {
			w.Logf("the last answer:\n%s", answer)
		}
	}()
	w.eventually(fmt.Sprintf("%s says %q", args[0], parts), func() (all bool) {
		answer, all = w.ask(args...)
		for _, part := range parts {
			all = all && strings.Contains(answer, part)
		}
		return all
	})
	return answer
}

func TestStatusAndWhyFromAStandby(t *testing.T) {
	w := newControlPlaneWorld(t)
	config := w.simulate(simnode.Options{Hold: func(ctx context.Context, _ *corev1.Pod) int { <-ctx.Done(); return 0 }}) +
		"leader-election: true\nstatus-host: 127.0.0.1\njob-cancel-checker-poll-interval: 200ms\ntenants: [{name: default, quota: {pods: 1}}]\n"
	w.start(config, "--status-port", w.freePort())
	port := w.freePort()
	w.launch(config, "--status-port", port)
	at := func(command string, args ...string) []string {
		return append([]string{command, "--server", "http://127.0.0.1:" + port}, args...)
	}

	running := w.queue(standin.JobSpec{Pipeline: "web", Command: "secret-command", Env: map[string]string{"A": "secret-value"}})
	w.awaitAnswer(at("why", running), "waiting, for", "admission, for", "It is running.")
	waiting, failed := w.queue(standin.JobSpec{Pipeline: "api", BuildNumber: 7}), w.step("true", "podSpec: {containers: [{image: A}]}")
	link := "https://buildkite.com/" + standin.DefaultOrg + "/api/builds/7#" + waiting
	w.awaitAnswer(at("why", link), link, "It is number 1 in its tenant's line. Waiting for quota: tenant default", "What to do: Wait, lower")
	w.awaitAnswer([]string{"why", failed, "--server", "http://127.0.0.1:" + port}, "It failed (InvalidStep)", "What to do: Correct the step")
	w.awaitAnswer(at("status"), "stacks, connected", "1 of 25 in flight, 1 waiting", "1 of 1 pods", running, waiting, failed)

	text := w.awaitAnswer(at("status", "-o", "json", "--filter", "web"), running)
	var report status.Report
	w.must(json.Unmarshal([]byte(text), &report))
	if report.Waiting.Total != 0 || report.Overview.Failures["InvalidStep"] != 1 || strings.Contains(text, "secret-") {
		t.Errorf("the report is:\n%s", text)
	}
	w.buildkite.Cancel(running)
	w.awaitAnswer(at("why", running), "Slipway did not fail it")
}

func TestAStandbyDoesNotExposeALeaderOnLoopback(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.start("leader-election: true\nstatus-host: 127.0.0.1", "--status-port", w.freePort())
	port := w.freePort()
	w.launch("", "--status-port", port).awaitLog("Standing by")
	if answer, ok := w.ask("status", "--server", "127.0.0.1:"+port); ok || !strings.Contains(answer, "No leader can be reached") {
		t.Errorf("the standby says: %s", answer)
	}
}

func TestStatusFindsTheControllerByTheKubeconfig(t *testing.T) {
	w := newWorld(t)
	if answer, ok := w.ask("status", "-n", w.namespace); ok || !strings.Contains(answer, "has no such controller") {
		t.Errorf("with no controller, it says: %s", answer)
	}
	port := w.freePort()
	w.start("", "--status-port", port)
	w.standInForControllerPod(port)
	w.awaitAnswer([]string{"status", "-n", w.namespace}, "0 of 25 in flight")
}

// standInForControllerPod makes a pod that passes for the controller's, by having the address of a process on the node.
func (w *world) standInForControllerPod(port string) {
	number, err := strconv.ParseInt(port, 10, 32)
	w.must(err)
	_, err = w.k8s.CoreV1().Pods(w.namespace).Create(w.Context(), &corev1.Pod{
		Name: "controller", Labels: map[string]string{release.Label: "ci"},
		Spec: corev1.PodSpec{HostNetwork: true, TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{
			Name: "controller", Image: "busybox:1.36", Command: []string{"sleep", "999"},
			Ports: []corev1.ContainerPort{{Name: "status", ContainerPort: int32(number)}},
		}}},
	}, metav1.CreateOptions{})
	w.must(err)
}

func TestStatusWatches(t *testing.T) {
	w := newControlPlaneWorld(t)
	port, file := w.freePort(), filepath.Join(t.TempDir(), "out")
	w.start(w.simulate(simnode.Options{}), "--status-host", "127.0.0.1", "--status-port", port)
	out, err := os.Create(file)
	w.must(err)
	defer out.Close()
	cmd := exec.CommandContext(t.Context(), slipwayBinary(), "status", "--watch", "--server", "http://127.0.0.1:"+port)
	cmd.Stdout = out
	w.must(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it
	w.eventually("it prints", func() bool { return strings.Contains(w.read(file), "in flight") })
	failed := w.step("true", "podSpec: {containers: [{image: A}]}")
	w.eventually("it prints what failed since", func() bool { return strings.Contains(w.read(file), failed) })
	w.buildkite.SetFault(func(standintest.Call) standintest.Fault { return standintest.Fault{Status: http.StatusBadGateway} })
	w.eventually("it prints that Buildkite is down", func() bool { return strings.Contains(w.read(file), "no answer: HTTP 502") })
}

func TestCompletion(t *testing.T) {
	w := newControlPlaneWorld(t)
	const complete = `source <("$1" completion bash); COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _slipway; echo "${COMPREPLY[*]}"`
	for line, want := range map[string]string{"wh": "why", "status --wa": "--watch", "status --": "--watch", "doctor --con": "--context"} {
		got := w.run("", w.tool(tool.Bash), append([]string{"-c", complete, "bash", slipwayBinary()}, strings.Fields(line)...)...)
		w.contains("the completions of "+line, got, want)
	}
}

func TestDoctor(t *testing.T) {
	w := newControlPlaneWorld(t)
	examine := func(config string) (string, bool) {
		file := filepath.Join(t.TempDir(), "config.yaml")
		w.must(os.WriteFile(file, fmt.Appendf(nil, "namespace: %s\nagent-config: {endpoint: %s/v3}\n%s", w.namespace, w.url, config), 0o600))
		return w.ask("doctor", "--config", file)
	}
	if answer, ok := examine(""); !ok || strings.Count(answer, "ok ") != 9 {
		t.Errorf("of a sound installation it says:\n%s", answer)
	}
	_, err := w.k8s.CoreV1().ResourceQuotas(w.namespace).Create(t.Context(), &corev1.ResourceQuota{
		Name: "small",
		Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests.example.com/gpu": resource.MustParse("1")}},
	}, metav1.CreateOptions{})
	w.must(err)
	for config, want := range map[string]string{
		"max-inflight: 1":             `FAIL  config: invalid config: max-inflight`,
		"agent-token: wrong":          "the agent token was refused",
		"agent-token-secret: missing": "there is no BUILDKITE_AGENT_TOKEN in Secret missing",
		"queue: nowhere":              `has no queue "nowhere"`,
		"default-checkout-params: {envFrom: [{secretRef: {name: git}}]}":                                  "has no secrets/git",
		"workspace-volume: {name: w, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: slow}}}}": "has no storageclasses/slow",

		"priority-classes: [{name: nowhere, min-priority: 9}]": "the cluster has no priorityclasses/nowhere",

		"resource-classes: {gpus: {resource: {limits: {example.com/gpu: 2}}}}": "in class gpus: The step needs 2",
	} {
		w.eventually("doctor finds "+want, func() bool {
			answer, ok := examine(config)
			return !ok && strings.Contains(answer, want)
		})
	}
	w.enforcePodSecurity("restricted")
	w.eventually("doctor finds that pods are refused", func() bool {
		answer, _ := examine("")
		return strings.Contains(answer, "FAIL  a default pod: Kubernetes refuses this step's pod: violates PodSecurity")
	})
}
