package plugin

import (
	"encoding/json"
	"fmt"
	"iter"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Texts yields every single value in the settings with its path, those in patches and manifests included.
func (k *Kubernetes) Texts() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		data, _ := json.Marshal(k) // it was decoded from JSON
		if node, err := decode.ParseJSON(data); err == nil {
			walk(node, "kubernetes", yield)
		}
	}
}

func walk(node *yaml.Node, path string, yield func(string, string) bool) bool {
	for i, child := range node.Content {
		switch {
		case node.Kind == yaml.SequenceNode && !walk(child, decode.Join(path, fmt.Sprintf("[%d]", i)), yield):
			return false
		case node.Kind == yaml.MappingNode && i%2 == 1 && !walk(child, decode.Join(path, "."+node.Content[i-1].Value), yield):
			return false
		}
	}
	return node.Kind != yaml.ScalarNode || yield(path, node.Value)
}
