package render

import (
	"testing"

	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

func FuzzPlugin(f *testing.F) {
	for _, seed := range []string{
		`{}`,
		`{"podSpec": {"containers": [{"image": "alpine", "securityContext": {"privileged": true}}]}}`,
		`{"podSpecPatch": {"hostNetwork": true, "containers": [{"name": "container-0", "env": [{"value": "a"}]}]}}`,
		`{"sidecars": [{"image": "alpine", "env": ["A=b"]}], "\u001b[2J": 1}`,
		`{"resources": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, ` +
			`"spec": {"template": {"spec": {"containers": [{"name": "a", "image": "alpine"}]}}}}]}`,
	} {
		f.Add(seed)
	}
	base := given{config: anyKind + "policy: {allow: {pod-security: baseline}}", command: "true"}.input(f)
	f.Fuzz(func(t *testing.T, settings string) {
		in, job := base, *base.Job
		job.Env = merged(job.Env, map[string]string{"BUILDKITE_PLUGINS": `[{"` + plugin.Source + `": ` + settings + `}]`})
		in.Job, in.JobToken = &job, true
		result, err := Job(in)
		if err != nil {
			if text := err.Error(); text != redact.Line(text) {
				t.Fatalf("%q is not one plain line", text)
			}
			return
		}
		pod := result.Job.Spec.Template.Spec
		for c := range (&draft{pod: pod}).all() {
			if s := c.SecurityContext; pod.HostNetwork || s != nil && s.Privileged != nil && *s.Privileged {
				t.Fatalf("container %s is let past the baseline level", c.Name)
			}
		}
	})
}
