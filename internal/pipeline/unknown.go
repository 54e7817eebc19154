package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// The attributes that Buildkite gives every step, and each kind of step.
var (
	commonAttributes = []string{
		"allow_dependency_failure", "branches", "depends_on", "id", "identifier", "if", "if_changed", "key", "label", "name", "skip", "type",
	}
	kindAttributes = map[Kind][]string{
		Command: {
			"agents", "artifact_paths", "cache", "cancel_on_build_failing", "checkout", "command", "commands",
			"concurrency", "concurrency_group", "concurrency_method", "env", "image", "matrix", "notify",
			"parallelism", "plugins", "priority", "retry", "secrets", "soft_fail", "timeout_in_minutes",
		},
		Wait:    {"continue_on_failure"},
		Block:   {"allowed_teams", "blocked_state", "fields", "prompt", "submit"},
		Trigger: {"async", "build", "parallelism", "soft_fail", "trigger"},
		Group:   {"notify", "steps"},
	}
)

func isAttribute(kind Kind, name string) bool {
	return slices.Contains(kindAttributes[kind], resolveAlias(name)) || slices.Contains(commonAttributes, name)
}

// UnknownAttributes finds those that Buildkite does not give such a step.
func (s *Step) UnknownAttributes() (problems decode.Problems) {
	const mostWorthListing = 100
	for _, attribute := range s.Unread {
		if name, _, _ := strings.Cut(attribute.Name, "."); !isAttribute(s.Kind, name) && len(problems) < mostWorthListing {
			problem := attribute.Problemf("a %s step has no such attribute; %s", s.Kind, suggestAttribute(s.Kind, name))
			problem.UnknownKey = true
			problems = append(problems, problem)
		}
	}
	return problems
}

// otherWords are what other CI systems, and memory, call the attributes.
var otherWords = map[string]string{
	"needs": "depends_on", "requires": "depends_on", "dependencies": "depends_on", "when": "if", "only": "branches", "run": "command",
	"retries": "retry", "variables": "env", "allow_failure": "soft_fail", "continue_on_error": "soft_fail", "queue": "agents",
}

func suggestAttribute(kind Kind, name string) string {
	nearest, isNear := decode.Suggest(name, slices.Concat(kindAttributes[kind], commonAttributes))
	if meant := otherWords[name]; isAttribute(kind, meant) {
		nearest, isNear = meant, true
	}
	for _, other := range []Kind{Command, Wait, Block, Trigger, Group} {
		if isAttribute(other, name) {
			return fmt.Sprintf("it is for a %s step", other)
		}
	}
	if !isNear {
		return "remove it, or see Buildkite's reference"
	}
	return fmt.Sprintf("the nearest valid one is %q", nearest)
}

// checkKeys finds the keys of a mapping that are not among these.
func (r *reader) checkKeys(v value, known ...string) {
	for name, field := range v.fields() {
		if slices.Contains(known, name) {
			continue
		}
		if nearest, isNear := decode.Suggest(name, known); isNear {
			r.mistake(field, "unknown key; the nearest valid one is %q", nearest)
		} else {
			r.mistake(field, "unknown key; the valid ones are %s", strings.Join(known, ", "))
		}
	}
}
