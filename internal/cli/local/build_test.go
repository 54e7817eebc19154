package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/cli/local/gitserver"
	"github.com/slipway-ci/slipway/internal/pipeline"
)

func parsed(t *testing.T, text string) *pipeline.Pipeline {
	t.Helper()
	documents, err := pipeline.Parse([]byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return documents[0]
}

func testBuild(env Env) (*build, *strings.Builder) {
	printed := &strings.Builder{}
	repo := &repository{remote: "https://git.invalid/r", branch: "main"}
	return newBuild("token", repo, Options{Env: env}, newOutput(printed, nil)), printed
}

// TestOrder runs each pipeline in rounds: all that is ready starts, and then
// ends. A command that starts with "bad" fails.
func TestOrder(t *testing.T) {
	for _, tc := range []struct {
		name, steps string
		upload      string // by the step "up"
		replace     bool
		want        string
	}{
		{name: "together", steps: "{command: a}, {command: b}", want: "a b"},
		{name: "wait", steps: "{command: a}, {command: b}, wait, wait, {command: c}", want: "a b | c"},
		{name: "wait after a failure", steps: "{command: bad}, wait, {command: a}", want: "bad"},
		{
			name: "continue on failure",
			steps: "{command: bad}, {wait: ~, continue_on_failure: true}, {command: a}, wait, " +
				"{command: b}, {wait: ~, continue_on_failure: true}, {command: c}",
			want: "bad | a",
		},
		{name: "depends on a later step", steps: "{command: a, depends_on: k}, {command: b, key: k}", want: "b | a"},
		{
			name:  "depends_on passes a wait",
			steps: "{command: q, key: q}, {command: a, depends_on: c}, wait, {command: c, key: c, depends_on: q}", want: "q | c | a",
		},
		{
			name: "a trigger keeps its place", steps: "{command: bad, key: k}, {trigger: t, key: t, depends_on: k}, {command: c, depends_on: t}",
			want: "bad",
		},
		{name: "empty depends_on", steps: "{command: a}, wait, {command: b, depends_on: []}", want: "a b"},
		{
			name: "depends on a failure",
			steps: "{command: bad, key: k}, {command: a, depends_on: k}, {command: b, depends_on: k, allow_dependency_failure: true}," +
				"{command: c, depends_on: [{step: k, allow_failure: true}]}",
			want: "bad | b c",
		},
		{name: "block", steps: "{command: a}, {block: B}, {command: c}", want: "a | B | c"},
		{name: "block after a failure", steps: "{command: bad}, {block: B}, {command: c}", want: "bad"},
		{name: "input", steps: "{command: a}, {input: I, key: i}, {command: b}, {command: c, depends_on: i}", want: "a I b | c"},
		{
			name: "a button", steps: "{command: a, key: k}, {block: B, key: b}, {command: c, depends_on: k}, {command: d, depends_on: b}",
			want: "a | B c | d",
		},
		{name: "false condition", steps: "{command: a, key: k, if: 'false'}, {wait: ~, if: 'false'}, {command: b, depends_on: k}", want: "b"},
		{name: "a group's condition", steps: "{group: g, if: 'false', steps: [{command: a}]}, {trigger: t}, wait, {command: b}", want: "b"},
		{name: "skip", steps: "{command: a, key: k, skip: why}, {command: b, depends_on: k}", want: "b"},
		{
			name:  "group",
			steps: "{group: g, key: g, steps: [{command: a}, wait, {command: b}]}, {command: c}, {command: d, depends_on: g}",
			want:  "a c | b | d",
		},
		{name: "failed group", steps: "{group: g, steps: [{command: bad}]}, wait, {group: h, steps: [{command: a}]}", want: "bad"},
		{
			name:   "upload before a wait",
			steps:  "{command: up}, wait, {command: z}",
			upload: "[{command: a}, wait, {command: b}]",
			want:   "up | a | b | z",
		},
		{
			name:  "depends on an upload",
			steps: "{command: up, key: k}, {command: z, depends_on: k}", upload: "[{command: a, depends_on: k}]",
			want: "up | a | z",
		},
		{name: "key from an upload", steps: "{command: up}, {command: z, depends_on: k}", upload: "[{command: a, key: k}]", want: "up | a | z"},
		{name: "replace", steps: "{command: up}, wait, {command: z, key: k}", upload: "[{command: a, key: k}]", replace: true, want: "up | a"},
		{
			name:   "key taken",
			steps:  "{command: up, key: k}",
			upload: "[{command: a, key: k}]",
			want:   `up | steps[0]: the build already has a step with the key "k"; give each step its own`,
		},
		{name: "unknown key", steps: "{command: a, depends_on: k}", want: `step "a" depends on "k", but no step has that key`},
		{
			name: "circle", steps: "{command: a, depends_on: k}, wait, {command: b, key: k}",
			want: `step "a" can never start: its depends_on leads into a circle of steps that wait for each other`,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			g := newGraph(pipeline.Build{})
			err := g.add(parsed(t, "["+tc.steps+"]"), nil, false)
			var rounds []string
			for started := g.advance(); len(started) > 0; started = g.advance() {
				var commands []string
				for _, n := range started {
					commands = append(commands, n.Command+n.Label)
					if n.Command == "up" {
						err = g.add(parsed(t, tc.upload), n, tc.replace)
					}
					n.jobEnded(map[bool]outcome{true: hardFailed, false: allPassed}[n.Command == "bad"])
				}
				rounds = append(rounds, strings.Join(commands, " "))
			}
			for _, err := range []error{err, g.stuck()} {
				if err != nil {
					rounds = append(rounds, err.Error())
				}
			}
			if got := strings.Join(rounds, " | "); got != tc.want {
				t.Errorf("ran %s, want %s", got, tc.want)
			}
		})
	}
}

