package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// printedMaps are the parts of a pod that the library puts in its errors, env values and all.
var printedMaps = regexp.MustCompile(`(?s)map\[.*\]`)

func withoutValues(fault any) error {
	return errors.New(printedMaps.ReplaceAllString(fmt.Sprint(fault), "{…}"))
}

// strategicMerge returns base with a patch applied.
func strategicMerge[T corev1.PodSpec | corev1.Container](base *T, patch []byte) (result T, err error) {
	// The library trusts a patch's directives to be well placed, and a step's may not be.
	defer func() {
		if r := recover(); r != nil {
			err = withoutValues(r)
		}
	}()
	original, err := json.Marshal(base)
	if err != nil {
		return result, err
	}
	data, err := strategicpatch.StrategicMergePatch(original, patch, result)
	if err != nil {
		return result, withoutValues(err)
	}
	var given T
	if err := json.Unmarshal(patch, &given); err != nil {
		return result, err
	}
	if err := json.Unmarshal(withoutDirectives(data), &result); err != nil {
		return result, err
	}
	keepNewChoices(reflect.ValueOf(&result), reflect.ValueOf(&given))
	return result, nil
}

// withoutDirectives drops those that a merge leaves in a container that the patch
// adds. Read as data, the deletion of a variable would define it.
func withoutDirectives(data []byte) []byte {
	var tree any
	if !bytes.Contains(data, []byte(`"$patch"`)) || kjson.Unmarshal(data, &tree) != nil {
		return data
	}
	data, _ = json.Marshal(prune(tree)) // it was just decoded
	return data
}

func prune(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		if tree["$patch"] == "delete" {
			return nil
		}
		delete(tree, "$patch")
		for key, value := range tree {
			tree[key] = prune(value)
		}
	case []any:
		tree = slices.DeleteFunc(tree, func(item any) bool {
			fields, _ := item.(map[string]any)
			return fields["$patch"] != nil
		})
		for i, item := range tree {
			tree[i] = prune(item)
		}
		return tree
	}
	return tree
}

// merged returns a new map with the entries of all, the later winning, or nil if there are none.
func merged[M ~map[K]V, K comparable, V any](all ...M) M {
	var out M
	for _, m := range all {
		if out == nil && len(m) > 0 {
			out = M{}
		}
		maps.Copy(out, m)
	}
	return out
}
