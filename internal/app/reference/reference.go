// Package reference derives the JSON schemas and the reference pages of the
// config file and the kubernetes plugin from their structs' tags.
package reference

import (
	"reflect"

	"github.com/slipway-ci/slipway/internal/app/config"
	"github.com/slipway-ci/slipway/internal/model/plugin"
)

//go:generate go run ./cmd/generate ../../../docs/reference ../../../charts/slipway/values.schema.json

// Files returns the content of each generated file, by name.
func Files() map[string][]byte {
	return map[string][]byte{
		"config.md":          configPage(),
		"config.schema.json": configSchema().encode(),
		"plugin.md":          pluginPage(),
		"plugin.schema.json": pluginSchema().encode(),
	}
}

func configSchema() schema {
	s := newSchema("Slipway's configuration", config.FileType())
	s["patternProperties"] = schema{"^x-": schema{"description": "Holds YAML anchors."}}
	return s
}

func pluginSchema() schema {
	return newSchema("Slipway's kubernetes plugin", reflect.TypeFor[plugin.Kubernetes]())
}

func withoutPointers(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}
