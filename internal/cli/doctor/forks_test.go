package doctor

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

func newNetworkPolicy(t *testing.T, name, spec string) runtime.Object {
	policy := &networkingv1.NetworkPolicy{ObjectMeta: inCI(name)}
	if err := yaml.UnmarshalStrict([]byte(spec), &policy.Spec); err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestOwnRepositoriesLineComesFromRecentJobs(t *testing.T) {
	job := &batchv1.Job{ObjectMeta: inCI("job")}
	job.Annotations = map[string]string{"buildkite.com/build-repo": "git@github.com:Acme/web.git"}
	unset := install(t, "", job)
	unset.expect(unset.checkOwnRepositories, 0, `own-repositories: ["github.com/acme/*"]`)
	set := install(t, "own-repositories: [github.com/acme/*]")
	set.expect(set.checkOwnRepositories, 0, "ok    check")
}

func TestForkAccessIsReported(t *testing.T) {
	for config, expected := range map[string]string{
		"policy: {mode: warn}":                        "policy.mode is warn",
		"policy: {allow: {pod-security: privileged}}": "policy.allow gives a fork a privileged pod",
		"policy: {grants: [{name: a, to: [{pipeline: a, forks: true}], allow: {secrets: [npm]}}]}": "grant a gives a fork secrets [npm]",
		"default-command-params: {envFrom: [secretRef: {name: npm}]}":                              "the config gives a fork's pod Secret npm",
		"default-checkout-params: {gitMirrors: {volume: {name: m, hostPath: {path: /m}}}}":         "host path /m",

		"resource-classes: {big: {podSpecPatch: {serviceAccountName: ci}}}": "resource class big gives a fork's pod service account ci",
	} {
		i := install(t, config)
		i.expect(i.checkForks, 0, expected)
	}
}

func TestForkNetworkIsReported(t *testing.T) {
	const everyPod = "podSelector: {}, "
	chart := []runtime.Object{
		newNetworkPolicy(t, "ingress", `{podSelector: {matchExpressions: [{key: slipway.ci/network-group, operator: Exists}]},
  policyTypes: [Ingress]}`),
		newNetworkPolicy(t, "egress", `{podSelector: {matchLabels: {slipway.ci/egress: no-metadata}}, policyTypes: [Egress],
  egress: [to: [ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}], ports: [port: 53]]}`),
	}
	none := install(t, "")
	none.expect(none.checkForks, 0, "no NetworkPolicy denies ingress", "no NetworkPolicy selects a fork's egress")
	for spec, expected := range map[string]string{
		"{podSelector: {matchLabels: {a: b}}, policyTypes: [Egress], egress: [{}]}":    "info  check: the API server",
		"{" + everyPod + "policyTypes: [Egress]}":                                      "ok    check",
		"{" + everyPod + "policyTypes: [Egress], egress: [ports: [port: 443]]}":        "ok    check",
		"{" + everyPod + "policyTypes: [Egress], egress: [{}]}":                        "NetworkPolicy operator lets a fork reach the metadata",
		"{" + everyPod + "policyTypes: [Ingress], ingress: [from: [podSelector: {}]]}": "operator lets a fork connect to other jobs",
	} {
		i := install(t, "restrict-fork-egress: true", chart[0], chart[1], newNetworkPolicy(t, "operator", spec))
		i.expect(i.checkForks, 0, expected)
	}
}

func TestCopiesOfTokensAreFound(t *testing.T) {
	newSecret := func(name, key, value string) runtime.Object {
		return &corev1.Secret{ObjectMeta: inCI(name), Data: map[string][]byte{key: []byte(value)}}
	}
	objects := []runtime.Object{
		newSecret("buildkite-agent-token", "BUILDKITE_AGENT_TOKEN", "bkct_ours\n"),
		newSecret("sh.helm.release.v1.ci.v1", "release", "bkct_ours"),
		newSecret("unrelated", "password", "other"),
		newSecret("renamed-release", "BUILDKITE_AGENT_TOKEN", "bkct_theirs"),
		newSecret("flux-values", "values.yaml", "agentToken: bkct_ours"),
		&corev1.ConfigMap{ObjectMeta: inCI("values"), Data: map[string]string{"values.yaml": "agentToken: bkct_ours"}},
	}
	open := install(t, "", objects...)
	open.expect(open.checkTokenCopies, 3, `Add "flux-values/values.yaml" to token-secrets`, "Secret renamed-release", "ConfigMap values")
	closed := install(t, "token-secrets: [renamed-release, flux-values/values.yaml]", objects[:5]...)
	closed.expect(closed.checkTokenCopies, 0, "ok    check")
}
