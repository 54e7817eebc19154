package config

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The JSON file is what the release itself made of the YAML file.
func TestAReleasedConfigIsReadWhole(t *testing.T) {
	cfg, warnings, err := Load("testdata/854bea9.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const retiredKeys = 9
	if n := strings.Count(strings.Join(warnings, "\n"), "has no effect"); n != retiredKeys {
		t.Errorf("%d keys have no effect, want the %d retired ones: %q", n, retiredKeys, warnings)
	}
	then, err := os.ReadFile("testdata/854bea9.json")
	if err != nil {
		t.Fatal(err)
	}
	now, err := json.Marshal(cfg)
	if err != nil {
		t.Fatal(err)
	}
	var want, got any
	if json.Unmarshal(then, &want) != nil || json.Unmarshal(now, &got) != nil {
		t.Fatal("a config is not JSON")
	}
	dropNewKeys(got, want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-then +now):\n%s", diff)
	}
}

func dropNewKeys(now, then any) {
	switch now := now.(type) {
	case map[string]any:
		old, _ := then.(map[string]any)
		for key, value := range now {
			if oldValue, existed := old[key]; existed {
				dropNewKeys(value, oldValue)
			} else {
				delete(now, key)
			}
		}
	case []any:
		old, _ := then.([]any)
		for i := range min(len(now), len(old)) {
			dropNewKeys(now[i], old[i])
		}
	}
}
