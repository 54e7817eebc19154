package integration

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

const (
	setOwnRepositories = "--set=config.own-repositories={github.com/acme/*}"
	forkRepository     = "https://github.com/someone/web.git"
)

func (w *world) queueFork(command, settings string) string {
	return w.queue(standin.JobSpec{Pipeline: "web", Command: command, Plugins: w.plugins(settings), PullRequestRepo: forkRepository})
}

func (w *world) createNetworkPolicy(name, spec string) {
	policy := &networkingv1.NetworkPolicy{Name: name}
	w.must(yaml.UnmarshalStrict([]byte(spec), &policy.Spec))
	_, err := w.k8s.NetworkingV1().NetworkPolicies(w.namespace).Create(w.Context(), policy, metav1.CreateOptions{})
	w.must(err)
}

func TestHelmDefaultsKeepTokensAndSecretsFromSteps(t *testing.T) {
	w := newWorld(t)
	w.createSecret("deploy", map[string]string{"KEY": "deploy-key"})
	notes := w.helm("install", chart, w.account(), w.controllerImage(), "--set=replicas=1")
	w.contains("the notes", notes, `own-repositories: ["github.com/YOUR-ORG/*"]`)

	// Every object of the release that a pod can mount, whatever Helm and the chart call it.
	secrets, err := w.k8s.CoreV1().Secrets(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	sources := []string{"configMap: {name: ci-slipway-config}"}
	for _, secret := range secrets.Items {
		if secret.Name != "deploy" && secret.Name != "buildkite-agent-token" {
			sources = append(sources, "secret: {secretName: "+secret.Name+"}")
		}
	}
	w.contains("the objects", strings.Join(sources, " "), "sh.helm.release.v1.ci.v1", "ci-slipway-secrets")
	for _, source := range sources {
		w.isRefused(w.step("cat /v/*", "{extraVolumeMounts: [{name: v, mountPath: /v}], podSpecPatch: {volumes: [{name: v, "+source+"}]}}"),
			"no step may read")
	}

	const withSecret = "gitEnvFrom: [{secretRef: {name: deploy}}]"
	w.isRefused(w.queueFork("echo $KEY", withSecret), `Secret "deploy" is forbidden`, "own-repositories: [")
	w.isRefused(w.queueFork("true", "podSpecPatch: {serviceAccountName: deployer}"), `service account "deployer" is forbidden`)
	w.passes(w.step("echo $KEY", withSecret), "deploy-key")

	answer, ok := w.ask("doctor", "-n", w.namespace)
	w.contains("doctor's report", answer, "note  own-repositories", "own-repositories: [", "info  what a fork can reach",
		`FAIL  copies of tokens: a step can read a token from key BUILDKITE_AGENT_TOKEN of Secret buildkite-agent-token`)
	if ok {
		t.Error("doctor passed a namespace with an unprotected copy of the token")
	}
}

func TestForkGetsGitCredentialsOnlyByTheGrantOnItsPage(t *testing.T) {
	w := newWorld(t)
	w.createSecret("git", map[string]string{"GIT_PASSWORD_HINT": "from-the-secret"})
	// With sameContainer, the command has exactly what the checkout has.
	const config = "own-repositories: [github.com/acme/*]\n" +
		"default-checkout-params: {sameContainer: true, envFrom: [{secretRef: {name: git}}]}\n"
	const command = `cat hello.txt; echo "[$GIT_PASSWORD_HINT]"`

	p := w.start(config)
	withheld := w.queueFork(command, "")
	w.passes(withheld, greeting, "[]")
	grant := regexp.MustCompile("`(policy: [^`]*)`").FindStringSubmatch(page(w.shows(withheld, "git credentials (Secret git) are withheld")))
	if grant == nil {
		t.Fatalf("the page has no line of config:\n%s", page(w.buildkite.Job(withheld)))
	}
	p.stop()

	w.start(config + grant[1])
	w.passes(w.queueFork(command, ""), "[from-the-secret]")
}

func TestForkEgressLabelFollowsTheOperatorsPolicies(t *testing.T) {
	w := newPausedWorld(t)
	w.start(w.addNodes(simnode.Options{}) + withResources + "restrict-fork-egress: true")
	waitForLabel := func(uuid, expected string) {
		t.Helper()
		w.eventually("the egress label of the job's two pods is "+expected, func() bool {
			pods, err := w.k8s.CoreV1().Pods(w.namespace).List(t.Context(), metav1.ListOptions{LabelSelector: kubejob.OwnedByLabel + "=" + uuid})
			w.must(err)
			hasExpectedLabel := func(pod corev1.Pod) bool { return pod.Labels[kubejob.EgressLabel] == expected }
			return len(pods.Items) == 2 && hasExpectedLabel(pods.Items[0]) && hasExpectedLabel(pods.Items[1])
		})
	}
	w.createNetworkPolicy("other-pods", "{podSelector: {matchLabels: {app: other}}, policyTypes: [Egress]}")
	w.createNetworkPolicy("only-ingress", "{podSelector: {}, policyTypes: [Ingress]}")
	running := w.queueFork("true", owning(w.simulatedDeployment(1)))
	w.awaitState(running, standin.Running)
	waitForLabel(running, kubejob.NoMetadata)

	w.createNetworkPolicy("deny-egress", "{podSelector: {}, policyTypes: [Egress]}")
	waitForLabel(running, "")
	later := w.queueFork("true", owning(w.simulatedDeployment(1)))
	w.awaitState(later, standin.Running)
	ofLater := metav1.ListOptions{LabelSelector: kubejob.OwnedByLabel + "=" + later}
	deployments, err := w.k8s.AppsV1().Deployments(w.namespace).List(t.Context(), ofLater)
	w.must(err)
	for _, template := range []corev1.PodTemplateSpec{w.jobsOf(later)[0].Spec.Template, deployments.Items[0].Spec.Template} {
		if template.Labels[kubejob.EgressLabel] != "" || template.Labels[kubejob.ForkLabel] == "" {
			t.Errorf("under the operator's egress policy, a pod is created with the labels %v", template.Labels)
		}
	}

	w.must(w.k8s.NetworkingV1().NetworkPolicies(w.namespace).Delete(t.Context(), "deny-egress", metav1.DeleteOptions{}))
	waitForLabel(running, kubejob.NoMetadata)
	waitForLabel(later, kubejob.NoMetadata)
}

func TestGroupGetsANetworkPolicyUntilItsJobsExpire(t *testing.T) {
	w := newPausedWorld(t)
	w.start(w.addNodes(simnode.Options{}) + withGangs + withResources + "job-ttl: 1s")
	members, alone := w.queueGang(2, owning(w.simulatedDeployment(1))), w.step("true", "")
	w.awaitAllRunning(append(members, alone)...)

	listPolicies := func() []networkingv1.NetworkPolicy {
		list, err := w.k8s.NetworkingV1().NetworkPolicies(w.namespace).List(t.Context(), metav1.ListOptions{})
		w.must(err)
		return list.Items
	}
	policies := listPolicies()
	if len(policies) != 1 {
		t.Fatalf("there are %d NetworkPolicies, expected one for the gang", len(policies))
	}
	for _, selector := range []*metav1.LabelSelector{&policies[0].Spec.PodSelector, policies[0].Spec.Ingress[0].From[0].PodSelector} {
		pods, err := w.k8s.CoreV1().Pods(w.namespace).List(t.Context(), metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
		w.must(err)
		if len(pods.Items) != 4 {
			t.Errorf("%v selects %d pods, expected the two members and their Deployments' pods", selector, len(pods.Items))
		}
	}
	for _, member := range members {
		w.buildkite.Cancel(member)
	}
	w.eventually("the NetworkPolicy is deleted", func() bool { return len(listPolicies()) == 0 })
}
