package pipeline

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/buildkite/interpolate"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// variables is the environment that a file is interpolated in. A document's env block adds to it for those that follow.
type variables struct {
	values map[string]string
	// written has the text of each node before it was interpolated, since several places can share the node.
	written map[*yaml.Node]string

	given int // bytes, since variables that use each other can double at each line
	marks int // each $ and \ takes the parser some memory

	// Of the document at hand.
	unset         []Attribute
	incomplete    map[string]bool
	substitutions memo[*yaml.Node, substitution]
}

// restart begins another pass through the file.
func (vs *variables) restart(env map[string]string) {
	vs.values, vs.given, vs.marks = map[string]string{}, 0, 0
	maps.Copy(vs.values, env)
}

// Get implements interpolate.Env.
func (vs *variables) Get(name string) (string, bool) {
	text, found := vs.values[name]
	vs.given += len(text)
	if vs.given > maxVariableText {
		return "", found
	}
	return text, found
}

func (vs *variables) checkLimits() error {
	switch {
	case vs.given > maxVariableText:
		return fmt.Errorf("the pipeline is too large, with more than %d MiB of text from variables; split it", maxVariableText>>20)
	case vs.marks > maxMarks:
		return fmt.Errorf(`the pipeline is too large, with more than %d $ and \ to interpolate; move its scripts to files`, maxMarks)
	}
	return nil
}

// interpolatePipeline works through the env block first, in order, so that each
// of its variables can use those above it and the steps can use them all. With
// no variables it does nothing. It fails only past a limit on size.
func (r *reader) interpolatePipeline(doc value, vars *variables) error {
	if vars == nil {
		return nil
	}
	vars.unset, vars.incomplete, vars.substitutions = nil, map[string]bool{}, nil
	if env, found := doc.get("env"); found && env.Kind == yaml.MappingNode {
		for i := 0; i < len(env.Content); i += 2 {
			key, val := env.Content[i], env.Content[i+1]
			r.interpolate(value{Node: key, path: "env"}, vars)
			r.interpolate(value{Node: val, path: decode.Join("env", "."+key.Value)}, vars)
			if val.Tag == "!!null" {
				val.Value = ""
			}
			vars.values[key.Value] = val.Value
		}
	}
	for name, v := range doc.fields() {
		if slices.Contains([]string{"steps", "agents", "image", "priority", "checkout", "secrets"}, name) {
			r.interpolate(v, vars)
		}
	}
	return vars.checkLimits()
}

func (r *reader) interpolate(v value, vars *variables) {
	switch v.Kind {
	case yaml.SequenceNode:
		for item := range v.items() {
			r.interpolate(item, vars)
		}
	case yaml.MappingNode:
		for i := 0; i < len(v.Content); i += 2 {
			r.interpolate(value{Node: v.Content[i], path: v.path}, vars)
		}
		for _, field := range v.fields() {
			r.interpolate(field, vars)
		}
	default:
		if err := vars.substitute(v); err != nil {
			r.fail(v, "interpolating: %.200v; write $$ for a $ that is meant for the shell", err)
		}
	}
}

// withoutLookahead puts an expansion to nothing between an escaped $ and a {.
// The library would parse what follows twice, which doubles its time at each level of $${A:-$${B:-...}}.
var withoutLookahead = strings.NewReplacer(
	`\\`, `\\`,
	`$${`, `$$${slipwayNothing-}{`, `\${`, `\$${slipwayNothing-}{`,
	`$$`, `$$`, `\$`, `\$`,
)

// substitution is the result of interpolating one node.
type substitution struct {
	variableBytes int // the length of the values that were inserted
	isIncomplete  bool
	err           error
}

// substitute interpolates v in place. A node that aliases share is parsed once in each document.
func (vs *variables) substitute(v value) error {
	text, seen := vs.written[v.Node]
	if !seen {
		text = v.Value
	}
	if !strings.ContainsAny(text, `$\`) {
		return nil
	}
	vs.written[v.Node] = text
	givenBefore := vs.given
	result := vs.substitutions.getOrCompute(v.Node, func() substitution {
		isIncomplete, err := vs.expandText(v, text)
		return substitution{vs.given - givenBefore, isIncomplete, err}
	})
	vs.given = givenBefore + result.variableBytes
	if result.isIncomplete {
		vs.incomplete[v.path] = true
	}
	return result.err
}

// expandText sets v.Value to the expansion of text, and reports whether text uses an unset variable.
func (vs *variables) expandText(v value, text string) (isIncomplete bool, err error) {
	vs.marks += strings.Count(text, "$") + strings.Count(text, `\`)
	if vs.checkLimits() != nil {
		return false, nil // interpolatePipeline reports the limit
	}
	text = withoutLookahead.Replace(text)
	if nestsTooDeep(text) {
		return false, errors.New("${ is nested too deep")
	}
	expression, err := interpolate.NewParser(text).Parse()
	if err != nil {
		return false, err
	}
	for _, item := range expression {
		var name string
		switch use := item.Expansion.(type) { // the others bring a default
		case interpolate.VariableExpansion:
			name = use.Identifier
		case interpolate.SubstringExpansion:
			name = use.Identifier
		case interpolate.RequiredExpansion:
			name = use.Identifier
		}
		if _, isSet := vs.values[name]; name != "" && !isSet {
			isIncomplete = true
			vs.recordUnset(name, v.place())
		}
	}
	v.Value, err = expression.Expand(vs)
	return isIncomplete, err
}

// nestsTooDeep guards the library's stack, which grows with each ${ that is open.
func nestsTooDeep(text string) bool {
	depth := 0
	for i := 0; i < len(text) && depth <= decode.MaxDepth; i++ {
		switch {
		case strings.HasPrefix(text[i:], "${"):
			depth++
		case text[i] == '}' && depth > 0:
			depth--
		}
	}
	return depth > decode.MaxDepth
}

func (vs *variables) recordUnset(name string, at Place) {
	const mostWorthListing = 100
	listed := slices.ContainsFunc(vs.unset, func(a Attribute) bool { return a.Name == name })
	if !listed && len(vs.unset) < mostWorthListing {
		vs.unset = append(vs.unset, Attribute{name, at})
	}
}
