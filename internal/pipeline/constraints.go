package pipeline

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Buildkite's limits on attribute values, in characters.
const (
	maxKeyLength        = 100
	maxSkipReasonLength = 70
)

var (
	stepKeyPattern  = regexp.MustCompile(`^[\w:${}-]*$`)
	fieldKeyPattern = regexp.MustCompile(`^[\w/-]*$`)
	uuidPattern     = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)
)

// checkConstraints records a mistake if Buildkite would reject an attribute's value for a reason that does not affect the step's jobs.
func (r *reader) checkConstraints(kind Kind, a attribute) {
	switch {
	case a.name == "key" || a.name == "id" || a.name == "identifier":
		r.checkStepKey(a.value)
	case a.name == "skip" && kind != Group && utf8.RuneCountInString(a.Value) > maxSkipReasonLength:
		r.mistake(a.value, "the reason is longer than Buildkite's limit of %d characters; shorten it", maxSkipReasonLength)
	case a.name == "blocked_state" && kind == Block:
		r.checkEnum(a.value, "passed", "failed", "running")
	case a.name == "build" && kind == Trigger:
		r.checkKeys(a.value, "branch", "commit", "env", "message", "meta_data")
	case a.name == "async" && kind == Trigger, a.name == "cancel_on_build_failing" && kind == Command:
		read(r, new(bool), a.value)
	}
}

func (r *reader) checkStepKey(v value) {
	switch {
	case v.isNull():
	case utf8.RuneCountInString(v.Value) > maxKeyLength:
		r.mistake(v, "the key is longer than Buildkite's limit of %d characters; shorten it", maxKeyLength)
	case uuidPattern.MatchString(v.Value):
		r.mistake(v, "Buildkite rejects a key in the format of a UUID; add a prefix")
	case strings.Contains(v.Value, "{{matrix"):
		r.mistake(v, "all jobs of a matrix share the step's key; remove {{matrix}} from it")
	case !stepKeyPattern.MatchString(v.Value):
		r.mistake(v, `%q is not a valid key; use only letters, digits, "_", "-" and ":"`, v.Value)
	}
}

// checkGroup records a mistake if group, which was read from v, is empty or contains another group.
func (r *reader) checkGroup(group *Step, v value) {
	if len(group.Steps) == 0 {
		r.mistake(v, "a group requires at least one step; add steps, or remove the group")
	}
	for _, step := range group.Steps {
		if step.Kind == Group {
			r.mistake(step.source, "Buildkite rejects a group inside a group; move it to the top level")
		}
	}
}

// checkEnum records a mistake unless v is null or one of allowed.
func (r *reader) checkEnum(v value, allowed ...string) {
	if !v.isNull() && (v.Kind != yaml.ScalarNode || !slices.Contains(allowed, v.Value)) {
		r.mistake(v, "expected %s", strings.Join(allowed, " or "))
	}
}
