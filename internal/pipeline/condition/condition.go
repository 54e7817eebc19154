// Package condition reads and evaluates the `if` of a step, in the language of
// https://buildkite.com/docs/pipelines/configure/conditionals.
package condition

import (
	"regexp"
	"slices"
)

// Condition is an expression that has been parsed.
type Condition struct{ root expression }

// Holds evaluates it for the build that has this env.
func (c *Condition) Holds(env map[string]string) bool { return c.root(env).isTrue() }

type expression func(env map[string]string) value

type kind int

const (
	null kind = iota
	boolean
	integer
	text
	list
	pattern
)

// value has the one field that goes with its kind. Booleans, integers and patterns are held in text.
type value struct {
	kind  kind
	text  string
	items []string
}

func constant(v value) expression { return func(map[string]string) value { return v } }

func truth(is bool) value {
	if is {
		return value{kind: boolean, text: "true"}
	}
	return value{kind: boolean, text: "false"}
}

// isTrue is false only for false and null, so that !build.pull_request.draft holds where there is no pull request.
func (v value) isTrue() bool { return v.kind != null && (v.kind != boolean || v.text == "true") }

func (v value) equals(other value) bool {
	return v.kind == other.kind && v.text == other.text && slices.Equal(v.items, other.items)
}

// matches is false for null. It requires a pattern that parsePattern has validated.
func (v value) matches(other value) bool {
	return v.kind != null && regexp.MustCompile(other.text).MatchString(v.text)
}

func (v value) includes(other value) bool {
	if other.kind == pattern {
		return slices.ContainsFunc(v.items, regexp.MustCompile(other.text).MatchString)
	}
	return other.kind == text && slices.Contains(v.items, other.text)
}
