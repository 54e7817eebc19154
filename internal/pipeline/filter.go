package pipeline

import (
	"slices"
	"strings"

	"drjosh.dev/zzglob"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/pipeline/condition"
)

// Filter says in which builds a step runs. The zero value means all.
type Filter struct {
	If       *condition.Condition
	IfText   string
	Branches []string // each has space-separated patterns, of which those that start with ! exclude
	// include and exclude are the patterns of if_changed, and ifChanged is its node, which aliases share.
	include, exclude []*zzglob.Pattern
	ifChanged        *yaml.Node
}

// Build is what a filter goes by.
type Build struct {
	Env map[string]string
	// Changed returns the paths of the files that have changed, or false if that cannot be known.
	Changed func() ([]string, bool)

	// The results of filters that steps share. Env must not change after the first call of WhyNot.
	conditionResults memo[*condition.Condition, bool]
	changeResults    memo[*yaml.Node, bool]
}

// IsSet reports whether it leaves the step out of some builds.
func (f *Filter) IsSet() bool { return f.If != nil || f.Branches != nil || f.include != nil }

// WhyNot says why a build leaves the step out, or is empty if it does not.
func (f *Filter) WhyNot(build *Build) string {
	switch branch := build.Env["BUILDKITE_BRANCH"]; {
	case f.If != nil && !build.conditionResults.getOrCompute(f.If, func() bool { return f.If.Holds(build.Env) }):
		return "its if is false"
	case !f.takesBranch(branch):
		return "its branches leave out " + branch
	case f.include != nil && !build.changeResults.getOrCompute(f.ifChanged, func() bool { return f.seesChange(build) }):
		return "no file of its if_changed has changed"
	}
	return ""
}

// takesBranch needs any pattern that includes, if there is one, and none that excludes.
func (f *Filter) takesBranch(branch string) bool {
	hasIncluding, isIncluded := false, false
	for pattern := range strings.FieldsSeq(strings.Join(f.Branches, " ")) {
		pattern, excludes := strings.CutPrefix(pattern, "!")
		matches := match.Text(pattern, branch)
		if excludes && matches {
			return false
		}
		hasIncluding, isIncluded = hasIncluding || !excludes, isIncluded || matches
	}
	return isIncluded || !hasIncluding
}

// seesChange is true where the changes are unknown, as it is for the agent.
func (f *Filter) seesChange(build *Build) bool {
	changed, isKnown := build.Changed()
	return !isKnown || slices.ContainsFunc(changed, func(path string) bool {
		matches := func(pattern *zzglob.Pattern) bool { return pattern.Match(path) }
		return slices.ContainsFunc(f.include, matches) && !slices.ContainsFunc(f.exclude, matches)
	})
}

// filterAttribute reads an attribute of a filter, and reports whether it is one.
func (r *reader) filterAttribute(f *Filter, name string, v value) bool {
	switch name {
	case "if":
		f.If, f.IfText = r.condition(v), v.Value
	case "branches":
		for _, patterns := range r.texts(v) {
			if strings.TrimSpace(patterns) != "" {
				f.Branches = append(f.Branches, patterns)
			}
		}
	case "if_changed":
		r.ifChanged(f, v)
	default:
		return false
	}
	return true
}

func (r *reader) condition(v value) *condition.Condition {
	switch {
	case strings.HasPrefix(v.Tag, "!") && !strings.HasPrefix(v.Tag, "!!"):
		r.fail(v, "YAML takes a leading ! for a tag; put the condition in quotes")
	case v.Kind != yaml.ScalarNode:
		r.fail(v, "expected a condition; put it in quotes")
	case !v.isNull() && strings.TrimSpace(v.Value) != "":
		parsed := r.parseCondition(v.Value, condition.Step)
		if parsed.err != nil {
			r.fail(v, "%v", parsed.err)
		}
		if parsed.hasInvalidToken {
			delete(r.incomplete, v.path)
		}
		return parsed.condition
	}
	return nil
}

type conditionKey struct {
	source string
	scope  condition.Scope
}

type parsedCondition struct {
	condition *condition.Condition
	err       error
	// hasInvalidToken is set if err does not depend on the values of interpolated variables.
	hasInvalidToken bool
}

func (r *reader) parseCondition(source string, scope condition.Scope) parsedCondition {
	return r.conditionCache.getOrCompute(conditionKey{source, scope}, func() parsedCondition {
		parsed, err := condition.Parse(source, scope)
		return parsedCondition{parsed, err, err != nil && condition.CheckWords(source) != nil}
	})
}

// checkNotify finds a notification whose condition is malformed.
func (r *reader) checkNotify(v value, scope condition.Scope) {
	for item := range v.items() {
		if written, found := item.get("if"); found && written.Kind == yaml.ScalarNode && strings.TrimSpace(written.Value) != "" {
			if err := r.parseCondition(written.Value, scope).err; err != nil {
				r.mistake(written, "%v", err)
			}
		}
	}
}

func (r *reader) ifChanged(f *Filter, v value) {
	f.ifChanged = v.Node
	if v.Kind != yaml.MappingNode {
		f.include = r.globs(v)
		return
	}
	r.checkKeys(v, "include", "exclude")
	if include, found := v.get("include"); found {
		f.include = r.globs(include)
	} else {
		r.mistake(v, "it needs include, or else the step always runs")
	}
	if exclude, found := v.get("exclude"); found {
		f.exclude = r.globs(exclude)
	}
}

type parsedGlob struct {
	pattern *zzglob.Pattern
	err     error
}

func (r *reader) globs(v value) (globs []*zzglob.Pattern) {
	const longestGlob = 4096
	for _, text := range r.texts(v) {
		if len(text) > longestGlob {
			r.fail(v, "a pattern is longer than %d bytes; make it a list of patterns", longestGlob)
			continue
		}
		parsed := r.globCache.getOrCompute(text, func() parsedGlob {
			pattern, err := zzglob.Parse(text)
			return parsedGlob{pattern, err}
		})
		if parsed.err != nil {
			r.fail(v, "the pattern %.80q is malformed: %v", text, parsed.err)
			continue
		}
		globs = append(globs, parsed.pattern)
	}
	return globs
}
