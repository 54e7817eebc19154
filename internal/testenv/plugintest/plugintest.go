// Package plugintest generates values of the kubernetes plugin, and controllers
// to render them under, for property tests.
package plugintest

import (
	"encoding/json"
	"maps"
	"slices"

	"pgregory.net/rapid"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Job returns a job whose plugin has this JSON as its value.
func Job(settings string) *api.Job {
	return &api.Job{
		UUID: "01900000-0000-7000-8000-000000000001", Queue: "ci", Tags: []string{"queue=ci", "no label=a b"}, Command: "echo $HOME",
		Env: map[string]string{"BUILDKITE_PLUGINS": `[{"` + plugin.Source + `":` + settings + `}]`},
	}
}

// Config generates controllers whose own settings are valid.
func Config() *rapid.Generator[api.Config] {
	return rapid.Custom(func(t *rapid.T) api.Config {
		text := encode(some(t, 4, choices{
			"always-copy-agent": one(`true`),
			"caches":            one(`{}`, `{"git":true}`),
			"workspace-volume":  one(`{"name":"work","hostPath":{"path":"/work"}}`, `{"persistentVolumeClaim":{"claimName":"work"}}`),
			"agent-config": one(
				`{"hooksVolume":{"name":"hooks","configMap":{"name":"hooks"}},"signingJWKSVolume":{"name":"keys","secret":{"secretName":"keys"}}}`,
			),
			"default-checkout-params": one(`{"skip":true}`,
				`{"gitCredentialsSecret":{"secretName":"git"},"gitMirrors":{"volume":{"name":"mirrors","emptyDir":{}}}}`),
			"workspace-mount-sub-path-expr": one(`"$(POD_NAME)"`),
			"default-command-container":     func(t *rapid.T) any { return some(t, 4, containerFields(false)) },
			"pod-spec-patch":                func(t *rapid.T) any { return some(t, 4, podFields) },
			"resource-classes": one(`{"c":{"resource":{"requests":{"cpu":"1"}}}}`, `{"c":{"resource":{"limits":{"cpu":"1"}}}}`,
				`{"c":{"podResource":{"limits":{"cpu":"3"}},"podSpecPatch":{"tolerations":[{"key":"c","operator":"Exists"}]}}}`),
		}))
		cfg := api.DefaultConfig()
		doc, err := decode.ParseJSON([]byte(text))
		if err == nil {
			err = decode.Into(&cfg, doc, "").Err()
		}
		if err != nil {
			t.Fatalf("the generated config %s: %v", text, err)
		}
		if len(cfg.ResourceClasses) > 0 {
			cfg.DefaultResourceClassName = "c"
		}
		return cfg
	})
}

type (
	object = map[string]any
	// choices holds a way to draw the value of each key.
	choices map[string]func(*rapid.T) any
)

// some draws an object that has each key with a chance of about one in odds.
func some(t *rapid.T, odds int, keys choices) object {
	o := object{}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if chance(t, odds, key) {
			o[key] = keys[key](t)
		}
	}
	return o
}

func chance(t *rapid.T, odds int, label string) bool {
	return rapid.IntRange(1, odds).Draw(t, label) == odds
}

// one draws one of several JSON texts.
func one(texts ...string) func(*rapid.T) any {
	return func(t *rapid.T) any { return json.RawMessage(rapid.SampledFrom(texts).Draw(t, "value")) }
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // a mistake in a generator
	}
	return string(text)
}
