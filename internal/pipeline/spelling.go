package pipeline

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// attribute is a key of a step, and its value.
type attribute struct {
	name string
	value
}

// attributesOf lists a step's attributes. They stand beside the key that gives
// its kind or, in an older form, under it, as in `block: {prompt: Sure?}`. The
// body is the mapping that holds them.
func attributesOf(step value, kind Kind) (body value, attributes []attribute) {
	body = step
	for name, field := range step.fields() {
		if !holdsAttributes(name, field, kind) {
			attributes = append(attributes, attribute{name, field})
			continue
		}
		body = field
		for name, field := range body.fields() {
			attributes = append(attributes, attribute{name, field})
		}
	}
	return body, attributes
}

func holdsAttributes(name string, v value, kind Kind) bool {
	if v.Kind != yaml.MappingNode || resolveAlias(name) == "plugins" || name == "group" ||
		!slices.Contains(kindWords, kindWord{name, kind}) {
		return false
	}
	// A command with ": " in it is a mapping too, until it gets its quotes.
	for inner := range v.fields() {
		if isAttribute(kind, inner) {
			return true
		}
	}
	return kind != Command
}

// commandAliases lists pairs of a command step's attribute and the alias that Buildkite accepts for it.
var commandAliases = [][]string{
	{"agents", "agent_query_rules"}, {"artifact_paths", "artifacts"}, {"plugins", "plugin"}, {"timeout_in_minutes", "timeout"},
}

// resolveAlias returns the attribute that name is an alias of, or else name.
func resolveAlias(name string) string {
	for _, pair := range commandAliases {
		if pair[1] == name {
			return pair[0]
		}
	}
	return name
}

// synonyms are the names of one attribute. Of several in a step, the first that is listed here is read.
var synonyms = append([][]string{{"commands", "command", "script"}, {"key", "id", "identifier"}, {"group", "label", "name"}},
	commandAliases...)

// withoutOverruled leaves out each attribute that the step also has under a stronger name.
func (r *reader) withoutOverruled(attributes []attribute) []attribute {
	for _, names := range synonyms {
		var strongest *attribute
		for _, name := range names {
			i := slices.IndexFunc(attributes, func(a attribute) bool { return a.name == name && !a.isNull() })
			if i >= 0 && strongest == nil {
				strongest = new(attributes[i])
			} else if i >= 0 {
				r.note(attributes[i].value, "the step also has %s, which wins; keep one", strongest.name)
			}
		}
		attributes = slices.DeleteFunc(attributes, func(a attribute) bool {
			return strongest != nil && a.name != strongest.name && slices.Contains(names, a.name)
		})
	}
	return attributes
}
