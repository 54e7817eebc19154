package render

import (
	"slices"
	"testing"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestPodNameIsSuppliedForSubPathExpr(t *testing.T) {
	const (
		workspace = "workspace-mount-sub-path-expr: builds/$(POD_NAME)\n"
		ownMount  = "volumeMounts: [{name: workspace, mountPath: /logs, subPathExpr: $(POD_NAME)/logs}]"
		supplied  = "metadata.name"
	)
	for name, tc := range map[string]struct {
		given    given
		expected map[string]string // source of POD_NAME, by container
	}{
		"no expression": {},
		"workspace": {
			given{config: workspace + "always-copy-agent: true", plugin: "sidecars: [{name: db, image: db}]"},
			map[string]string{"copy-agent": supplied, "db": supplied, "container-0": supplied, "agent": supplied, "checkout": supplied},
		},
		"user's own value": {
			given{config: workspace + "pod-spec-patch: {containers: [{name: checkout, env: [{name: POD_NAME, value: own}]}]}"},
			map[string]string{"container-0": supplied, "agent": supplied, "checkout": "own"},
		},
		"mount in a step's patch": {
			given{plugin: "podSpecPatch: {containers: [{name: container-0, " + ownMount + "}]}"}, map[string]string{"container-0": supplied},
		},
		"mount in the config's init container": {
			given{config: "pod-spec-patch: {initContainers: [{name: setup, image: setup, " + ownMount + "}]}"}, map[string]string{"setup": supplied},
		},
	} {
		t.Run(name, func(t *testing.T) {
			actual := map[string]string{}
			for c := range (&draft{pod: *tc.given.render(t).pod}).all() {
				for _, e := range c.Env {
					switch {
					case e.Name != "POD_NAME":
					case e.ValueFrom != nil:
						actual[c.Name] += e.ValueFrom.FieldRef.FieldPath
					default:
						actual[c.Name] += e.Value
					}
				}
			}
			equal(t, "POD_NAME", actual, tc.expected)
		})
	}
}

func TestSuppliedPodNameChangesNeitherCommandNorWarmPods(t *testing.T) {
	g := given{config: "workspace-mount-sub-path-expr: $(POD_NAME)", command: "echo $(POD_NAME)", plugin: "sidecars: [image: db]"}
	g.render(t).hasEnv("container-0", "BUILDKITE_COMMAND=echo $$(POD_NAME)")
	equal(t, "reason for no warm pod", g.fit(t).Obstacle, "")
}

func TestSkipCheckoutVariableOmitsCheckoutContainer(t *testing.T) {
	for name, tc := range map[string]struct {
		value, config, plugin string
		expected              string
	}{
		"true":                    {value: "true", expected: "container-0 agent"},
		"1":                       {value: "1", expected: "container-0 agent"},
		"false":                   {value: "false", expected: "container-0 agent checkout"},
		"empty":                   {expected: "container-0 agent checkout"},
		"plugin has skip: false":  {value: "true", plugin: "checkout: {skip: false}", expected: "container-0 agent"},
		"sameContainer":           {value: "true", plugin: "checkout: {sameContainer: true}", expected: "container-0 agent"},
		"false, and config skips": {value: "false", config: "default-checkout-params: {skip: true}", expected: "container-0 agent"},
		"config patches a checkout": {
			value: "true", config: "pod-spec-patch: {containers: [{name: checkout, tty: true}]}", expected: "container-0 agent",
		},
	} {
		t.Run(name, func(t *testing.T) {
			given{config: tc.config, plugin: tc.plugin, env: map[string]string{"BUILDKITE_SKIP_CHECKOUT": tc.value}}.render(t).
				hasContainers(tc.expected)
		})
	}
}

func TestDeclaredSidecarsAreRecorded(t *testing.T) {
	r := given{
		config: "pod-spec-patch: {initContainers: [{name: proxy, image: proxy, restartPolicy: Always}, {name: setup, image: setup}]}",
		plugin: "sidecars: [{name: db, image: db}]",
	}.render(t)
	equal(t, "declared sidecars", slices.Sorted(slices.Values(kubejob.Read(r.job).DeclaredSidecars)), []string{"db", "proxy"})
}
