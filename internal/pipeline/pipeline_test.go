package pipeline

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func firstJobs(t *testing.T, text string, env map[string]string) []Job {
	t.Helper()
	p := parseOne(t, text, env)
	return p.Jobs(&p.Steps[0])
}

func parseOne(t *testing.T, text string, env map[string]string) *Pipeline {
	t.Helper()
	documents, err := Parse([]byte(text), env)
	if err != nil || len(documents) != 1 {
		t.Fatalf("%d documents, error %v", len(documents), err)
	}
	return documents[0]
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const clean = "steps:\n  - command: |\n      a\n      b\n    priority: 2\n    env: {N: 1}\n    agents: {queue: q}\n"
	want := []Job{{Priority: 2, Tags: []string{"queue=q"}, Env: map[string]string{
		"N": "1", "BUILDKITE_COMMAND": "a\nb\n", "BUILDKITE_TIMEOUT": "false",
	}}}
	for name, text := range map[string]string{
		"clean":     clean,
		"CRLF":      strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":       "\ufeff" + clean,
		"markers":   "# comment\n---\n" + clean + "---\n",
		"bare list": strings.TrimPrefix(clean, "steps:\n"),
		"JSON":      "{\n\t\"steps\": [{\"commands\": [\"a\", \"b\\n\"], \"priority\": \"2\", \"env\": {\"N\": 1}, \"agents\": [\"queue=q\"]}]}",
		"anchors": "a: &a {priority: 2, command: no}\nb: &b {priority: 9, env: {N: 1}}\nsteps:\n  - command: \"a\\nb\\n\"\n    <<: [" +
			"*a, *b]\n    agents: {queue: q}\n",
		"defaults": "priority: 2\nenv: {N: 1}\nagents: {queue: q}\nsteps: [{command: \"a\\nb\\n\"}]",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, firstJobs(t, text, nil)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestJobsOfAFullStep(t *testing.T) {
	got := firstJobs(t, `
env: {A: pipeline, B: pipeline}
agents: {queue: q, os: linux}
image: other
priority: 5
checkout: {skip: true}
steps:
  - label: shard %N of %t
    key: k
    command: make
    env: {B: step, BUILDKITE_COMMAND: forged}
    agents: {queue: mine}
    image: busybox
    priority: 0
    parallelism: 2
    timeout_in_minutes: 3
    plugins:
      - kubernetes: {metadata: {labels: {day: 2024-01-02, 7: true}}}
      - org/name#v1
      - ./here: {}
`, nil)
	var want []Job
	for i := range 2 {
		label := fmt.Sprintf("shard %d of 2", i+1)
		want = append(want, Job{Label: label, ParallelIndex: i, Tags: []string{"os=linux", "queue=mine"}, Env: map[string]string{
			"A": "pipeline", "B": "step",
			"BUILDKITE_COMMAND": "make", "BUILDKITE_IMAGE": "busybox", "BUILDKITE_LABEL": label, "BUILDKITE_STEP_KEY": "k",
			"BUILDKITE_PARALLEL_JOB": fmt.Sprint(i), "BUILDKITE_PARALLEL_JOB_COUNT": "2",
			"BUILDKITE_TIMEOUT": "3", "BUILDKITE_SKIP_CHECKOUT": "true",
			"BUILDKITE_PLUGINS": `[{"github.com/buildkite-plugins/kubernetes-buildkite-plugin":{"metadata":{"labels":{"7":true,` +
				`"day":"2024-01-02"}}}},` +
				`{"github.com/org/name-buildkite-plugin#v1":null},{"./here":null}]`,
		}})
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestInterpolation(t *testing.T) {
	const text = `
env:
  FIRST: $GIVEN-1
  SECOND: ${FIRST}-2
shared: &command echo $SECOND $$SHELL \$SHELL ${NONE:-default} [$NONE]
steps:
  - command: *command
  - command: *command
`
	p := parseOne(t, text, map[string]string{"GIVEN": "g"})
	for _, step := range p.Steps {
		if want := "echo g-1-2 $SHELL $SHELL default []"; step.Command != want {
			t.Errorf("%s: command = %q, want %q", step.Path, step.Command, want)
		}
	}
	if diff := cmp.Diff([]Attribute{{"NONE", Place{"steps[0].command", 5}}}, p.Unset); diff != "" {
		t.Errorf("unset variables: %s", diff)
	}

	uploaded, err := ParseUploaded([]byte(`{"steps": [{"command": "echo $SHELL $$"}]}`))
	if err != nil || uploaded[0].Steps[0].Command != "echo $SHELL $$" {
		t.Errorf("an upload was interpolated again: %+v, %v", uploaded, err)
	}
}

func TestStepsKeepTheirShapeAndPlace(t *testing.T) {
	p := parseOne(t, `steps:
  - wait
  - wait: ~
    continue_on_failure: true
  - input: Go?
  - group: G
    depends_on: [a, {step: b, allow_failure: true}]
    steps:
      - command: x
        depends_on: ~
        soft_fail: [{exit_status: 2}]
        retry:
          automatic: true
        signature: {value: v}
`, nil)
	want := []Step{
		{Kind: Wait, Place: Place{"steps[0]", 2}},
		{Kind: Wait, Place: Place{"steps[1]", 3}, ContinueOnFailure: true},
		{Kind: Block, Place: Place{"steps[2]", 5}, Label: "Go?", IsInput: true},
		{Kind: Group, Place: Place{"steps[3]", 6}, Label: "G", DependsOn: []Dependency{{"a", false}, {"b", true}}, Steps: []Step{{
			Kind: Command, Place: Place{"steps[3].steps[0]", 9}, Command: "x", Independent: true,
			SoftFail: SoftFail{Statuses: []int{2}},
			Retry:    []RetryRule{{Limit: 2}},
			Signed: []byte(
				`{"command":"x","depends_on":null,"retry":{"automatic":true},"signature":{"value":"v"},"soft_fail":[{"exit_status":2}]}`,
			),
		}}},
	}
	if diff := cmp.Diff(want, p.Steps, cmpopts.IgnoreUnexported(Step{}), cmp.AllowUnexported(Filter{}, RetryRule{})); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsNameLineAndField(t *testing.T) {
	var anchorBomb, variableBomb strings.Builder
	anchorBomb.WriteString("a0: &a0 [x]\n")
	variableBomb.WriteString("steps: []\nenv:\n  A0: xxxxxxxx\n")
	for i := range 50 {
		fmt.Fprintf(&anchorBomb, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		fmt.Fprintf(&variableBomb, "  A%d: $A%d$A%[2]d\n", i+1, i)
	}
	for _, tc := range []struct{ name, text, want string }{
		{"empty", "", "p.yml: steps: missing"},
		{"not YAML", "steps: [", "p.yml: line 1"},
		{"a scalar", "hello", "p.yml:1: expected a list of steps"},
		{"no dash", "steps:\n  command: x", "p.yml:1: steps: expected a list"},
		{"no kind", "steps:\n  - {label: x, comand: y}", "p.yml:2: steps[0]: this is no kind of step"},
		{"non-breaking space", "- command:\u00a0x", "non-breaking space after a colon"},
		{"unknown type", "- type: other", "steps[0]: this is no kind of step"},
		{
			"all at once",
			"- command: x\n  priority: high\n  parallelism: 0",
			`found "high"; p.yml:3: steps[0].parallelism: expected a number from 1`,
		},
		{"colon in a command", "- commands:\n    - echo a: b", "p.yml:2: steps[0].commands[0]: expected a command"},
		{"nested env", "- command: x\n  env: {A: [1]}", "p.yml:2: steps[0].env.A: expected a single value"},
		{"bad agents", "- command: x\n  agents: [linux]", "steps[0].agents[0]: expected key=value"},
		{"bad plugin", "- plugins: [[a]]", "steps[0].plugins[0]: expected a plugin's name"},
		{"not JSON", "- plugins: [{a: {b: .nan}}]", "steps[0].plugins[0].a: cannot be sent as JSON"},
		{"same key", "- {command: x, key: k}\n- {command: y, key: k}", `p.yml:2: steps[1].key: "k" is already steps[0].key`},
		{"required variable", "- command: echo ${A?}", "p.yml:1: steps[0].command: interpolating: $A: not set"},
		{"anchor in itself", "steps: &a [*a]", "does an anchor contain itself?"},
		{"anchor bomb", anchorBomb.String(), "too large"},
		{"variable bomb", variableBomb.String(), "too large"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Parse([]byte(tc.text), nil)
			if err == nil {
				t.Fatal("no error")
			}
			if got := InFile("p.yml", err).Error(); !strings.Contains(got, tc.want) {
				t.Errorf("error = %.300q, want %q in it", got, tc.want)
			}
		})
	}
}
