package reference

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/slipway-ci/slipway/internal/app/config"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// samples are tried at every key. Each suits some keys and not others.
var samples = []string{
	`null`, `true`, `"false"`, `-7`, `0`, `12`, `"12"`, `70000`, `1.5`, `""`, `"a,b"`, `"1h30m"`, `"2Gi"`, `"Always"`, `"vector"`,
	`[]`, `["a"]`, `[{}]`, `{}`, `{"no-such-key": "1"}`, `{"$patch": "replace"}`, `{"$retainKeys": ["name"]}`,
}

func TestSchemasAgreeWithTheReader(t *testing.T) {
	for name, root := range map[string]reflect.Type{
		"config.schema.json": config.FileType(),
		"plugin.schema.json": reflect.TypeFor[plugin.Kubernetes](),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := comparison{T: t, root: root, schema: compile(t, Files()[name]), seen: map[string]bool{}}
			c.everyKey(decode.Field{Type: root}, "%s", false)
			if len(c.seen) < 50 {
				t.Errorf("only %d types were reached", len(c.seen))
			}
		})
	}
}

func compile(t *testing.T, text []byte) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = compiler.AddResource("schema.json", doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("schema.json")
}

type comparison struct {
	*testing.T
	root   reflect.Type
	schema *jsonschema.Schema
	seen   map[string]bool
}

// everyKey tries the samples at a field and at all below it. frame is the
// document around the field, with %s in its place.
func (c comparison) everyKey(f decode.Field, frame string, inPatch bool) {
	if target, ok := f.PatchTarget(); ok {
		f, inPatch = decode.Field{Type: target}, true
	}
	f.Type = withoutPointers(f.Type)
	for _, sample := range samples {
		c.compare(fmt.Sprintf(frame, sample))
	}
	switch name := fmt.Sprint(f.Type, inPatch); {
	case decode.DecodesItself(f.Type):
	case f.Type.Kind() == reflect.Slice:
		c.everyKey(decode.Field{Type: f.Type.Elem()}, fmt.Sprintf(frame, `[%s]`), inPatch)
	case f.Type.Kind() == reflect.Map:
		c.everyKey(decode.Field{Type: f.Type.Elem()}, fmt.Sprintf(frame, `{"cpu": %s}`), inPatch)
	case f.Type.Kind() == reflect.Struct && !c.seen[name] && f.Type.Name() != "ObjectMeta":
		c.seen[name] = true
		for _, inner := range decode.Fields(f.Type) {
			c.everyKey(inner, fmt.Sprintf(frame, `{"`+inner.Key+`": %s}`), inPatch)
		}
	}
}

func (c comparison) compare(text string) {
	var plain any
	doc, err := decode.ParseJSON([]byte(text))
	if err != nil || json.Unmarshal([]byte(text), &plain) != nil {
		c.Fatalf("%s is not JSON", text)
	}
	readErr, schemaErr := decode.Into(reflect.New(c.root).Interface(), doc, "").Err(), c.schema.Validate(plain)
	if (readErr == nil) != (schemaErr == nil) {
		c.Errorf("%s\nreader: %v\nschema: %v", text, readErr, schemaErr)
	}
}
