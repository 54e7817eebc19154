package integration

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestLocalRunsWhatPipelinesReallyHave(t *testing.T) {
	w := newWorld(t)
	w.must(os.WriteFile(filepath.Join(w.repoDir, "new.txt"), []byte("not-committed\n"), 0o600))
	artifacts := filepath.Join(t.TempDir(), "kept")
	p := w.local(`
steps:
  - label: build {{matrix}}
    key: build
    matrix: {setup: [x, y], adjustments: [{with: y, soft_fail: true}]}
    command: mkdir out; cat new.txt >out/{{matrix}}.txt; echo "on $$BUILDKITE_BRANCH for $$BUILDKITE_PULL_REQUEST"; [ {{matrix}} = x ]
    artifact_paths: out/*.txt
    concurrency: 1
    concurrency_group: one
    if: build.pull_request.id == "12"
    if_changed: new.txt
  - label: flaky
    checkout: {skip: true}
    command: '[ "$$BUILDKITE_RETRY_COUNT" = 1 ] || exit 7'
    retry: {automatic: [{exit_status: 7, limit: 1}]}
  - {label: never, command: exit 1, branches: main}
  - {trigger: deploy}
  - block: Release
    fields: [{text: Name, key: name, default: dolphin}]
  - label: use
    key: use
    checkout: {skip: true}
    secrets: {TOKEN: one}
    commands:
      - buildkite-agent artifact download 'out/*' . --step build; echo "got $$(cat out/x.txt out/y.txt | tr '\n' ' ')"
      - echo "secrets $$TOKEN $$(buildkite-agent secret get two) $$(echo $$TOKEN | wc -c)"
      - echo "name $$(buildkite-agent meta-data get name), outcome $$(buildkite-agent step get outcome --step build)"
      - buildkite-agent step update label " too" --append; echo "label $$(buildkite-agent step get label)"
      - "echo 'steps: [{label: up, command: echo uploaded $$$$one, secrets: [one]}]' | buildkite-agent pipeline upload"
      - echo x >../up.txt; buildkite-agent artifact upload ../up.txt
`, "--uncommitted", "--pull-request", "12", "--as-branch", "feature", "--unblock", "--artifacts", artifacts,
		"--secret", "one=hunter2-first", "--secret", "two=hunter2-second")
	if code := p.wait(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	printed := p.output.String()
	w.contains("the output", printed, "[build x] on feature for 12", "[build y] soft-failed", ", on try 2",
		"[never] skipped, since its branches leave out feature", "triggers no build of deploy", "got not-committed not-committed",
		"secrets [REDACTED] [REDACTED] 14", "name dolphin, outcome soft_failed", "label use too", "[use] slipway: Peak memory",
		"[up] uploaded [REDACTED]", "Artifacts are in "+artifacts, "The build passed")
	w.lacks(printed, "hunter2")
	if strings.Index(printed, "[build y] scheduled") < strings.Index(printed, "[build x] passed") {
		t.Error("two jobs of a concurrency group ran at once")
	}
	kept, _ := filepath.Glob(filepath.Join(artifacts, "build-*", "out", "*.txt"))
	if beside, _ := filepath.Glob(filepath.Join(artifacts, "..", "*")); len(kept) != 2 || len(beside) != 1 {
		t.Errorf("it kept %q, and beside the folder are %q", kept, beside)
	}
	w.localLeftNothing()
}

func TestLocalKeepsAMirrorOfUncommittedChanges(t *testing.T) {
	w := newWorld(t)
	config := w.localFile(w.caches(directories, "git: true"))
	for _, content := range []string{"first-change", "second-change"} {
		w.must(os.WriteFile(filepath.Join(w.repoDir, "hello.txt"), []byte(content+"\n"), 0o600))
		p := w.local("[command: cat hello.txt, block]", "--namespace", w.namespace, "--config", config, "--uncommitted", "--tag", "v1")
		if code := p.wait(); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		w.contains("the output", p.output.String(), content, "Git mirror: ", "The build stopped at")
		w.lacks(p.output.String(), "Warning")
	}
}

func TestLocalAsksAndOpensAShellInATerminal(t *testing.T) {
	w := newWorld(t)
	file := w.localFile(`
- input: Where?
  key: where
  fields: [{select: Region, key: region, options: [{label: Europe, value: eu}, {label: America, value: us}]}]
- label: broken
  depends_on: where
  command: buildkite-agent meta-data get region >evidence; exit 3
  plugins:
    - kubernetes: {sidecars: [{name: db, image: 'busybox:1.36', command: [sh, -c, 'trap exit TERM; echo its-words; sleep 600 & wait']}]}`)
	local := exec.CommandContext(w.Context(), slipwayBinary(),
		"local", "--kubeconfig", w.cluster.Kubeconfig, "--repo", w.repoDir, "--shell", file)
	terminal, err := pty.Start(local)
	w.must(err)
	defer func() { _ = terminal.Close() }()
	var screen output
	go func() { _, _ = io.Copy(&screen, terminal) }()
	defer func() {
		if t.Failed() {
			t.Logf("the screen:\n%s", screen.String())
		}
	}()
	answer := func(question, keys string) {
		w.eventually("it shows "+question, func() bool { return strings.Contains(screen.String(), question) })
		_, _ = io.WriteString(terminal, keys)
	}
	answer("Region []: ", "9\n")
	answer("Give a number from 1 to 2.", "2\n")
	answer("Go on? [y/N]", "y\n")
	answer("This is a shell in its pod", "echo found-$(cat evidence); exit\n")
	answer("found-us", "")
	answer("db | its-words", "")
	answer("the build failed", "")
	_ = local.Wait() // its exit code tells
	if local.ProcessState.ExitCode() != 1 {
		t.Error(local.ProcessState)
	}
}
