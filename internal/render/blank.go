package render

import (
	"bytes"
	"encoding/json"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// withoutBlanks drops a patch's empty strings and lists. Templates leave them where they
// have nothing to say, and a strategic merge would erase what the lower layers set.
func withoutBlanks(patch json.RawMessage) json.RawMessage {
	var tree any
	hasBlanks := bytes.Contains(patch, []byte(`""`)) || bytes.Contains(patch, []byte(`[]`))
	if !hasBlanks || kjson.Unmarshal(patch, &tree) != nil {
		return patch
	}
	dropBlanks(tree, reflect.TypeFor[corev1.PodSpec]())
	patch, _ = json.Marshal(tree) // it was just decoded
	return patch
}

// dropBlanks removes empty values from a patch. It follows the Go type, since in a map such as nodeSelector an empty string is a real
// value.
func dropBlanks(tree any, t reflect.Type) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch tree := tree.(type) {
	case []any:
		if t.Kind() != reflect.Slice {
			return
		}
		for _, item := range tree {
			dropBlanks(item, t.Elem())
		}
	case map[string]any:
		if t.Kind() != reflect.Struct {
			return
		}
		for _, field := range decode.Fields(t) {
			if isBlank(tree[field.Key]) && !meansSomethingBlank[field.Key] {
				delete(tree, field.Key)
			}
			dropBlanks(tree[field.Key], field.Type)
		}
	}
}

// meansSomethingBlank lists the keys that are kept even when empty: merge keys, whose absence is reported later, and the key with
// which a claim opts out of the default storage class.
var meansSomethingBlank = map[string]bool{"name": true, "mountPath": true, "storageClassName": true}

func isBlank(value any) bool {
	list, isList := value.([]any)
	return value == "" || (isList && len(list) == 0)
}
