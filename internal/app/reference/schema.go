package reference

import (
	"encoding/json"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// schema is a JSON schema of draft 7, which editors know best. It allows what
// people write on purpose. The reader also takes a key or a choice in any case.
type schema map[string]any

var scalarTypes = []string{"string", "number", "boolean"}

// basics are the definitions that no struct gives. Null means unset, except in a list.
var basics = schema{
	"item":    schema{"not": schema{"type": "null"}},
	"text":    schema{"type": append([]string{"null"}, scalarTypes...)},
	"boolean": schema{"enum": []any{true, false, "true", "false", "yes", "no", "on", "off", 0, 1, nil}},
	"integer": schema{"type": []string{"integer", "string", "null"}, "pattern": `^-?[0-9]+$`},
	"duration": schema{
		"type": []string{"integer", "string", "null"}, "pattern": `^-?(([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h))+|[0-9]+|[0-9]{1,4}d)$`,
		// A small number has lost its unit. A validator quotes the constant, which is a schema's only way to give advice.
		"if": schema{
			"type":    []string{"integer", "string"},
			"minimum": 1, "exclusiveMaximum": decode.LeastBareDuration.Nanoseconds(), "pattern": `^0*[1-9][0-9]{0,5}$`,
		},
		"then": schema{"const": "a duration with a unit, such as 900s or 15m"},
	},
	"quantity": schema{
		"type":    []string{"number", "string", "null"},
		"pattern": `^[+-]?[0-9]*\.?[0-9]+([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]{1,2})?$`,
	},
}

func newSchema(title string, root reflect.Type) schema {
	definitions := definitions(maps.Clone(basics))
	s := definitions.object(root, false)
	s["$schema"], s["title"], s["definitions"] = "http://json-schema.org/draft-07/schema#", title, definitions
	return s
}

func (s schema) encode() []byte {
	data, _ := json.MarshalIndent(s, "", "  ") // it holds only plain values
	return append(data, '\n')
}

// definitions holds each named type once, and once more as part of a patch.
type definitions map[string]any

func ref(name string) schema { return schema{"$ref": "#/definitions/" + name} }

func (d definitions) value(f decode.Field, inPatch bool) schema {
	if target, ok := f.PatchTarget(); ok {
		f, inPatch = decode.Field{Type: target}, true
	}
	f.Type = withoutPointers(f.Type)
	switch {
	case f.IsVerbatim():
		return schema{"type": []string{"object", "null"}}
	case decode.DecodesItself(f.Type):
		return scalar(f)
	case f.Type.Kind() == reflect.Struct:
		return d.define(f.Type, inPatch)
	case f.Type.Kind() == reflect.Map:
		return mapping(nil, d.value(decode.Field{Type: f.Type.Elem()}, inPatch), inPatch)
	case f.Type.Kind() == reflect.Slice:
		return d.list(f, inPatch)
	}
	return scalar(f)
}

func (d definitions) list(f decode.Field, inPatch bool) schema {
	item := d.value(decode.Field{Type: f.Type.Elem(), Tag: f.Tag}, inPatch)
	types := []string{"array", "null"}
	if f.RefusesNull() {
		types = []string{"array"}
	}
	s := schema{"type": types, "items": schema{"allOf": []schema{item, ref("item")}}}
	switch {
	case !f.SplitsOnCommas():
	case f.Enum() != nil:
		s["type"], s["pattern"] = append(types, "string"), `^([ ,]*(`+strings.Join(f.Enum(), "|")+`) *(,|$))*$`
	default:
		s["type"] = append(types, scalarTypes...)
	}
	return s
}

func (d definitions) define(t reflect.Type, inPatch bool) schema {
	name := t.Name()
	if inPatch {
		name += "Patch"
	}
	if _, defined := d[name]; !defined {
		d[name] = nil // a type may contain itself
		d[name] = d.object(t, inPatch)
	}
	return ref(name)
}

func (d definitions) object(t reflect.Type, inPatch bool) schema {
	properties := schema{}
	for _, f := range decode.Fields(t) {
		properties[f.Key] = annotated(d.value(f, inPatch), f)
	}
	s := mapping(properties, false, inPatch)
	if decode.ShorthandKey(t) != "" {
		s["type"] = append([]string{"object", "null"}, scalarTypes...)
	}
	if key := decode.ShorthandKey(t); key != "" && decode.Fields(t)[0].Enum() != nil {
		s["if"], s["then"] = schema{"type": scalarTypes}, properties[key]
	}
	if decode.ShorthandIsList(t) {
		s["type"] = append([]string{"object", "array", "null"}, scalarTypes...)
		s["items"] = d.list(decode.Fields(t)[0], inPatch)["items"]
	}
	return s
}

func mapping(properties schema, others any, inPatch bool) schema {
	s := schema{"type": []string{"object", "null"}, "additionalProperties": others}
	if len(properties) > 0 {
		s["properties"] = properties
	}
	if inPatch {
		s["patternProperties"] = schema{
			`^\$patch$`: schema{"enum": []string{"delete", "replace"}},
			`^\$(retainKeys$|setElementOrder/|deleteFromPrimitiveList/)`: schema{"type": "array"},
		}
	}
	return s
}

func scalar(f decode.Field) schema {
	switch {
	case f.Enum() != nil:
		choices := []any{}
		for _, choice := range f.Enum() {
			choices = append(choices, choice)
		}
		return schema{"enum": append(choices, "", nil)}
	case f.Type == reflect.TypeFor[time.Duration]():
		return ref("duration")
	case f.Type == reflect.TypeFor[resource.Quantity]():
		return ref("quantity")
	case f.Type.Kind() == reflect.Bool:
		return ref("boolean")
	case reflect.Zero(f.Type).CanInt():
		return ref("integer")
	}
	return ref("text")
}

// annotated adds what a field's tags say to the schema of its type.
func annotated(s schema, f decode.Field) schema {
	notes := schema{}
	if doc := f.Tag.Get("doc"); doc != "" {
		notes["description"] = doc
	}
	if why := f.Tag.Get("retired"); why != "" {
		notes["description"], notes["deprecated"] = "Has no effect: "+why+".", true
	}
	if text, ok := f.Tag.Lookup("default"); ok {
		notes["default"] = text
		if f.Type.Kind() != reflect.String && json.Valid([]byte(text)) {
			notes["default"] = json.RawMessage(text)
		}
	}
	maps.Copy(notes, bounds(f))
	if f.Tag.Get("required") != "" {
		notes["minLength"] = 1
	}
	if s["$ref"] != nil && len(notes) > 0 { // draft 7 ignores whatever stands beside a $ref
		s = schema{"allOf": []schema{s}}
	}
	maps.Copy(s, notes)
	return s
}

// bounds holds a number to its tags. A schema cannot compare a quoted one, so a
// short range is spelt out, and a duration with a floor must have a unit.
func bounds(f decode.Field) schema {
	s := schema{}
	if floor, err := time.ParseDuration(f.Tag.Get("min")); err == nil && floor > 0 {
		return schema{"minimum": floor.Nanoseconds(), "pattern": `[a-z]$`}
	}
	least, leastErr := strconv.Atoi(f.Tag.Get("min"))
	if leastErr == nil {
		s["minimum"] = least
	}
	most, mostErr := strconv.Atoi(f.Tag.Get("max"))
	if mostErr == nil {
		s["maximum"] = most
	}
	const shortRange = 20
	if leastErr == nil && mostErr == nil && most-least < shortRange {
		var numbers []string
		for n := least; n <= most; n++ {
			numbers = append(numbers, strconv.Itoa(n))
		}
		s["pattern"] = "^0*(" + strings.Join(numbers, "|") + ")$"
	}
	return s
}
