package plugintest

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"

	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// Typed generates settings of the right shape, down to any field that a pod
// has, with values that Kubernetes may well refuse.
func Typed() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		return encode(typed(t, decode.Field{Type: reflect.TypeFor[plugin.Kubernetes]()}))
	})
}

// Damaged generates valid settings with any JSON in place of one part, or of the whole.
func Damaged() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string { return encode(damage(t, valid(t))) })
}

var words = rapid.SampledFrom([]string{
	"a", "workspace", "/a", "", "agent", "container-0", "Always", "Sometimes", "cpu", "$(A)", "a\x00é\n",
})

func typed(t *rapid.T, f decode.Field) any {
	if target, ok := f.PatchTarget(); ok {
		f.Type = target
	}
	switch kind := f.Type.Kind(); {
	case kind == reflect.Pointer:
		return typed(t, decode.Field{Type: f.Type.Elem()})
	case f.Type == reflect.TypeFor[resource.Quantity]():
		return one(`1`, `"500m"`, `-1`)(t)
	case f.Enum() != nil:
		return rapid.SampledFrom(f.Enum()).Draw(t, "choice")
	case kind == reflect.String, decode.DecodesItself(f.Type):
		return words.Draw(t, "word")
	case kind == reflect.Bool:
		return rapid.Bool().Draw(t, "boolean")
	case kind == reflect.Slice:
		return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) any { return typed(t, decode.Field{Type: f.Type.Elem()}) }), 1, 2).Draw(t, "list")
	case kind == reflect.Map:
		return object{words.Draw(t, "key"): typed(t, decode.Field{Type: f.Type.Elem()})}
	case kind == reflect.Struct:
		return typedObject(t, decode.Fields(f.Type))
	}
	return one(`1`, `0`, `-1`, `1000`, `2147483647`)(t)
}

func typedObject(t *rapid.T, fields []decode.Field) object {
	o := object{}
	if slices.ContainsFunc(fields, func(f decode.Field) bool { return f.Key == "imagePullPolicy" }) {
		// Without these, few containers would get as far as Kubernetes.
		o["name"], o["image"] = rapid.StringMatching(`container-0|[a-z]{3}`).Draw(t, "name"), "alpine"
	}
	// In a permutation the last fields are as likely as the first.
	for _, f := range rapid.Permutation(fields).Draw(t, "fields")[:rapid.IntRange(1, min(len(fields), 4)).Draw(t, "count")] {
		o[f.Key] = typed(t, f)
	}
	return o
}

func damage(t *rapid.T, value any) any {
	if chance(t, 6, "here") {
		return anyJSON(t, 3)
	}
	switch value := value.(type) {
	case object:
		key := rapid.SampledFrom(append(slices.Sorted(maps.Keys(value)), "$patch", "$retainKeys")).Draw(t, "key")
		value[key] = damage(t, value[key])
		return value
	case []object:
		if len(value) > 0 {
			return []any{damage(t, value[0]), value[len(value)-1]}
		}
	}
	return anyJSON(t, 3)
}

func anyJSON(t *rapid.T, depth int) any {
	inner := rapid.Custom(func(t *rapid.T) any { return anyJSON(t, depth-1) })
	keys := rapid.SampledFrom([]string{"name", "image", "containers", "podSpec", "podSpecPatch", "$patch", "$setElementOrder/env", "<<", ""})
	switch kind := rapid.IntRange(0, 2+min(depth, 2)).Draw(t, "kind"); kind {
	case 0:
		return one(`null`, `true`, `-1`, `0.5`, `1e400`, `"delete"`, `"replace"`, `[]`, `{}`)(t)
	case 1:
		return words.Draw(t, "word")
	case 2:
		return rapid.String().Draw(t, "text")
	case 3:
		return rapid.MapOfN(keys, inner, 0, 3).Draw(t, "object")
	default:
		return rapid.SliceOfN(inner, 0, 3).Draw(t, "list")
	}
}
