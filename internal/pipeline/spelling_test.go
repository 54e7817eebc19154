package pipeline

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestOtherSpellingsOfAStep(t *testing.T) {
	for other, usual := range map[string]string{
		"block: {label: Go, key: k, fields: [{text: a, key: a}]}": "block: Go, key: k, fields: [{text: a, key: a}]",
		"input: {label: Go, prompt: Sure}, key: k":                "input: Go, prompt: Sure, key: k",
		"wait: {continue_on_failure: true}":                       "wait: ~, continue_on_failure: true",
		"waiter: {}":                                              "wait: ~",
		"trigger: {trigger: deploy, async: true}":                 "trigger: deploy, async: true",
		"command: {command: a, parallelism: 2, matrix: [a, b]}":   "command: a, parallelism: 2, matrix: [a, b]",
		"script: {commands: [a], plugins: [b]}":                   "command: a, plugins: [b]",
		"commands: a, command: b":                                 "command: a",
		"command: a, key: k, id: k, identifier: other":            "command: a, key: k",
		"command: a, label: L, name: N":                           "command: a, label: L",
		"command: a, timeout: 5":                                  "command: a, timeout_in_minutes: 5",
		"command: a, timeout_in_minutes: 5, timeout: 9":           "command: a, timeout_in_minutes: 5",
		"command: a, artifacts: [b, c]":                           "command: a, artifact_paths: [b, c]",
		"agent_query_rules: [queue=q]":                            "agents: {queue: q}",
		"plugin: b#v1":                                            "plugins: [b#v1]",
		"plugin: {image: {name: c}}":                              "plugins: [{image: {name: c}}]",
		"group: G, label: L, steps: [wait]":                       "group: G, steps: [wait]",
		"group: ~, name: G, steps: [wait]":                        "group: G, steps: [wait]",
		"command: a, parallelism: ~":                              "command: a",
	} {
		want, got := parseOne(t, "- {"+usual+"}", nil).Steps, parseOne(t, "- {"+other+"}", nil).Steps
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Step{}, Filter{}, Plugin{}), cmpopts.IgnoreTypes(Place{})); diff != "" {
			t.Errorf("%s differs from %s:\n%s", other, usual, diff)
		}
	}
}

func TestEachDocumentHasItsOwnDefaults(t *testing.T) {
	documents, err := Parse([]byte(`
env: {A: first}
---
agents: {queue: q}
env: {B: &use $A$C, C: c}
steps: [command: *use]
---
env: {A: second}
steps: [command: *use]
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range documents {
		for _, step := range p.Steps {
			got = append(got, fmt.Sprintln(step.Line, step.Command, p.Env, p.Job(&step, 0).Tags))
		}
	}
	if diff := cmp.Diff([]string{"6 firstc map[B:first C:c] [queue=q]\n", "9 secondc map[A:second] []\n"}, got); diff != "" {
		t.Error(diff)
	}
}
