package pipeline

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

func parseDocuments(data []byte) ([]value, error) {
	roots, err := decode.ParseAll(data, maxValues)
	if err != nil {
		return nil, err
	}
	var documents []value
	for _, root := range roots {
		if err := resolveAnchors(root); err != nil {
			return nil, err
		}
		documents = append(documents, value{Node: ownKeys(root), strays: strayKeys(root)})
	}
	return documents, nil
}

// topLevelKeys are Buildkite's. Any other is there to hold anchors.
var topLevelKeys = []string{"steps", "env", "agents", "image", "priority", "checkout", "notify", "secrets", "cache"}

// ownKeys returns a document with only Buildkite's keys, and a bare list under steps.
func ownKeys(root *yaml.Node) *yaml.Node {
	doc := &yaml.Node{Kind: yaml.MappingNode, Line: root.Line}
	switch root.Kind {
	case yaml.ScalarNode:
		return root
	case yaml.SequenceNode:
		doc.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!str", Value: "steps", Line: root.Line}, root}
		return doc
	}
	for entry := range slices.Chunk(root.Content, 2) {
		key, val := entry[0], entry[1]
		if key.Value == "env" {
			val = unshared(val) // it is interpolated with fewer variables than the steps that may share its nodes
		}
		if slices.Contains(topLevelKeys, key.Value) {
			doc.Content = append(doc.Content, key, val)
		}
	}
	return doc
}

func unshared(n *yaml.Node) *yaml.Node {
	own := *n
	own.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		own.Content[i] = new(*child)
	}
	return &own
}

// strayKeys returns the top-level keys that are not Buildkite's, and hold no anchor.
func strayKeys(root *yaml.Node) (strays []*yaml.Node) {
	if root.Kind != yaml.MappingNode {
		return nil
	}
	for entry := range slices.Chunk(root.Content, 2) {
		if key := entry[0]; !slices.Contains(topLevelKeys, key.Value) && !hasAnchor(entry[1]) && len(strays) < maxProblems {
			strays = append(strays, key)
		}
	}
	return strays
}

// hasAnchor looks only as deep as people put them, since aliases have been resolved and can make a value vast.
func hasAnchor(n *yaml.Node) bool {
	isAnchored := func(n *yaml.Node) bool { return n.Anchor != "" }
	holdsOne := func(n *yaml.Node) bool { return isAnchored(n) || slices.ContainsFunc(n.Content, isAnchored) }
	return isAnchored(n) || slices.ContainsFunc(n.Content[:min(len(n.Content), maxProblems)], holdsOne)
}

func (r *reader) noteStrayKeys(doc value) {
	for _, key := range doc.strays {
		fix := "move it into the steps that need it"
		if nearest, isNear := decode.Suggest(key.Value, topLevelKeys); isNear {
			fix = "the nearest that does is " + nearest
		} else if !isAttribute(Command, key.Value) {
			fix = "remove it"
		}
		r.note(value{Node: key, path: key.Value}, "this key means nothing at the top of a pipeline; %s", fix)
	}
}
