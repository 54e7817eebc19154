package pipeline

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestConcurrencySyntaxes(t *testing.T) {
	for attributes, expected := range map[string]Concurrency{
		"concurrency: {limit: 1, group: deploy}":                                          {Group: "deploy", Limit: 1},
		"concurrency: {limit: 2, group: g, method: eager, cancel_in_progress: true}":      {Group: "g", Limit: 2, IsEager: true},
		"concurrency: 2, concurrency_group: g, concurrency_method: eager":                 {Group: "g", Limit: 2, IsEager: true},
		"concurrency: {limit: 2}, concurrency_group: g, concurrency_method: eager":        {Group: "g", Limit: 2, IsEager: true},
		"concurrency: {limit: 2, group: inner}, concurrency_group: outer":                 {Group: "inner", Limit: 2},
		"concurrency: {limit: 2, group: g, method: null}, concurrency_method: eager":      {Group: "g", Limit: 2},
		"concurrency_group: outer, concurrency: {limit: null, group: null, method: null}": {},
		"concurrency: {group: g}": {Group: "g"},
		"concurrency: null":       {},
	} {
		p, step := onlyStep(t, "command: a, "+attributes)
		if problems := slices.Concat(p.Notes, step.UnknownAttributes()); step.Concurrency != expected || len(problems) > 0 {
			t.Errorf("%s: got %+v and %v, expected %+v", attributes, step.Concurrency, problems, expected)
		}
	}
}

func TestCheckoutVariables(t *testing.T) {
	env := firstJobs(t, `
checkout: {skip: true, submodules: false, depth: 9, flags: {clone: --quiet, clean: -ffxd}, commit_verification: strict}
steps:
  - command: a
    checkout: {skip: false, lfs: "true", depth: 50, flags: {clone: --filter=blob:none}, sparse: {paths: [.buildkite/, src/]}}
    env: {BUILDKITE_GIT_SUBMODULES: true, BUILDKITE_GIT_CLEAN_FLAGS: -f}`, nil)[0].Env
	expected := map[string]string{
		"BUILDKITE_COMMAND":                   "a",
		"BUILDKITE_GIT_CLEAN_FLAGS":           "-f",
		"BUILDKITE_GIT_CLONE_FLAGS":           "--filter=blob:none --depth=50",
		"BUILDKITE_GIT_COMMIT_VERIFICATION":   "strict",
		"BUILDKITE_GIT_FETCH_FLAGS":           "-v --prune --depth=50",
		"BUILDKITE_GIT_LFS_ENABLED":           "true",
		"BUILDKITE_GIT_SPARSE_CHECKOUT_PATHS": ".buildkite/,src/",
		"BUILDKITE_GIT_SUBMODULES":            "false",
		"BUILDKITE_SKIP_CHECKOUT":             "false",
		"BUILDKITE_TIMEOUT":                   "false",
	}
	if diff := cmp.Diff(expected, env); diff != "" {
		t.Error(diff)
	}
}

func TestAliasesAreLocatedAsWritten(t *testing.T) {
	p := parseOne(t, "- command: a\n  timeout: 5", nil)
	if got, expected := p.Locate(&p.Steps[0], "timeout_in_minutes"), (Place{"steps[0].timeout", 2}); got != expected {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestValuesThatBuildkiteRejects(t *testing.T) {
	for step, expected := range map[string]string{
		"command: a, concurrency: 1":                                          "concurrency: a positive limit requires a group",
		"command: a, concurrency: {limit: 1, group: ~}, concurrency_group: g": "concurrency: a positive limit requires a group",
		"command: a, concurrency: {limit: 1, group: g, method: fifo}":         "concurrency.method: expected ordered or eager",
		"command: a, concurrency: {limt: 1}":                                  `the nearest valid one is "limit"`,
		"command: a, concurrency: {limit: many, group: g}":                    "concurrency.limit: expected a whole number",
		"command: a, concurrency: {group: g, cancel_in_progress: true}":       "requires a positive limit",
		"command: a, checkout: {depth: 0}":                                    "checkout.depth: expected a number from 1",
		"command: a, checkout: {commit_verification: on}":                     "expected strict or warn or off",
		"command: a, checkout: {flags: {clon: -v}}":                           `the nearest valid one is "clone"`,
		"command: a, checkout: {sparse: [src]}":                               "the valid keys are paths",
		"command: a, key: 4735ba57-80d0-46e2-8fa0-b28223a86586":               "in the format of a UUID",
		"command: a, id: unit tests":                                          `id: "unit tests" is not a valid key`,
		"command: a, key: 'a-{{matrix}}', matrix: [b]":                        "remove {{matrix}}",
		"command: a, key: " + strings.Repeat("k", 101):                        "limit of 100 characters",
		"command: a, skip: " + strings.Repeat("s", 71):                        "limit of 70 characters",
		"command: a, cancel_on_build_failing: sometimes":                      "cancel_on_build_failing: expected",
		"command: a, if: build.state == 'passed'":                             "the pipeline's top-level notify",
		"command: a, notify: [{slack: a, if: step.outcom == 'passed'}]":       "the nearest is step.outcome",
		"block: a, blocked_state: waiting":                                    "expected passed or failed or running",
		"block: a, fields: [{text: a, key: a b}]":                             "is not a valid field key",
		"block: a, fields: [{select: a, key: a}]":                             "requires options",
		"trigger: a, build: {metadata: {}}":                                   `the nearest valid one is "meta_data"`,
		"group: a, steps: []":                                                 "at least one step",
		"group: a, steps: [{group: b, steps: [{command: c}]}]":                "steps[0].steps[0]: Buildkite rejects a group inside a group",
	} {
		documents, _ := Parse([]byte("- {"+step+"}"), nil)
		got := slices.Concat(documents[0].Problems, documents[0].Mistakes)
		if len(got) != 1 || !strings.Contains(got.Error(), expected) {
			t.Errorf("%s: got %v, expected only %q", step, got, expected)
		}
	}
}
