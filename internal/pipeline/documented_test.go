package pipeline

import (
	"slices"
	"strings"
	"testing"
)

// The examples and the expected values in this file are those of Buildkite's documentation.

func onlyStep(t *testing.T, text string) (*Pipeline, *Step) {
	t.Helper()
	documents, err := Parse([]byte("- {"+text+"}"), nil)
	if err != nil || len(documents[0].Mistakes) > 0 {
		t.Fatal(err, documents[0].Mistakes)
	}
	return documents[0], &documents[0].Steps[0]
}

func TestDocumentedMatrices(t *testing.T) {
	const cube = `command: "{{matrix.os}}/{{matrix.arch}}/{{matrix.test}}", ` +
		`matrix: {setup: {arch: [amd64, arm64], os: [windows, linux], test: [A, B]}`
	const six = "windows/amd64/A windows/amd64/B linux/amd64/A linux/amd64/B windows/arm64/A "
	for text, want := range map[string]string{
		`command: "GOOS={{matrix}}", matrix: [darwin, Linux, Windows]`: "GOOS=darwin GOOS=Linux GOOS=Windows",
		cube + "}": six + "windows/arm64/B linux/arm64/A linux/arm64/B",
		cube + ", adjustments: [{with: {os: windows, arch: arm64, test: B}, soft_fail: true}, " +
			"{with: {os: linux, arch: arm64, test: B}, skip: true}]}": six + "windows/arm64/B(soft) linux/arm64/A",
		cube + ", adjustments: [{with: {arch: arm64}, skip: true}]}":         "windows/amd64/A windows/amd64/B linux/amd64/A linux/amd64/B",
		cube + ", adjustments: [{with: {os: Plan9, arch: arm64, test: B}}]}": six + "windows/arm64/B linux/arm64/A linux/arm64/B Plan9/arm64/B",
	} {
		p, step := onlyStep(t, text)
		var got []string
		for _, job := range p.Jobs(step) {
			got = append(got, job.Env["BUILDKITE_COMMAND"]+map[bool]string{true: "(soft)"}[job.SoftFail.Covers(1)])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestDocumentedBranchPatterns(t *testing.T) {
	for patterns, branches := range map[string][2]string{ // that it takes, and that it does not
		"main":                        {"main", "main2 x/main"},
		"!production":                 {"main", "production"},
		"main features/*":             {"main features/a/b", "feature/a"},
		"*-test":                      {"rails-update-test", "test"},
		"stages/* !stages/production": {"stages/demo", "stages/production main"},
		"v*.0":                        {"v1.0", "v1.1"},
		"v* !v1.*":                    {"v2.3", "v1.1"},
	} {
		_, step := onlyStep(t, "command: a, branches: '"+patterns+"'")
		for i, list := range branches {
			for branch := range strings.FieldsSeq(list) {
				if why := step.WhyNot(&Build{Env: map[string]string{"BUILDKITE_BRANCH": branch}}); (why == "") != (i == 0) {
					t.Errorf("%s, on %s: got %q", patterns, branch, why)
				}
			}
		}
	}
}

func TestDocumentedIfChanged(t *testing.T) {
	for patterns, files := range map[string][2]string{ // that have it run, and that do not
		`"{**.go,go.mod,fixtures/**}"`:                                             {"main.go a/b/c.go go.mod fixtures/a/b", "a.md a/go.mod"},
		"{include: [api/**, internal/**], exclude: [api/docs/**, internal/**.py]}": {"api/a internal/a/b.go", "api/docs/a internal/a/b.py web/a"},
	} {
		_, step := onlyStep(t, "command: a, if_changed: "+patterns)
		for i, list := range files {
			for file := range strings.FieldsSeq(list) {
				if why := step.WhyNot(&Build{Changed: func() ([]string, bool) { return []string{file}, true }}); (why == "") != (i == 0) {
					t.Errorf("%s, with %s: got %q", patterns, file, why)
				}
			}
		}
	}
}

func TestDocumentedRetries(t *testing.T) {
	const two = `[{exit_status: -1, signal_reason: agent_refused, limit: 3}, {exit_status: "*", limit: 4}]`
	for _, tc := range []struct {
		automatic      string
		status         int
		signal, reason string
		want           int // the limit, or -1 if no rule matches
	}{
		{"true", 1, "", "", 2},
		{"false", 1, "", "", -1},
		{two, -1, "", "agent_refused", 3},
		{two, 255, "", "agent_refused", 4},
		{two, -1, "", "", -1},
		{"{exit_status: [1, 5]}", 5, "", "", 2},
		{"{signal: kill}", -1, "SIGKILL", "", 2},
		{"{signal: none}", 1, "SIGKILL", "", -1},
		{"{signal_reason: stack_error, limit: 0}", -1, "", "stack_error", 0},
	} {
		_, step := onlyStep(t, "command: a, retry: {automatic: "+tc.automatic+"}")
		got := -1
		if i := slices.IndexFunc(step.Retry, func(r RetryRule) bool { return r.Matches(tc.status, tc.signal, tc.reason) }); i >= 0 {
			got = step.Retry[i].Limit
		}
		if got != tc.want {
			t.Errorf("%+v: got %d", tc, got)
		}
	}
}
