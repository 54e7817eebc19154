package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzLoad only reads a file: loading a config calls nothing.
func FuzzLoad(f *testing.F) {
	examples, _ := filepath.Glob("../../../examples/*/config.yaml")
	for _, path := range examples {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add([]byte("max-in-flight: -1\ntags: a,b=c\npod-spec-patch: {$patch: replace}"))
	path := filepath.Join(f.TempDir(), "config.yaml")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		const token = "a-planted-token"
		cfg, warnings, err := Load(path, Override{Key: "agent-token", Value: token})
		if err != nil {
			warnings = append(warnings, err.Error())
		} else if cfg.AgentToken != token {
			t.Fatalf("the file beat an override, with %q", cfg.AgentToken)
		}
		if said := strings.Join(warnings, "\n"); strings.Contains(said, token) && !strings.Contains(string(data), token) {
			t.Fatalf("the token is shown: %s", said)
		}
	})
}
