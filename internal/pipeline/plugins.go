package pipeline

import (
	"encoding/json"
	"strings"

	gopipeline "github.com/buildkite/go-pipeline"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/model/plugin"
)

// Plugin is an entry of a step's plugins.
type Plugin struct {
	Source string // in full, such as github.com/buildkite-plugins/kubernetes-buildkite-plugin
	Place

	source  value
	encoded []byte // its item in BUILDKITE_PLUGINS
}

// plugins reads a list whose items are sources or mappings of source to config,
// or the older form, one such mapping.
func (r *reader) plugins(v value) []Plugin {
	var size weight
	size.add(v.Node)
	if size.values > plugin.MaxValues {
		r.fail(v, "they have more than %d keys and values; move large ones to a ConfigMap or PodTemplate", plugin.MaxValues)
		return nil
	}
	var plugins []Plugin
	for item := range v.items() {
		switch {
		case item.Kind == yaml.MappingNode:
			for source, config := range item.fields() {
				plugins = append(plugins, r.plugin(source, r.plain(config), config))
			}
		case item.Tag == "!!str":
			plugins = append(plugins, r.plugin(item.Value, nil, item))
		default:
			r.fail(item, "expected a plugin's name, alone or with its settings below it")
		}
	}
	return plugins
}

// plugin leaves the canonical form to go-pipeline, since signatures depend on it.
func (r *reader) plugin(source string, config any, v value) Plugin {
	canonical := &gopipeline.Plugin{Source: source, Config: config}
	encoded, err := json.Marshal(canonical)
	if err != nil {
		r.fail(v, "%v", err)
	}
	return Plugin{Source: canonical.FullSource(), Place: v.place(), source: v, encoded: encoded}
}

// encodePlugins returns BUILDKITE_PLUGINS, which is empty for none.
func encodePlugins(plugins []Plugin) string {
	if len(plugins) == 0 {
		return ""
	}
	items := make([]string, len(plugins))
	for i, p := range plugins {
		items[i] = string(p.encoded)
	}
	return "[" + strings.Join(items, ",") + "]"
}
