package pipeline

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// numbered repeats a format, which has %d in it.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestAPipelinePastALimitIsRefusedCheaply(t *testing.T) {
	thousand := "[" + numbered("%d,", 1000) + "]"
	for name, tc := range map[string]struct{ text, want string }{
		"the largest parallelism": {"- {command: a, parallelism: 9223372036854775807}", "expected a number from 1 to 10000"},
		"a large parallelism":     {"- {command: a, parallelism: 20000000}", "expected a number from 1 to 10000"},
		"parallelism in all":      {"env: {N: 6000}\nsteps: [&a {command: a, parallelism: $N}, *a]", "steps[1]: the pipeline is too large"},
		"aliases of a group": {
			"- &g {group: g, steps: [" + strings.Repeat("{command: a},", 300) + "]}" + strings.Repeat("\n- *g", 300), "10000 jobs",
		},
		"steps in all documents":   {strings.Repeat("---\n["+strings.Repeat("wait,", 4000)+"]\n", 3), "10000 jobs"},
		"a matrix":                 {"- {command: a, matrix: {setup: {a: &a " + thousand + ", b: *a, c: *a}}}", "1000 combinations"},
		"a matrix's dimensions":    {"- {command: a, matrix: {setup: {" + numbered("d%d: [a],", 5000) + "}}}", "20 dimensions"},
		"a matrix's adjustments":   {"- {command: a, matrix: {setup: [a], adjustments: [&a {with: " + thousand + "}, *a]}}", "1000 combinations"},
		"matrices in all":          {"- &a {command: a, matrix: " + thousand + "}" + strings.Repeat("\n- *a", 10), "10000 jobs"},
		"a matrix and parallelism": {"- {command: a, parallelism: 11, matrix: " + thousand + "}", "10000 jobs"},
		"what a matrix fills in": {
			"- {command: '" + strings.Repeat("{{matrix}}", 10_000) + "', matrix: [" + strings.Repeat("a", 10_000) + "]}", "64 MiB of text",
		},
		"env for every job": {"env: {" + numbered("V%d: a,", 5000) + "}\nsteps: [{command: a, parallelism: 5000}]", "2000000 keys and values"},
		"a variable used often": {
			"env: {A: " + strings.Repeat("a", 100_000) + "}\nsteps: [command: " + strings.Repeat("$A", 1000) + "]", "8 MiB of text from variables",
		},
		"a variable in an alias": {
			"env: {A: " + strings.Repeat("a", 100_000) + "}\nsteps: [label: &a $A" + strings.Repeat(", block: *a", 100) + "]", "8 MiB of text",
		},
		"many plugins":     {"- plugins: [&a {a: b}," + strings.Repeat("*a,", 20_000) + "]", "50000 keys and values"},
		"many mistakes":    {"- &a {command: [" + strings.Repeat("[],", 300) + "]}" + strings.Repeat("\n- *a", 300), "more than 1000 mistakes"},
		"many variables":   {"- command: " + strings.Repeat("$A", 1_000_000), "100000 $"},
		"nested variables": {"- command: '" + strings.Repeat("${A-", 90_000) + "'", "nested too deep"},
	} {
		t.Run(name, func(t *testing.T) {
			var err error
			allocated := measureAllocatedBytes(func() { _, err = Parse([]byte(tc.text), nil) })
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("error = %.300v, want %q in it", err, tc.want)
			}
			if allocated > 100e6 {
				t.Errorf("the refusal allocated %d MB", allocated/1e6)
			}
		})
	}
}

func TestAPipelineAtTheLimitIsRead(t *testing.T) {
	p := parseOne(t, "- &a {command: a, env: {"+numbered("V%d: a,", 10)+"}}"+strings.Repeat("\n- *a", maxJobs-1), nil)
	if len(p.Steps) != maxJobs {
		t.Errorf("%d steps, want %d", len(p.Steps), maxJobs)
	}
}

func measureAllocatedBytes(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAliasedFiltersAreProcessedOnce(t *testing.T) {
	patterns := strings.Repeat("build.tag=~/a$$/||", 799) + "build.tag=~/a/"
	for name, attribute := range map[string]string{
		"if":              "if: '" + strings.ReplaceAll(patterns, "$$", "") + "'",
		"if with anchors": "if: '" + patterns + "'",
		"notify":          "notify: [{slack: a, if: '" + patterns + "'}]",
		"if_changed":      "if_changed: [" + numbered("'services/%d/**/*.{go,proto}',", 200) + "]",
	} {
		t.Run(name, func(t *testing.T) {
			build := &Build{
				Env:     map[string]string{"BUILDKITE_TAG": "v1"},
				Changed: func() ([]string, bool) { return []string{"services/1/a.md"}, true },
			}
			allocatedBytes := measureAllocatedBytes(func() {
				p := parseOne(t, "- &a {command: a, "+attribute+"}"+strings.Repeat("\n- *a", 999), nil)
				for step := range All(p) {
					if isSkipped := step.WhyNot(build) != ""; isSkipped != (name != "notify") {
						t.Fatalf("%s: skipped = %t", step.Path, isSkipped)
					}
				}
			})
			if allocatedBytes > 100e6 {
				t.Errorf("1,000 steps allocated %d MB, expected at most 100", allocatedBytes/1e6)
			}
		})
	}
}

func TestEachAliasOfAnUnsetVariableIsIncomplete(t *testing.T) {
	p := parseOne(t, "[{command: &a $UNSET}, {command: *a}]", nil)
	if !p.Incomplete["steps[0].command"] || !p.Incomplete["steps[1].command"] {
		t.Errorf("Incomplete = %v, expected both commands", p.Incomplete)
	}
}

// Left to the library, the first of these takes 2^100 steps.
func TestEscapesAreLeftForTheShell(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("$${A-", 100) + "}": strings.Repeat("${A-", 100) + "}",
		`\${A} $${A:-$A} $$${A} $$$${A}`:   `${A} ${A:-a} $a $${A}`,
		`\\${A} $\${A} ${B:-$${A}}`:        `\\a $${A} ${A}`,
	} {
		if got := parseOne(t, "- command: '"+text+"'", map[string]string{"A": "a"}).Steps[0].Command; got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}
