package config

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// chartOnly are values of the chart that mark a values file with no config.
var chartOnly = []string{
	"agentToken", "agentStackSecret", "graphqlToken", "nameOverride", "fullnameOverride", "replicas", "controllerEnv", "monitoring",
}

// withinValues returns the config of a Helm values file. Any other file is a config already.
func withinValues(root *yaml.Node) (*yaml.Node, decode.Problems) {
	top := decode.Values(root)
	var misplaced decode.Problems
	for _, key := range keys() {
		// The chart has an image of its own, and Helm has a mapping called tags.
		if value := top[key.Key]; value != nil && key.Key != "image" && (key.Key != "tags" || value.Kind != yaml.MappingNode) {
			misplaced = append(misplaced, decode.Problem{
				Path: key.Key, Line: value.Line, Message: "in Helm values this key goes under config; write config." + key.Key,
			})
		}
	}
	switch {
	case top["config"] != nil:
		return top["config"], misplaced
	case len(misplaced) == 0 && slices.ContainsFunc(chartOnly, func(name string) bool { return top[name] != nil }):
		return decode.Mapping(), nil
	}
	return root, nil
}
