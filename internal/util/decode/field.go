package decode

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Field is one key of a struct, as its tags define it.
type Field struct {
	Key   string
	Type  reflect.Type
	Tag   reflect.StructTag
	Index []int
}

// Enum lists the values that the field allows, or nothing if it allows any.
func (f Field) Enum() []string {
	if values := f.Tag.Get("enum"); values != "" {
		return strings.Split(values, ",")
	}
	return kubernetesEnums[f.Type]
}

// kubernetesEnums are the choices in a pod that people most often get wrong.
var kubernetesEnums = map[reflect.Type][]string{
	reflect.TypeFor[corev1.PullPolicy]():           {"Always", "IfNotPresent", "Never"},
	reflect.TypeFor[corev1.Protocol]():             {"TCP", "UDP", "SCTP"},
	reflect.TypeFor[corev1.TaintEffect]():          {"NoSchedule", "PreferNoSchedule", "NoExecute"},
	reflect.TypeFor[corev1.TolerationOperator]():   {"Equal", "Exists", "Lt", "Gt"},
	reflect.TypeFor[corev1.NodeSelectorOperator](): {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"},
}

var fieldCache sync.Map // reflect.Type to []Field

// Fields lists the keys of a struct type in order, those of embedded structs included.
func Fields(t reflect.Type) []Field {
	cached, _ := fieldCache.Load(t)
	if fields, ok := cached.([]Field); ok {
		return fields
	}
	var fields []Field
	for f := range t.Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && key == "":
			for _, inner := range Fields(f.Type) {
				inner.Index = slices.Concat(f.Index, inner.Index)
				fields = append(fields, inner)
			}
		case key != "" && key != "-":
			fields = append(fields, Field{Key: key, Type: f.Type, Tag: f.Tag, Index: f.Index})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// ShorthandKey is the key of a struct that can be written as that key's value alone, or "".
func ShorthandKey(t reflect.Type) string {
	if t.Kind() == reflect.Struct {
		if fields := Fields(t); len(fields) > 0 && fields[0].Tag.Get("shorthand") != "" {
			return fields[0].Key
		}
	}
	return ""
}

// ShorthandIsList reports whether a struct can be written as a list alone.
func ShorthandIsList(t reflect.Type) bool {
	return ShorthandKey(t) != "" && Fields(t)[0].Type.Kind() == reflect.Slice
}

// SetDefaults gives each field of target the value of its default tag.
func SetDefaults[T any](target *T) {
	doc := Mapping()
	for _, f := range Fields(reflect.TypeFor[T]()) {
		if value, ok := f.Tag.Lookup("default"); ok {
			Set(doc, f.Key, value)
		}
	}
	if problems := Into(target, doc, ""); len(problems) > 0 {
		panic(fmt.Sprintf("bad default tag on %T: %v", *target, problems))
	}
}