func TestJobsAreScheduledHereWhateverAgentsTheyName(t *testing.T) {
	b, _ := testBuild(Env{"B": "flag", "C": "flag"})
	err := b.add("p.yml", parsed(t, `
env: {A: file, B: file}
agents: {os: windows}
steps:
  - {command: low, agents: {queue: gpu, resource_class: large}, env: {C: step}}
  - {command: high, priority: 1}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	started, _, _ := b.schedule("")
	uploaded := []byte(`{"steps":[{"command":"uploaded","agents":["queue=other"]}]}`)
	if err := b.upload(standin.Upload{JobUUID: started[0].uuid, Pipeline: uploaded}); err != nil {
		t.Fatal(err)
	}
	b.schedule("")

	var got []string
	for _, j := range b.buildkite.Jobs() {
		got = append(got, fmt.Sprint(j.Spec.Command, j.Spec.Tags, []string{j.Spec.Env["A"], j.Spec.Env["B"], j.Spec.Env["C"]}))
	}
	if diff := cmp.Diff([]string{
		"high[queue=local] [file flag flag]",
		"low[queue=local resource_class=large] [file flag step]",
		"uploaded[queue=local] [file flag flag]",
	}, got); diff != "" {
		t.Error(diff)
	}
}

// planOf is what `slipway local --plan` prints.
func planOf(t *testing.T, opts Options, text string) string {
	t.Helper()
	opts.Plan, opts.Pipeline = true, filepath.Join(t.TempDir(), "p.yml")
	if opts.Repo == "" {
		opts.Repo = "https://git.invalid/r"
	}
	if err := os.WriteFile(opts.Pipeline, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	if err := Run(t.Context(), opts, &printed); err != nil {
		fmt.Fprintln(&printed, "error:", err)
	}
	return strings.ReplaceAll(printed.String(), opts.Pipeline, "p.yml")
}

func TestPlan(t *testing.T) {
	const chain = `
- {key: build, command: make}
- {key: lint, command: lint}
- {group: G, depends_on: build, steps: [{key: a, command: a}, wait, {key: b, command: b}, {key: c, command: c}]}`
	const filtered = `
- {label: tag, command: a, if: build.tag =~ /^v1/}
- {label: pr, command: a, if: build.pull_request.base_branch == "main"}
- {label: release, command: a, branches: "release/* !release/old"}`
	for name, tc := range map[string]struct {
		opts       Options
		text, want string
	}{
		"one step": {Options{Step: "b"}, chain, "==> Stage 1\n[b] b\n"},
		"with what it needs": {
			Options{Step: "b", WithDependencies: true}, chain, "==> Stage 1\n[build] make\n==> Stage 2\n[a] a\n==> Stage 3\n[b] b\n",
		},
		"no such step": {
			Options{Step: "biuld"}, chain, "error: --step: no step has the key or label \"biuld\"; the nearest is \"build\"\n",
		},
		"a tag": {
			Options{Tag: "v1.2"}, filtered,
			"==> Stage 1\n[tag] a\n==> Left out\n[pr] skipped, since its if is false\n[release] skipped, since its branches leave out v1.2\n",
		},
		"a pull request": {
			Options{PullRequest: 3, AsBranch: "release/2"}, filtered,
			"==> Stage 1\n[pr] a\n[release] a\n==> Left out\n[tag] skipped, since its if is false\n",
		},
		"a trigger": {Options{}, "- {trigger: deploy, label: T}", "==> Left out\n[T] skipped, since a local run triggers no build of deploy\n"},
		"a matrix":  {Options{}, "- {label: m, command: 'echo {{matrix}}', matrix: [x, y]}", "==> Stage 1\n[m (x)] echo x\n[m (y)] echo y\n"},
		"what is ignored or lacking": {
			Options{}, "- {command: a, notify: [], secrets: [KEY]}\n- {command: b, notify: []}",
			"==> Note: p.yml:1: steps[0].notify: slipway local ignores notify\n" +
				"==> Note: these secrets are not given, so the steps that list them will fail:\n==>   --secret KEY=VALUE\n==> Stage 1\n[a] a\n[b] b\n",
		},
	} {
		if got := planOf(t, tc.opts, tc.text); got != tc.want {
			t.Errorf("%s: got\n%swant\n%s", name, got, tc.want)
		}
	}
}

func TestUnsetVariablesAreListedAtOnce(t *testing.T) {
	got := planOf(t, Options{}, "- command: ${A?} ${B?}\n- command: echo $C")
	for _, want := range []string{"--env A=VALUE  (p.yml:1)", "--env B=VALUE  (p.yml:1)", "--env C=VALUE  (p.yml:2)", "error: "} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestIfChangedSeesUncommittedChangesOnlyIfAsked(t *testing.T) {
	dir := t.TempDir()
	if _, err := gitserver.Create(t.Context(), dir, map[string]string{"api/main.go": "a", ".gitignore": "out"}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"notes é.md", "out"} {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const text = "[{command: go, if_changed: '**.go'}, {command: md, if_changed: {include: ['*.md', out]}}, {command: out, if_changed: out}]"
	before, _ := gitserver.Git(t.Context(), dir, "count-objects")
	if got := planOf(t, Options{Repo: dir}, text); !strings.Contains(got, "Stage 1\n[go] go\n==> Left out") {
		t.Errorf("of the commit:\n%s", got)
	}
	if got := planOf(t, Options{Repo: dir, Uncommitted: true}, text); !strings.HasPrefix(got, "==> Stage 1\n[md] md\n==> Left out") {
		t.Errorf("of the changes:\n%s", got)
	}
	after, _ := gitserver.Git(t.Context(), dir, "count-objects")
	if staged, _ := gitserver.Git(t.Context(), dir, "diff", "--cached", "--name-only"); staged != "" || after != before {
		t.Errorf("the repository has changed: %q is staged, and %s became %s", staged, before, after)
	}
}

func TestConcurrencyGroupsRunInOrder(t *testing.T) {
	const gate = "concurrency: 1, concurrency_group: g"
	for steps, want := range map[string]string{
		"{command: a, parallelism: 3, concurrency: 2, concurrency_group: g}, {command: b}":                                       "a a b | a",
		"{command: x, key: x}, {command: a, depends_on: x, " + gate + "}, {command: b, " + gate + "}":                            "x | a | b",
		"{command: x, key: x}, {command: a, depends_on: x, " + gate + "}, {command: b, concurrency_method: eager, " + gate + "}": "x b | a",
		"{command: a, depends_on: b, " + gate + "}, {command: b, key: b, " + gate + "}":                                          "b | a",
	} {
		b, _ := testBuild(nil)
		if err := b.add("p.yml", parsed(t, "["+steps+"]"), nil); err != nil {
			t.Fatal(err)
		}
		var rounds []string
		for started, _, _ := b.schedule(""); len(started) > 0; started, _, _ = b.schedule("") {
			var commands []string
			for _, j := range started {
				commands = append(commands, j.step.Command)
				b.end(j, allPassed, "passed")
			}
			rounds = append(rounds, strings.Join(commands, " "))
		}
		if got := strings.Join(rounds, " | "); got != want {
			t.Errorf("%s: ran %s, want %s", steps, got, want)
		}
	}
}

func TestSummaryFitsOnAScreen(t *testing.T) {
	lines := slices.Repeat([]line{{kind: "passed"}, {kind: "skipped"}}, 100)
	shown, rest := fitLines(append(lines, line{name: "bad", kind: "failed"}))
	if len(shown) != 1 || shown[0].name != "bad" || rest != "100 skipped, 100 passed" {
		t.Errorf("got %v, and %q", shown, rest)
	}
	if shown, rest := fitLines(slices.Repeat([]line{{kind: "failed"}}, 50)); len(shown) != 17 || rest != "33 failed" {
		t.Errorf("got %d lines, and %q", len(shown), rest)
	}
}

func TestAnswers(t *testing.T) {
	options := []pipeline.Option{{Value: "eu"}, {Value: "us"}}
	for _, tc := range []struct {
		field       pipeline.Field
		reply, want string // "?" means that it asks again
	}{
		{pipeline.Field{}, "", "?"},
		{pipeline.Field{IsOptional: true}, "", ""},
		{pipeline.Field{Default: []string{"a"}}, "", "a"},
		{pipeline.Field{Format: "[0-9]+"}, "1x", "?"},
		{pipeline.Field{Options: options}, "2", "us"},
		{pipeline.Field{Options: options}, "3", "?"},
		{pipeline.Field{Options: []pipeline.Option{{Value: "2"}, {Value: "4"}}}, "2", "?"},
		{pipeline.Field{Options: []pipeline.Option{{Value: "2"}, {Value: "4"}}}, "#2", "4"},
		{pipeline.Field{Options: options, IsMultiple: true}, "us, 1", "us\neu"},
	} {
		got, fix := answerTo(tc.field, tc.reply)
		if fix != "" {
			got = "?"
		}
		if got != tc.want {
			t.Errorf("%+v, given %q: got %q, want %q", tc.field, tc.reply, got, tc.want)
		}
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	b, _ := testBuild(nil)
	if err := b.add("p.yml", parsed(t, "- command: a"), nil); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("the controller broke"))
	if err := b.run(ctx, "", nil); err == nil || err.Error() != "the controller broke" {
		t.Errorf("error = %v, want the context's cause", err)
	}
}

func TestPagePrintsEachThingOnceAndLinesWhole(t *testing.T) {
	var printed strings.Builder
	p := page{out: newOutput(&printed, nil), name: "j"}
	job := standin.Job{State: standin.Running, Log: "one\ntw", Notifications: []standin.Notification{{Detail: "pulling"}}}
	p.update(job)
	p.update(job)
	job.State, job.Log, job.FinishDetail = standin.Finished, job.Log+"o", "why\nand how"
	p.update(job)
	want := []string{"[j] slipway: pulling\n", "[j] one\n", "[j] two\n", "[j] slipway: why\n", "[j] and how\n"}
	if diff := cmp.Diff(want, slices.Collect(strings.Lines(printed.String()))); diff != "" {
		t.Error(diff)
	}
}

func TestALaterDocumentGoesAboveAnEarlierOne(t *testing.T) {
	documents, err := pipeline.Parse([]byte("env: {A: a}\nsteps: [wait, command: first]\n---\n- command: second"), nil)
	if err != nil {
		t.Fatal(err)
	}
	b, _ := testBuild(nil)
	if err := b.addAll("p.yml", documents, nil); err != nil {
		t.Fatal(err)
	}
	started, _, _ := b.schedule("")
	if len(started) != 1 || started[0].name != "second" || started[0].step.pipeline.Env["A"] != "a" {
		t.Errorf("started %+v, want only the second document's step, with the first one's env", started)
	}
}
