package pipeline

import (
	"encoding/json"
	"iter"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// value is a node of an expanded document, with the way to it.
type value struct {
	*yaml.Node
	path    string
	keyLine int          // of its key, which a nested block starts below
	strays  []*yaml.Node // of a document: the keys that were left out of it to no purpose
}

func (v value) place() Place {
	if v.keyLine > 0 && v.Kind != yaml.ScalarNode {
		return Place{Path: v.path, Line: v.keyLine}
	}
	return Place{Path: v.path, Line: v.Line}
}

func (v value) isNull() bool { return v.Tag == "!!null" }

// fields yields a mapping's entries, and nothing for any other value.
func (v value) fields() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		for i := 0; v.Kind == yaml.MappingNode && i < len(v.Content); i += 2 {
			if !yield(v.Content[i].Value, v.field(i)) {
				return
			}
		}
	}
}

// field is the value of the key at an index of a mapping's content.
func (v value) field(i int) value {
	key := v.Content[i]
	return value{Node: v.Content[i+1], path: decode.Join(v.path, "."+key.Value), keyLine: key.Line}
}

func (v value) get(name string) (value, bool) {
	for i := 0; v.Kind == yaml.MappingNode && i < len(v.Content); i += 2 {
		if v.Content[i].Value == name {
			return v.field(i), true
		}
	}
	return value{}, false
}

// items yields a list's items. As everywhere in a pipeline, a single value
// stands for a list of one, and null for an empty one.
func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		if v.Kind != yaml.SequenceNode {
			_ = v.isNull() || yield(v)
			return
		}
		for i, item := range v.Content {
			if !yield(value{Node: item, path: decode.Join(v.path, "["+strconv.Itoa(i)+"]")}) {
				return
			}
		}
	}
}

// reader collects the problems of one pipeline.
type reader struct {
	// incomplete is the pipeline's [Pipeline.Incomplete].
	incomplete map[string]bool
	problems   decode.Problems
	mistakes   decode.Problems
	notes      decode.Problems
	keys       map[string]Place // of the steps so far

	conditionCache memo[conditionKey, parsedCondition]
	globCache      memo[string, parsedGlob]
}

func (r *reader) fail(v value, format string, args ...any) {
	problem := v.place().Problemf(format, args...)
	problem.Message += decode.Hint(v.Node)
	r.add(problem)
}

func (r *reader) add(problems ...decode.Problem) {
	for _, problem := range problems {
		switch {
		case len(r.problems) < maxProblems:
			r.problems = append(r.problems, problem)
		case len(r.problems) == maxProblems:
			r.problems.Addf("", "there are more than %d mistakes; mend these first", maxProblems)
		}
	}
}

// mistake is for what is wrong, but leaves the step fit to run here.
func (r *reader) mistake(v value, format string, args ...any) {
	if len(r.mistakes) < maxProblems {
		r.mistakes = append(r.mistakes, v.place().Problemf(format, args...))
	}
}

func (r *reader) note(v value, format string, args ...any) {
	r.notes = append(r.notes, v.place().Problemf(format, args...))
}

// read sets target from a value, as leniently as the config is read.
func read[T any](r *reader, target *T, v value) {
	r.add(decode.Into(target, v.Node, v.path)...)
}

// plain returns a value as encoding/json would hold it.
func (r *reader) plain(v value) any {
	plain, err := toPlain(v.Node)
	if err != nil {
		r.fail(v, "cannot be sent as JSON; put the value in quotes: %v", err)
		return nil
	}
	return plain
}

// toPlain leaves only single values to the library, which compares each key of a mapping with every other.
func toPlain(n *yaml.Node) (_ any, err error) {
	switch {
	case n.Kind == yaml.MappingNode:
		values := make(map[string]any, len(n.Content)/2)
		for i := 0; i < len(n.Content) && err == nil; i += 2 {
			values[n.Content[i].Value], err = toPlain(n.Content[i+1])
		}
		return values, err
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i := 0; i < len(n.Content) && err == nil; i++ {
			items[i], err = toPlain(n.Content[i])
		}
		return items, err
	case n.Tag == "!!str":
		return n.Value, nil
	}
	var scalar any
	if err := n.Decode(&scalar); err != nil {
		return nil, err
	}
	_, err = json.Marshal(scalar)
	return scalar, err
}
