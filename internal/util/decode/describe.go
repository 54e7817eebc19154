package decode

import (
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

var (
	// privatePath matches the places whose values are never shown.
	privatePath = regexp.MustCompile(`(?i)(^|\.)(env|data|stringData|binaryData|[^.]*token)($|[.\[])`)
	// privateText matches such a key with its value, as when a space is missing or a whole patch is one string.
	privateText = regexp.MustCompile(`(?i)(\b(env|value|data|stringData)|token)["']?\s*[:=]`)
	// afterName is the rest of a key that was meant as NAME=value.
	afterName = regexp.MustCompile(`(?s)([=:\s]).+`)
)

// describe says what was found at a place, without quoting what may be secret.
func describe(node *yaml.Node, at place) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "keys and values"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case node.Value != "" && privatePath.MatchString(at.path), privateText.MatchString(node.Value):
		return "a value that is not shown"
	}
	return fmt.Sprintf("%.40q", node.Value)
}

// describeKey leaves out a value that has run into its key.
func describeKey(key string, at place) string {
	if privatePath.MatchString(at.path) || privateText.MatchString(key) {
		return afterName.ReplaceAllString(key, "$1…")
	}
	return key
}
