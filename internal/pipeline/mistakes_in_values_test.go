package pipeline

import (
	"maps"
	"strings"
	"testing"
)

func TestSecretsAsTheAgentUploadsThem(t *testing.T) {
	documents, err := Parse([]byte("- {command: a, secrets: [{key: one, environment_variable: TOKEN}, {key: two}, three]}"), nil)
	want := map[string]string{"TOKEN": "one", "two": "two", "three": "three"}
	if err != nil || !maps.Equal(documents[0].Steps[0].Secrets, want) {
		t.Errorf("got %+v, %v; want the secrets %v", documents, err, want)
	}
}

func TestValuesThatCanNeverApplyAreMistakes(t *testing.T) {
	for attribute, want := range map[string]string{
		"retry: {automatic: {exit_status: foo}}":                 `no job exits with "foo"`,
		"retry: {automatic: {signal_reason: agent_stoped}}":      `the nearest is "agent_stop"`,
		"notify: [{slack: a, if: build.state = 'failed'}]":       "==",
		"notify: [{slack: a, if: step.outcome == 'passed'}]":     "",
		"retry: {automatic: {exit_status: [-1, '*'], limit: 1}}": "",
	} {
		documents, err := Parse([]byte("- command: a\n  "+attribute), nil)
		if err != nil {
			t.Fatal(err)
		}
		got := documents[0].Mistakes
		if (len(got) == 0) != (want == "") || (want != "" && !strings.Contains(got[0].Message, want)) {
			t.Errorf("%s: got %v, want %q", attribute, got, want)
		}
	}
}
