package render

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestHold(t *testing.T) {
	const on, asks = "max-hold: 1h\n", "holdOnFailure: 30m"
	fork := map[string]string{"BUILDKITE_PULL_REQUEST": "1", "BUILDKITE_PULL_REQUEST_REPO": "https://example.com/fork.git"}
	for name, test := range map[string]struct {
		given
		want   time.Duration
		notice string
	}{
		"the step asks":      {given{config: on, plugin: asks}, 30 * time.Minute, ""},
		"the build asks":     {given{config: on, env: map[string]string{HoldVar: " 5m"}}, 5 * time.Minute, ""},
		"the build declines": {given{config: on, plugin: asks, env: map[string]string{HoldVar: "0"}}, 0, ""},
		"with no unit":       {given{config: on, env: map[string]string{HoldVar: "30"}}, 0, "expected a duration such as 30m"},
		"for too long":       {given{config: on, plugin: "holdOnFailure: 9h"}, time.Hour, "max-hold is 60m"},
		"it is off":          {given{plugin: asks}, 0, "turns that on with max-hold"},
		"a fork":             {given{config: on, plugin: asks, env: fork}, 0, "only by a grant"},
		"a fork with a grant": {
			given{
				config: on + "policy: {grants: [{name: g, to: [{pipeline: '*', forks: true}], allow: {hold-on-failure: true}}]}",
				plugin: asks, env: fork,
			},
			30 * time.Minute, "",
		},
		"a restriction": {
			given{config: on + "policy: {restrictions: [{name: r, allow: {hold-on-failure: false}}]}", plugin: asks}, 0, "restriction r has",
		},
	} {
		result, err := Job(test.input(t))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, name, kubejob.Read(result.Job).Hold, test.want)
		equal(t, name+": deadline", *result.Job.Spec.ActiveDeadlineSeconds, int64((6*time.Hour + test.want).Seconds()))
		equal(t, name+": saves its env", strings.Contains(result.Job.String(), "/slipway-hold"), test.want > 0)
		if got := result.Cautions.Error(); !strings.Contains(got, test.notice) || (len(result.Cautions) == 0) != (test.notice == "") {
			t.Errorf("%s: the cautions are %q, want %q", name, got, test.notice)
		}
	}
}

func TestSameContainerTakesWhatTheCheckoutWasGiven(t *testing.T) {
	const config = `
default-checkout-params: {envFrom: [{secretRef: {name: deploy-key}}]}
pod-spec-patch: {containers: [{name: checkout, env: [{name: A, value: checkout}, {name: B, value: checkout}]}]}
`
	const plugin = `
checkout: {sameContainer: true}
gitEnvFrom: [{secretRef: {name: own}}]
podSpecPatch: {containers: [{name: container-0, env: [{name: B, value: command}]}]}`
	r := given{config: config, plugin: plugin}.render(t)
	equal(t, "containers", len(r.pod.Containers), 2)
	r.hasEnv("container-0", "A=checkout", "B=command", "BUILDKITE_BOOTSTRAP_PHASES=plugin,checkout,command", "BUILDKITE_CONTAINER_ID=0")
	r.hasEnv("agent", "BUILDKITE_CONTAINER_COUNT=1")
	r.hasEnvFrom("container-0", "deploy-key", "own")

	// Under a policy, a step cannot take the operator's credentials into its command.
	const policy = "policy: {allow: {secrets: [own]}}\n"
	if _, err := Job(given{config: config + policy, plugin: plugin}.input(t)); !errors.Is(err, ErrForbidden) {
		t.Errorf("got %v", err)
	}
	byDefault := strings.Replace(config, "{envFrom", "{sameContainer: true, envFrom", 1) + policy
	equal(t, "by default", len(given{config: byDefault}.render(t).pod.Containers), 2)
	equal(t, "opting out", len(given{config: byDefault, plugin: "checkout: {sameContainer: false}"}.render(t).pod.Containers), 3)
}

func TestSidecarThatIsNotWaitedFor(t *testing.T) {
	const probe = "{tcpSocket: {port: 1}}"
	result, err := Job(given{plugin: "sidecars: [{image: a, readinessProbe: " + probe + ", startupProbe: " + probe + "}, {image: b}, " +
		"{image: c, readinessProbe: " + probe + "}]"}.input(t))
	if err != nil || len(result.Cautions) != 1 || result.Cautions[0].Path != "kubernetes.sidecars[2].readinessProbe" {
		t.Errorf("got %v, and the cautions %v", err, result.Cautions)
	}
}
