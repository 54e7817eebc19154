package preview

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"
)

const twoQueues = `
tags: [arch=arm64]
queues: [ci, {name: gpu, tags: [card=a100], default-resource-class-name: big}]
resource-classes: {big: {nodeSelector: {pool: big}}}
`

func files(t *testing.T, config, pipeline string) Options {
	t.Helper()
	t.Chdir(t.TempDir())
	opts := Options{Files: []string{"p.yml"}}
	if config != "" {
		opts.Config = "c.yml"
	}
	for name, text := range map[string]string{"p.yml": pipeline, "c.yml": config} {
		if err := os.WriteFile(name, []byte(strings.TrimPrefix(text, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return opts
}

func TestLint(t *testing.T) {
	for name, tc := range map[string]struct {
		config, pipeline string
		want             []string // how each finding starts
	}{
		"what only Buildkite runs": {pipeline: `
- {block: Go, prompt: Sure, if: build.tag != null}
- {trigger: deploy, async: true, build: {branch: main}}
- wait
- group: g
  steps:
    - {command: make, image: "go:{{matrix}}", matrix: ["1.25", "1.26"], retry: {automatic: true}, branches: main}
    - {command: make, image: "app:${BUILDKITE_COMMIT:0:7}"}`},
		"all at once": {pipeline: `
steps:
  - command: make
    timeout_in_minute: $T
    parallelism: many
    plugins:
      - kubernetes:
          podspec:
            containers:
              - image: alpine
                resources: {limits: {nvidia.com/gpu: lots}}
          sidecar: []`, want: []string{
			"3: warning: steps[0].timeout_in_minute: $T is not set",
			`3: error: steps[0].timeout_in_minute: a command step has no such attribute; the nearest valid one is "timeout_in_minutes"`,
			"4: error: steps[0].parallelism: expected a whole number",
			"10: error: steps[0].plugins[0].kubernetes.podspec.containers[0].resources.limits.nvidia.com/gpu: expected a quantity",
			`11: error: steps[0].plugins[0].kubernetes.sidecar: unknown key; the nearest valid key is "sidecars"`,
		}},
		"the renderer's errors": {pipeline: `
- plugins:
    - kubernetes:
        podSpec:
          containers:
            - name: first
            - image: Alpine!
        extraVolumeMounts:
          - {name: cache, mountPath: /cache}`, want: []string{
			"5: error: steps[0].plugins[0].kubernetes.podSpec.containers[0].image: container first has no image",
			`6: error: steps[0].plugins[0].kubernetes.podSpec.containers[1].image: "Alpine!" is not`,
			"8: error: steps[0].plugins[0].kubernetes.extraVolumeMounts[0].name: container first mounts",
		}},
		"the pipeline's image": {pipeline: "steps: [{command: a}, {command: b}]\nimage: A B", want: []string{`2: error: image: "A B" is not`}},
		"a versioned plugin": {
			pipeline: "- command: a\n  plugins: [kubernetes#v1]",
			want:     []string{"2: error: steps[0].plugins[0]: this plugin has no versions"},
		},
		"one bad combination": {
			pipeline: "- command: a\n  image: '{{matrix.os}}'\n  matrix: {setup: {os: [alpine, A, B], v: [" +
				"1, 2]}, adjustments: [{with: {os: B, v: 1}, skip: true}, {with: {os: B, v: 2}, skip: old}]}",
			want: []string{`2: error: steps[0].image: "A" is not`},
		},
		"a variable of the build's": {pipeline: "- {command: a, image: 'app:$TAG'}", want: []string{
			"1: warning: steps[0].image: $TAG is not set", "1: warning: steps[0].image: cannot be checked",
		}},
		"a template": {
			pipeline: "- plugins: [kubernetes: {podTemplate: t, extraVolumeMounts: [{name: its, mountPath: /a}]}]",
			want:     []string{"1: warning: steps[0].plugins[0].kubernetes.podTemplate: a PodTemplate cannot be read offline"},
		},
		"a class without a config": {
			pipeline: "- {command: a, agents: {resource_class: big}}",
			want:     []string{"1: warning: steps[0].agents.resource_class:"},
		},
		"queues, tags and classes": {config: twoQueues, pipeline: `
- {command: a, agents: {queue: ci, resource_class: huge}}
- {command: a, agents: {queue: ci, card: a100}}
- {command: a, agents: {queue: mac}, plugins: [kubernetes: {typo: 1}]}
- {command: a}`, want: []string{
			`1: error: steps[0].agents.resource_class: there is no resource class "huge"; choose from big`,
			"2: warning: steps[1].agents: the controller's tags do not match",
			"3: warning: steps[2].agents.queue: the controller serves ci, gpu",
			"3: error: steps[2].plugins[0].kubernetes.typo: unknown key",
			"4: warning: steps[3].agents.queue: with no queue",
		}},
		"a prohibited plugin": {config: "prohibit-kubernetes-plugin: true", pipeline: "- plugins: [kubernetes: {}]", want: []string{
			"1: error: steps[0].plugins[0].kubernetes: this cluster prohibits",
		}},
		"a gang under a concurrency limit": {pipeline: `
- {command: a, parallelism: 3, concurrency: 2, concurrency_group: a, plugins: [kubernetes: {gang: true}]}
- {command: a, parallelism: 3, concurrency: 3, concurrency_group: b, plugins: [kubernetes: {gang: true}]}
- {command: a, parallelism: 3, concurrency: 2, concurrency_group: c}`,
			want: []string{"1: error: steps[0].concurrency: a gang of 3 can never start with at most 2 running; raise it to 3"},
		},
		"a gang under a concurrency limit, with variables missing": {pipeline: `
- {command: a, parallelism: 3, concurrency: 2, concurrency_group: a, plugins: [kubernetes: {gang: true}], image: "app:$TAG"}
- {command: a, parallelism: 3, concurrency: "1$N", concurrency_group: b, plugins: [kubernetes: {gang: true}]}`,
			want: []string{
				"1: warning: steps[0].image: $TAG",
				"1: error: steps[0].concurrency: a gang of 3",
				"1: warning: steps[0].image: cannot be checked",
				"2: warning: steps[1].concurrency: $N",
				"2: warning: steps[1].concurrency: cannot be checked",
			},
		},
		"two documents": {pipeline: "- {command: a, key: k}\n---\n- {command: b, image: B}\n- {command: c, key: k}", want: []string{
			`3: error: steps[0].image: "B" is not`, `4: error: steps[1].key: "k" is already`,
		}},
		"rarer attributes and forms": {pipeline: `
- {trigger: deploy, parallelism: 2}
- {block: Go, submit: Ship}
- {command: a, soft_fail: [exit_status: 3221225477]}
- block:
    label: Go
    fields: [{text: Name, key: name}]
- command:
    command: a
    image: B
- command:
    echo a: b`, want: []string{`9: error: steps[4].command.image: "B" is not`, "10: error: steps[5].command: expected a command"}},
		"only a label": {pipeline: "- label: a", want: []string{"1: warning: steps[0]: the step has no command"}},
		"what is given twice": {pipeline: "- {command: a, commands: b, agents: [team=web, team=payments]}", want: []string{
			"1: warning: steps[0].command: the step also has commands, which wins", "1: warning: steps[0].agents[1]: team is given twice",
		}},
		"the plugin twice": {pipeline: `
- plugins:
    - kubernetes: {sidecars: [image: A], podSpec: {containers: [image: overruled]}}
    - kubernetes: {podSpec: {containers: [image: B]}}`, want: []string{
			`2: error: steps[0].plugins[0].kubernetes.sidecars[0].image: "A" is not`,
			`3: error: steps[0].plugins[1].kubernetes.podSpec.containers[0].image: "B" is not`,
		}},
		"a tenant's tag": {
			config:   "{queue: q, tenants: [{name: web, match: [tags: [team=web]]}]}",
			pipeline: "- {command: a, agents: {queue: q, team: web}}",
		},
		"a huge parallelism": {pipeline: "- {command: a, parallelism: 9223372036854775807}", want: []string{
			"1: error: steps[0].parallelism: expected",
		}},
		"no steps": {pipeline: "env: {}", want: []string{"1: error: steps: missing"}},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			err := Lint(files(t, tc.config, tc.pipeline), &out)
			if wantErr := strings.Contains(fmt.Sprint(tc.want), ": error: "); (err != nil) != wantErr {
				t.Errorf("error = %v, want one: %t", err, wantErr)
			}
			var got []string
			for line := range strings.Lines(strings.TrimSuffix(out.String(), "p.yml: no errors\n")) {
				line = strings.TrimPrefix(line, "p.yml:")
				if i := len(got); i < len(tc.want) && strings.HasPrefix(line, tc.want[i]) {
					line = tc.want[i]
				}
				got = append(got, line)
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRender(t *testing.T) {
	opts := files(t, twoQueues, `
- {command: a, image: "app:$TAG", parallelism: 3, agents: {queue: gpu, card: "*"}}
- wait
- {command: b, agents: {queue: mac}}
- {command: c, image: "go:{{matrix}}", matrix: [1.20, 1.26], agents: {queue: ci, arch: "*"}}`)
	opts.Env = map[string]string{"TAG": "7"}
	var stdout, stderr strings.Builder
	if err := Render(opts, &stdout, &stderr); err != nil {
		t.Fatal(err, stderr.String())
	}
	var got []string
	for _, text := range strings.Split(stdout.String(), "---\n# ")[1:] {
		var job batchv1.Job
		if err := yaml.UnmarshalStrict([]byte("# "+text), &job); err != nil {
			t.Fatal(err)
		}
		pod := job.Spec.Template.Spec
		card := job.Labels["tag.buildkite.com/card"]
		arch := job.Labels["tag.buildkite.com/arch"]
		got = append(got, fmt.Sprint(pod.Containers[0].Image, " ", card, arch, " ", pod.NodeSelector))
	}
	if diff := cmp.Diff([]string{"app:7 a100 map[pool:big]", "go:1.20 arm64 map[]", "go:1.26 arm64 map[]"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRenderWarnsOfWhatTheStepRunsWith(t *testing.T) {
	var stdout, stderr strings.Builder
	err := Render(files(t, "", "- {command: a, lable: b, plugins: [kubernetes: {sidecar: [], podSpec: {hostname: mine}}]}"), &stdout, &stderr)
	if err != nil || !strings.Contains(stdout.String(), "hostname: mine") {
		t.Errorf("error %v, and printed %q", err, stdout.String())
	}
	for _, want := range []string{"warning: steps[0].lable: ", "warning: steps[0].plugins[0].kubernetes.sidecar: unknown key"} {
		if !strings.Contains(stderr.String(), want) {
			t.Errorf("the findings lack %q:\n%s", want, stderr.String())
		}
	}
}

func TestRenderPrintsNothingOfABadPipeline(t *testing.T) {
	var stdout, stderr strings.Builder
	if err := Render(files(t, "", "[{command: a}, {command: b, image: B}]"), &stdout, &stderr); err == nil || stdout.Len() > 0 {
		t.Errorf("error %v, and printed %q", err, stdout.String())
	}
}
