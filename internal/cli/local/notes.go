package local

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// notesOn lists what is amiss in a pipeline, and what a local run ignores.
func notesOn(p *pipeline.Pipeline) decode.Problems {
	notes := slices.Concat(p.Mistakes, p.Notes)
	unread := slices.Clone(p.Unread)
	for step := range pipeline.All(p) {
		if !step.Skip && step.Kind != pipeline.Trigger {
			unread = append(unread, step.Unread...)
		}
	}
	isNoted := map[string]bool{} // once will do for what many steps have
	for _, a := range unread {
		if !isNoted[a.Name] {
			isNoted[a.Name], notes = true, append(notes, a.Problemf("slipway local ignores %s", a.Name))
		}
	}
	slices.SortStableFunc(notes, func(a, b decode.Problem) int { return cmp.Compare(a.Line, b.Line) })
	return notes
}

// noteUnset lists together all the variables that a file lacks.
func noteUnset(out *output, file string, documents []*pipeline.Pipeline) {
	var lines []string
	isListed := map[string]bool{}
	for _, document := range documents {
		for _, variable := range document.Unset {
			if !isListed[variable.Name] {
				isListed[variable.Name] = true
				lines = append(lines, fmt.Sprintf("  --env %s=VALUE  (%s:%d)", variable.Name, file, variable.Line))
			}
		}
	}
	if len(lines) > 0 {
		out.say("Note: these variables are not set, and became nothing. Give each, or write $$NAME for its value in the pod:\n%s",
			strings.Join(lines, "\n"))
	}
}

// noteSecrets lists together all the secrets that the steps which are to run would lack.
func (b *build) noteSecrets() {
	lacking := map[string]bool{}
	for n := range b.graph.root.descendants() {
		for _, key := range n.secrets() {
			if _, isGiven := b.secrets[key]; !isGiven && n.status == pending {
				lacking[key] = true
			}
		}
	}
	if len(lacking) > 0 {
		b.out.say("Note: these secrets are not given, so the steps that list them will fail:\n  --secret %s=VALUE",
			strings.Join(slices.Sorted(maps.Keys(lacking)), "=VALUE\n  --secret "))
	}
}
