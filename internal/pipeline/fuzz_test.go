package pipeline

import (
	"errors"
	"testing"

	"github.com/buildkite/interpolate"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"steps: [{command: 'echo ${A:-b} ${A:1:2} $$C', key: a, plugins: [kubernetes: {gang: true}], parallelism: 2}, wait]",
		"env: {B: c}\nsteps: [{group: g, steps: [{command: '{{matrix}}', matrix: [a, b], agents: {queue: q}}]}]",
		"- {command: a, matrix: {setup: {os: [a]}, adjustments: [{with: {os: b}, skip: true}]}, depends_on: [{step: a}]}",
		"steps: &a [*a]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, err := Parse(data, map[string]string{"A": "value"})
		if _, readable := errors.AsType[decode.Problems](err); len(documents) == 0 && (err == nil || readable) {
			t.Fatalf("no pipeline, with error %v", err)
		}
		for _, p := range documents {
			for i := range p.Steps {
				p.Jobs(&p.Steps[i])
			}
		}
	})
}

func FuzzWithoutLookahead(f *testing.F) {
	for _, seed := range []string{`$${A:-$A}`, `$\${A}`, `\\${A}$$${B-\${A}}`} {
		f.Add(seed)
	}
	env := interpolate.NewSliceEnv([]string{"A=a"})
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), 50)] // which the library gets through by itself
		want, wantErr := interpolate.Interpolate(env, text)
		got, err := interpolate.Interpolate(env, withoutLookahead.Replace(text))
		if got != want || (err == nil) != (wantErr == nil) {
			t.Errorf("%q gives %q and error %v, want %q and %v", text, got, err, want, wantErr)
		}
	})
}
