package pipeline

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// resolveAnchors makes a document plain, in place: no aliases, no merge keys,
// and no key twice in a mapping. The places that use an anchor share its nodes,
// so that a use costs no memory.
func resolveAnchors(n *yaml.Node) error {
	n.Tag = n.ShortTag()
	if n.Tag == "!!timestamp" { // JSON has none, and a version may look like one
		n.Tag = "!!str"
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias // which stands earlier, and so is plain already
		} else if err := resolveAnchors(child); err != nil {
			return err
		}
	}
	if n.Kind == yaml.MappingNode {
		return merge(n)
	}
	return nil
}

// merge replaces a mapping's << keys by what they bring, in place, since order
// matters in an env block. Its own keys win, the last of a name; then the first
// merged one.
func merge(mapping *yaml.Node) error {
	entries := mapping.Content
	winner := make(map[string]int, len(entries)/2) // where in candidates each name's entry is
	candidates := make([]*yaml.Node, 0, len(entries))
	for i := 0; i < len(entries); i += 2 {
		key, val := entries[i], entries[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: a key must be text; put quotes around anything in {{ }}", key.Line)
		case key.Tag != "!!merge":
			winner[key.Value] = len(candidates)
			candidates = append(candidates, key, val)
			continue
		}
		for source := range (value{Node: val}).items() {
			if source.Kind != yaml.MappingNode {
				return fmt.Errorf("line %d: << must name an anchor with keys and values", key.Line)
			}
			candidates = append(candidates, source.Content...)
		}
	}
	mapping.Content = entries[:0]
	for i := 0; i < len(candidates); i += 2 {
		key := candidates[i]
		if _, found := winner[key.Value]; !found {
			winner[key.Value] = i
		}
		if winner[key.Value] == i {
			mapping.Content = append(mapping.Content, key, candidates[i+1])
		}
	}
	return nil
}
