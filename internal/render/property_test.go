package render

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/slipway-ci/slipway/internal/testenv/plugintest"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func TestRenderingIsAPureFunction(t *testing.T) {
	for name, settings := range map[string]*rapid.Generator[string]{
		"valid": plugintest.Valid(), "typed": plugintest.Typed(), "damaged": plugintest.Damaged(),
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			in, template := drawInput(t, settings)
			before := asJSON(t, in.Config, in.Job, template)
			first, err := Job(in)
			problems, _ := errors.AsType[decode.Problems](err)
			if (first.Job == nil) != (len(problems) > 0) || slices.ContainsFunc(problems, func(p decode.Problem) bool { return p.Path == "" }) {
				t.Fatalf("want a Job or problems that name their fields, got %v and %v", first.Job, err)
			}
			second, _ := Job(in)
			if a, b := asJSON(t, first), asJSON(t, second); a != b {
				t.Fatalf("a second rendering differs:\n%s", cmp.Diff(a, b))
			}
			if after := asJSON(t, in.Config, in.Job, template); after != before {
				t.Fatalf("rendering changed its input:\n%s", cmp.Diff(before, after))
			}
		}))
	}
}

// drawInput sometimes moves the podSpec to a template, which the controller shares between jobs.
func drawInput(t *rapid.T, settings *rapid.Generator[string]) (Input, *corev1.PodSpec) {
	cfg, text := plugintest.Config().Draw(t, "config"), settings.Draw(t, "settings")
	var keys map[string]json.RawMessage
	var template *corev1.PodSpec
	if rapid.Bool().Draw(t, "template") && json.Unmarshal([]byte(text), &keys) == nil && json.Unmarshal(keys["podSpec"], &template) == nil {
		keys["podSpec"], keys["podTemplate"] = []byte(`null`), []byte(`"shared"`)
		data, _ := json.Marshal(keys)
		text = string(data)
	}
	return Input{Config: &cfg, Job: plugintest.Job(text), Template: func(string) (*corev1.PodSpec, error) { return template, nil }}, template
}

func asJSON(t *rapid.T, values ...any) string {
	data, err := json.Marshal(values)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
