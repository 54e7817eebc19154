package warmpool

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func TestCheckConfig(t *testing.T) {
	const fullEntry = "{queue: ci, resource-class: big, step: " +
		"{command: $X, label: a, retry: {automatic: true}, plugins: [docker#v1, kubernetes: {podTemplate: later}]}}"
	for entries, want := range map[string]string{
		"{count: 1}":                       "",
		fullEntry:                          "",
		"{count: 1}, {count: 2}":           `warm-pods[1].name: two shapes are named "default"`,
		"{name: Go 1}":                     "warm-pods[0].name: \"Go 1\" cannot be used",
		"{queue: other}":                   `warm-pods[0].queue: queue "other" is not served`,
		"{step: {agents: {queue: other}}}": `warm-pods[0].queue: queue "other" is not served`,
		"{resource-class: huge}":           `warm-pods[0].resource-class: there is no resource class "huge"; choose from big`,
		"{step: make}":                     "warm-pods[0].step: expected keys and values",
		"{step: {image: a, image: b}}":     "warm-pods[0].step.image: this key is given twice",
		"{step: {imag: go}}":               "warm-pods[0].step.imag: a command step has no such attribute",
		"{step: {image: Not Legal}}":       "warm-pods[0].step.image: ",
		"{step: {type: wait}}":             "warm-pods[0].step: expected a command step",
		"{step: {plugins: [kubernetes: {podspecPatchh: {}}]}}": "warm-pods[0].step.kubernetes.podspecPatchh: unknown key",
		"{step: {plugins: [kubernetes: {warm: false}]}}":       "cannot have a warm pod, since it has warm: false",
	} {
		cfg := api.DefaultConfig()
		doc, err := decode.Parse([]byte("{queue: ci, resource-classes: {big: {}}, warm-pods: [" + entries + "]}"))
		if err != nil {
			t.Fatal(err)
		}
		err = append(decode.Into(&cfg, doc, ""), CheckConfig(&cfg)...).Err()
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", entries, err, want)
		}
	}
}

func TestCheckRegistries(t *testing.T) {
	for registry, expected := range map[api.WarmRegistry]string{
		{Host: "docker.io"}: "",
		{Host: "registry:5000", Mirror: "http://mirror.test/cache"}: "",
		{}:                                 "warm-registries[0].host",
		{Host: "https://a.test"}:           "warm-registries[0].host",
		{Host: "a.test/team"}:              "warm-registries[0].host",
		{Host: "a.test", Mirror: "b.test"}: "warm-registries[0].mirror",
		{Host: "a.test", Mirror: "https://user:password@b.test"}: "warm-registries[0].mirror",
	} {
		err := checkRegistries([]api.WarmRegistry{registry}).Err()
		if (err == nil) != (expected == "") || !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%+v: got %v, expected %q", registry, err, expected)
		}
	}
}
