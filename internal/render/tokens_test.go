package render

import (
	"slices"
	"strings"
	"testing"
)

func listWaysToAConfigMap(name, expected string) []attempt {
	return []attempt{
		{"env: [{name: A, valueFrom: {configMapKeyRef: {name: " + name + ", key: a}}}]", "", expected},
		{"envFrom: [{configMapRef: {name: " + name + "}}]", "", expected},
		mounted("configMap: {name: "+name+"}", expected),
		mounted("projected: {sources: [{configMap: {name: "+name+"}}]}", expected),
	}
}

func TestNoStepCanReadAnObjectThatStoresAToken(t *testing.T) {
	const config = anyKind + `
token-secrets: [api/value, files/*]
controller-service-account: ci-controller
token-config-maps: [ci-config]
resource-classes:
  other:
    podSpecPatch: {containers: [{name: agent, env: [{name: BUILDKITE_AGENT_TOKEN, valueFrom: {secretKeyRef: {name: patched, key: t}}}]}]}
`
	const anyKey, someKeys = "can contain tokens under any key", "holds Slipway's tokens"
	attempts := slices.Concat(
		waysToASecret("sh.helm.release.v1.slipway.v1", "release", anyKey),
		waysToASecret("sh.helm.release.v1.another.v27", "release", anyKey),
		waysToASecret("files", "anything", anyKey),
		waysToASecret("ci-controller-token-x7k2p", "token", anyKey),
		waysToASecret("slipway-gpu-controller-dockercfg-x7k2p", ".dockercfg", anyKey),
		waysToASecret("api", "value", someKeys),
		waysToASecret("patched", "t", someKeys),
		waysToASecret("ci-agent-stack-k8s-secrets", "BUILDKITE_AGENT_TOKEN", someKeys),
		waysToASecret("slipway-gpu-secrets", "BUILDKITE_TOKEN", someKeys),
		listWaysToAConfigMap("sh.helm.release.v1.slipway.v1", "holds a release's config"),
		listWaysToAConfigMap("ci-config", "holds a release's config"),
		listWaysToAConfigMap("slipway-prod-config", "holds a release's config"),
		[]attempt{{"", "serviceAccountName: agent-stack-k8s-gpu-controller", "another release's"}},
	)
	for _, policy := range []string{"", "policy: {mode: warn}", "policy: {allow: {pod-security: privileged, secrets: ['*']}}"} {
		tryEveryRoute(t, config+policy, attempts)
	}
}

func TestObjectsThatStoreNoTokenAreAllowed(t *testing.T) {
	for _, plugin := range []string{
		"gitEnvFrom: [{secretRef: {name: app-secrets}}, {configMapRef: {name: app-config}}, {secretRef: {name: npm-token-abcde}}]",
		"podSpecPatch: {containers: [{name: container-0, env: [{name: A, valueFrom: {secretKeyRef: {name: api, key: other}}}]}]}",
		"podSpecPatch: {serviceAccountName: ingress-controller}",
	} {
		equal(t, plugin, verdict(t, given{config: "token-secrets: [api/value]", plugin: plugin}), "")
	}
}

func TestSharedTokenSecretOptionDoesNotCoverHelmsSecret(t *testing.T) {
	got := verdict(t, given{config: "warn-on-shared-token-secret: true", plugin: "gitEnvFrom: [{secretRef: {name: sh.helm.release.v1.a.v1}}]"})
	equal(t, got, strings.HasPrefix(got, "refused"), true)
}

func TestOperatorsUseOfATokenSecretGivesAStepNoToken(t *testing.T) {
	const envFrom = "envFrom: [{secretRef: {name: buildkite-agent-token}}]"
	for config, plugin := range map[string]string{
		"default-command-params: {" + envFrom + "}": `podSpecPatch: {containers: [{name: container-0,
  env: [{name: T, valueFrom: {secretKeyRef: {name: buildkite-agent-token, key: BUILDKITE_AGENT_TOKEN}}}]}]}`,
		"pod-spec-patch: {containers: [{name: metrics, image: a, " + envFrom + "}]}": "podSpecPatch: {shareProcessNamespace: true}",
		anyKind + "warn-on-shared-token-secret: true":                                routes(envFrom, "")["Deployment"],
	} {
		got := verdict(t, given{config: config, plugin: plugin})
		equal(t, config+": "+got, strings.HasPrefix(got, "refused"), true)
	}

	r := given{
		config: "warn-on-shared-token-secret: true\npod-spec-patch: {containers: [{name: metrics, image: a, " + envFrom + "}]}",
		plugin: "podSpecPatch: {initContainers: [{name: mine, image: a, " + envFrom + "}]}",
	}.render(t)
	equal(t, "emptied variables of the step's container", len(r.container("mine").Env), 2)
	equal(t, "emptied variables of the operator's container", len(r.container("metrics").Env), 0)
}

func TestEnvFromGivesAStepNoToken(t *testing.T) {
	r := given{
		config: "default-checkout-params: {envFrom: [{prefix: A_, secretRef: {name: buildkite-agent-token}}]}",
		plugin: `podSpecPatch: {containers: [{name: checkout, env: [{name: COPY, value: "$(A_BUILDKITE_AGENT_TOKEN)"}]}]}`,
	}.render(t)
	var env []string
	for _, e := range r.container("checkout").Env[:3] {
		env = append(env, e.Name+"="+e.Value)
	}
	equal(t, "env", env, []string{"A_BUILDKITE_AGENT_TOKEN=", "A_BUILDKITE_TOKEN=", "COPY=$(A_BUILDKITE_AGENT_TOKEN)"})
}
