package preview

import (
	"os"
	"strings"
	"testing"
)

func writeFiles(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLintFindsWhatCostsAPush(t *testing.T) {
	const pod = "- {command: a, plugins: [{kubernetes: {podSpec: {containers: "
	for text, want := range map[string]string{
		"- {command: a, key: build}\n- {command: b, depends_on: biuld}": `2: warning: steps[1].depends_on: no step has the key "biuld"`,
		"- {command: a, key: a, depends_on: b}\n- {command: b, key: b, depends_on: a}": `1: error: steps[0].depends_on: these steps wait ` +
			`for each other, so none can start: "a" needs "b" needs "a"`,
		"- {command: a, depends_on: b}\n- wait\n- {command: b, key: b}": `"a" needs "b" needs a wait needs "a"`,
		"- {group: g, key: g, steps: [{command: a, depends_on: g}]}":    `"a" needs "g" needs "a"`,
		`- {command: a, if: build.branch = "main"}`:                     `error: steps[0].if: cannot read "= \"main\""; write ==`,
		"- command: a\n  if: !build.pull_request.draft":                 "put the condition in quotes",
		"- {command: a, retry: {automatc: true}}": "" +
			`error: steps[0].retry.automatc: unknown key; the nearest valid one is "automatic"`,
		"- {command: a, retry: {automatic: [{exit_code: 1}]}}":   "steps[0].retry.automatic[0].exit_code: unknown key",
		"- {command: a, timeout: 5, artifacts: b, plugin: c#v1}": "",
		"- {command: a, concurrency: {limit: 1, group: deploy}}": "",
		"- {command: a, timeout_minutes: 5}":                     `the nearest valid one is "timeout_in_minutes"`,
		"- {command: a, needs: b}":                               `the nearest valid one is "depends_on"`,
		"- {command: a, environment: {}}":                        `the nearest valid one is "env"`,
		"- {command: a, frobnicate: 1}":                          "remove it",
		"- {command: a, prompt: x}":                              "it is for a block step",
		"- {command: a, plugins: [docker#v5.11.0]}": "" +
			"warning: steps[0].plugins[0]: the docker plugin needs a Docker daemon",
		"- {command: a, plugins: [{kuberentes: {}}]}": "this is not the kubernetes plugin",
		pod + "[{image: 'postgres:17'}, {image: golang}]}}}]}": "" +
			"so postgres would not be up while the others run; move it to sidecars",
		"- {command: '{{matrix.so}}', matrix: {setup: {os: [a]}}}": "it has no dimension for {{matrix.so}}",
		"agent: {queue: x}\nsteps: [command: a]": "" +
			"1: warning: agent: this key means nothing at the top of a pipeline; the nearest that does is agents",
		"- {block: b, fields: [{text: Name}]}":                             "the field needs a key",
		pod + "[{image: postgres, command: [psql]}, {image: golang}]}}}]}": "",
		"- {command: a, env: {DOCKER_HOST: x}, plugins: [docker#v5.11.0]}": "",
		"common: [&a {command: a}]\nsteps: [*a]":                           "",
		"- {command: a, key: a}\n- wait\n- {command: b, depends_on: a}":    "",
		"- {command: a, key: a, depends_on: b, if: build.tag != null}\n- {command: b, key: b, depends_on: a}": "" +
			`p.yml:1: warning: steps[0].depends_on: in a build that skips none of them, these steps wait for each other`,
	} {
		writeFiles(t, map[string]string{"p.yml": text})
		var said strings.Builder
		_ = Lint(Options{Files: []string{"p.yml"}}, &said)
		if got := said.String(); !strings.Contains(got, want) || (want == "" && got != "p.yml: no errors\n") {
			t.Errorf("%s\n got %swant %s", text, got, want)
		}
	}
}

func TestLintGoesThroughSeveralFilesOrFindsOne(t *testing.T) {
	writeFiles(t, map[string]string{"bad.yml": "- nonsense", "good.yml": "- command: a", "config.yml": "max-in-flight: 3"})
	lint := func(opts Options) (string, error) {
		var said strings.Builder
		err := Lint(opts, &said)
		return said.String(), err
	}
	if said, err := lint(Options{Files: []string{"bad.yml", "good.yml"}}); err == nil || !strings.Contains(said, "good.yml: no errors") {
		t.Errorf("got %v, and %q", err, said)
	}
	if said, err := lint(Options{Config: "config.yml"}); err != nil || said != "config.yml: no errors\n" {
		t.Errorf("got %v, and %q", err, said)
	}
	if _, err := lint(Options{}); err == nil {
		t.Error("there is nothing to check, and it passed")
	}
	writeFiles(t, map[string]string{"buildkite.yaml": "- command: a"})
	if said, err := lint(Options{}); err != nil || said != "buildkite.yaml: no errors\n" {
		t.Errorf("got %v, and %q", err, said)
	}
}

func TestSummaryOfOneStep(t *testing.T) {
	writeFiles(t, map[string]string{"p.yml": `
- {command: other}
- key: test
  command: a
  parallelism: 3
  plugins:
    - kubernetes:
        checkout: {skip: true}
        podSpec: {containers: [{image: golang, resources: {requests: {cpu: 2}, limits: {memory: 1Gi}}}]}
        sidecars: [{name: db, image: postgres}]
        podSpecPatch: {initContainers: [{name: copy-agent, image: a}], containers: [{name: agent, image: a}]}`,
		"config.yml": "policy: {allow: {pod-security: privileged}}"})
	var out, said strings.Builder
	if err := Render(Options{Files: []string{"p.yml"}, Config: "config.yml", Step: "test", Summary: true}, &out, &said); err != nil {
		t.Fatal(err, said.String())
	}
	const want = `STEP       CONTAINER    ROLE     IMAGE     CPU  MEMORY
test (x3)  container-0  command  golang    2    1Gi, limit 1Gi
           agent        agent    a         -    -
           copy-agent   init     a         -    -
           db           sidecar  postgres  -    -
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}
