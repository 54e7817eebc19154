package redact

import (
	"encoding/base64"
	"encoding/json"
	"strings"
)

// IsPrivate reports whether a variable's literal value must not be shown. The
// agent's options may be: they are paths and names that errors need to mention.
func IsPrivate(name string) bool {
	isOption := strings.HasPrefix(name, "BUILDKITE_") || strings.HasPrefix(name, "SLIPWAY_")
	return !isOption || IsSensitive(name)
}

// Literals returns the private env values in a Kubernetes object of any kind, and its data if it has any.
func Literals(object any) []string {
	var tree map[string]any
	data, _ := json.Marshal(object) // the API server takes it as JSON
	_ = json.Unmarshal(data, &tree)
	values := envIn(tree)
	for _, field := range []string{"data", "stringData", "binaryData"} {
		entries, _ := tree[field].(map[string]any)
		for _, entry := range entries {
			text, _ := entry.(string)
			values = append(values, text)
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
				values = append(values, string(decoded))
			}
		}
	}
	return values
}

func envIn(tree any) (values []string) {
	switch tree := tree.(type) {
	case map[string]any:
		env, _ := tree["env"].([]any)
		for _, entry := range env {
			variable, _ := entry.(map[string]any)
			name, _ := variable["name"].(string)
			// A step's command and plugins have its variables interpolated.
			if value, ok := variable["value"].(string); ok && (IsPrivate(name) || name == "BUILDKITE_COMMAND" || name == "BUILDKITE_PLUGINS") {
				values = append(values, value)
			}
		}
		for _, child := range tree {
			values = append(values, envIn(child)...)
		}
	case []any:
		for _, child := range tree {
			values = append(values, envIn(child)...)
		}
	}
	return values
}
