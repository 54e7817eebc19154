package render

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

const testUUID = "01900000-0000-7000-8000-000000000001"

// trustingSteps is the line of config that lets a step reach the node and the agent.
const trustingSteps = "policy: {allow: {pod-security: privileged}}\n"

// given is a step and a controller, as their authors write them.
type given struct {
	config, plugin string // YAML
	command        string
	env            map[string]string
	tags           []string
}

func (g given) input(t testing.TB) Input {
	t.Helper()
	cfg := api.DefaultConfig()
	doc, err := decode.Parse([]byte(g.config))
	if err == nil {
		err = decode.Into(&cfg, doc, "").Err()
	}
	if err != nil {
		t.Fatal(err)
	}
	env := merged(g.env, map[string]string{"BUILDKITE_BUILD_URL": "https://buildkite.com/acme/app/builds/1"})
	if g.plugin != "" {
		settings, err := yaml.YAMLToJSON([]byte(g.plugin))
		if err != nil {
			t.Fatal(err)
		}
		list, _ := json.Marshal([]map[string]json.RawMessage{{plugin.Source: settings}})
		env["BUILDKITE_PLUGINS"] = string(list)
	}
	return Input{Config: &cfg, Version: "v1", Job: &api.Job{UUID: testUUID, Queue: "ci", Tags: g.tags, Command: g.command, Env: env}}
}

// rendered is a Job with shorthands for looking into it.
type rendered struct {
	*testing.T
	job *batchv1.Job
	pod *corev1.PodSpec
}

func (g given) render(t *testing.T) rendered {
	t.Helper()
	return mustRender(t, g.input(t))
}

func mustRender(t *testing.T, in Input) rendered {
	t.Helper()
	result, err := Job(in)
	if err != nil {
		t.Fatal(err)
	}
	return rendered{T: t, job: result.Job, pod: &result.Job.Spec.Template.Spec}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s: (-want +got)\n%s", what, diff)
	}
}

func (r rendered) container(name string) *corev1.Container {
	r.Helper()
	c := (&draft{pod: *r.pod}).container(name)
	if c == nil {
		r.Fatalf("the pod has no container %s", name)
	}
	return c
}

// each describes every container, in starting order.
func (r rendered) each(describe func(*corev1.Container) string) string {
	var parts []string
	for c := range (&draft{pod: *r.pod}).all() {
		parts = append(parts, describe(c))
	}
	return strings.Join(parts, " ")
}

func (r rendered) hasContainers(want string) {
	r.Helper()
	equal(r, "containers", r.each(func(c *corev1.Container) string { return c.Name }), want)
}

// hasEnv checks variables, given as NAME=value. NAME= means that it is unset.
func (r rendered) hasEnv(container string, want ...string) {
	r.Helper()
	for _, entry := range want {
		name, value, _ := strings.Cut(entry, "=")
		equal(r, container+" "+name, envValue(r.container(container), name), value)
	}
}

// hasMounts checks a container's mounts other than the workspace and the gate, given as volume:path.
func (r rendered) hasMounts(container string, want ...string) {
	r.Helper()
	var got []string
	for _, m := range r.container(container).VolumeMounts {
		if m.MountPath != workspacePath && m.MountPath != gatePath {
			got = append(got, fmt.Sprintf("%s:%s", m.Name, m.MountPath))
		}
	}
	equal(r, container+" mounts", got, want)
}

func (r rendered) hasEnvFrom(container string, secrets ...string) {
	r.Helper()
	var got []string
	for _, source := range r.container(container).EnvFrom {
		got = append(got, source.SecretRef.Name)
	}
	equal(r, container+" envFrom", got, secrets)
}
