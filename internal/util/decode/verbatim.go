package decode

import (
	"encoding/json"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// IsVerbatim holds for a field whose keys and values another reader makes sense of.
func (f Field) IsVerbatim() bool {
	_, isPatch := f.PatchTarget()
	return f.Type == reflect.TypeFor[json.RawMessage]() && !isPatch
}

// verbatim keeps a value as it was written.
func (w *walker) verbatim(node *yaml.Node, at place) any {
	node = resolve(node)
	if isNull(node) {
		return nil
	}
	switch {
	case node.Kind == yaml.MappingNode:
		values := map[string]any{}
		for _, e := range w.entries(node, at) {
			where := at.child(Field{}, "."+e.key.Value)
			if _, given := values[e.key.Value]; !given {
				values[e.key.Value] = w.verbatim(e.value, where)
			} else if !e.merged {
				w.fail(e.key, where, "this key is given twice; keep one")
			}
		}
		return values
	case node.Kind == yaml.SequenceNode:
		values := make([]any, len(node.Content))
		for i, item := range node.Content {
			values[i] = w.verbatim(item, at.child(Field{}, fmt.Sprintf("[%d]", i)))
		}
		return values
	case node.ShortTag() != "!!str" && json.Valid([]byte(node.Value)):
		return json.RawMessage(node.Value)
	}
	return node.Value
}
