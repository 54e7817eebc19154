package decode

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

type entry struct {
	key, value *yaml.Node
	merged     bool
}

// entries lists a mapping's own keys and then those that it merges in with <<,
// so that the first of each name is the one that counts.
func (w *walker) entries(node *yaml.Node, at place) []entry {
	return w.appendEntries(nil, node, at, false)
}

func (w *walker) appendEntries(entries []entry, node *yaml.Node, at place, merged bool) []entry {
	var sources []*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		switch {
		case key.ShortTag() != "!!merge":
			entries = append(entries, entry{key: key, value: value, merged: merged})
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, node.Content[i+1])
		}
	}
	for _, source := range sources {
		if resolve(source).Kind != yaml.MappingNode {
			w.fail(source, at, "<< must name an anchor with keys and values")
			continue
		}
		entries = w.appendEntries(entries, resolve(source), at, true)
	}
	return entries
}

// Values returns the values of a mapping by their keys, and nothing for any other node.
func Values(node *yaml.Node) map[string]*yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	values := map[string]*yaml.Node{}
	for _, e := range slices.Backward(new(walker).entries(node, place{})) {
		values[e.key.Value] = e.value
	}
	return values
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}
