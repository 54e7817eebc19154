//go:build extended

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/kube"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const serveTables = "mkdir -p /tmp/www && echo the tables > /tmp/www/index.html && httpd -f -p 8080 -h /tmp/www"

// startPolicyEngine has kube-router enforce NetworkPolicies in the sandbox's network namespace.
func (w *world) startPolicyEngine() {
	for _, program := range []string{"iptables", "ipset"} {
		if _, err := exec.LookPath(program); err != nil {
			w.Fatalf("kube-router needs %s; install Debian's package of that name: %v", program, err)
		}
	}
	cmd := exec.Command(w.tool(tool.KubeRouter), "--kubeconfig="+w.cluster.Kubeconfig, "--hostname-override="+kube.NodeName,
		"--run-firewall", "--run-router=false", "--run-service-proxy=false", "--enable-cni=false", "--health-port=0",
		"--service-cluster-ip-range=10.96.0.0/16")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	w.startProcess("kube-router", cmd).awaitLog("Starting network policy controller")
}

// startDatabaseJob returns the URL of a running job's sidecar, once that answers the node.
func (w *world) startDatabaseJob(command string) string {
	uuid := w.step(command, fmt.Sprintf(`sidecars: [{name: db, image: %s, command: [sh, -c, %q], startupProbe: {httpGet: {port: 8080}}}]`,
		image.BusyBox, serveTables))
	w.awaitState(uuid, standin.Running)
	return "http://" + w.awaitRunning(uuid, "container-0").Status.PodIP + ":8080"
}

// The engine programs its rules asynchronously, so each command waits for the state that it expects.
func newFetchCommand(url string) string { return "until wget -qO- " + url + "; do sleep 0.2; done" }

func newExpectDeniedCommand(url string) string {
	return "while wget -qO /dev/null " + url + "; do sleep 0.2; done"
}

func TestNetworkPoliciesAreEnforced(t *testing.T) {
	w := newWorld(t)
	w.startPolicyEngine()
	waitForEnd, _ := w.latch()

	// With ingress off, pods are like those of a release that has no NetworkPolicies.
	w.helm("install", chart, w.account(), w.controllerImage(), setOwnRepositories, "--set=replicas=1,networkPolicy.ingress=false",
		w.values("config: {gangs: true, allowed-resources: [ConfigMap, Service, Deployment]}"))
	w.passes(w.step(newFetchCommand(w.startDatabaseJob(waitForEnd)), ""), "the tables")
	waitForUpgrade, finishUpgrade := w.latch()
	gangStep := w.exampleStep("gang")
	gangStep.Command = waitForUpgrade + "\n" + gangStep.Command
	oldGang := w.queueEach(inParallel(gangStep, 2))
	w.awaitAllRunning(oldGang...)

	w.helm("upgrade", chart, "--reuse-values", "--set=networkPolicy.ingress=true")
	w.awaitRollout()
	database := w.startDatabaseJob(waitForEnd)
	w.passes(w.step(newExpectDeniedCommand(database), ""))
	w.passes(w.queueFork(newExpectDeniedCommand(database), ""))
	w.contains("the database's reply to its node", w.get(database), "the tables")

	finishUpgrade()
	for _, member := range append(oldGang, w.queueEach(inParallel(w.exampleStep("gang"), 2))...) {
		w.passes(member, "hello from rank 0", "hello from rank 1")
	}
	w.passes(w.queue(w.exampleStep("resources")))

	w.expectOperatorsEgressPolicyHolds()
}

// expectOperatorsEgressPolicyHolds sends nothing to a metadata endpoint. The chart's tests check that rule on the object.
func (w *world) expectOperatorsEgressPolicyHolds() {
	pods := w.k8s.CoreV1().Pods(w.namespace)
	server, err := pods.Create(w.Context(), &corev1.Pod{Name: "internal-service", Spec: corev1.PodSpec{
		Containers:                    []corev1.Container{{Name: "main", Image: image.BusyBox, Command: []string{"sh", "-c", serveTables}}},
		TerminationGracePeriodSeconds: new(int64(0)),
	}}, metav1.CreateOptions{})
	w.must(err)
	w.eventually("the server has an address", func() bool {
		server, err = pods.Get(w.Context(), server.Name, metav1.GetOptions{})
		w.must(err)
		return server.Status.PodIP != ""
	})
	url := "http://" + server.Status.PodIP + ":8080"
	running := w.queueFork(newFetchCommand(url)+"; "+newExpectDeniedCommand(url), "")
	w.shows(running, "the tables")

	// The node serves Buildkite and git.
	w.createNetworkPolicy("only-the-node", `
podSelector: {matchExpressions: [{key: buildkite.com/job-uuid, operator: Exists}]}
policyTypes: [Egress]
egress: [to: [ipBlock: {cidr: `+w.cluster.NodeIP+`/32}]]`)
	w.passes(running)
	w.passes(w.queueFork(newExpectDeniedCommand(url), ""))
	w.contains("the server's reply to its node", w.get(url), "the tables")
}
