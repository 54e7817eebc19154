package integration

import (
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/plugin"
)

func TestAStepListsThePluginTwice(t *testing.T) {
	w := newWorld(t)
	w.createSecret("shared", map[string]string{"FIRST": "from-the-anchor"})
	w.start(skipCheckout)
	job := w.queue(standin.JobSpec{Command: `echo "[$FIRST $SECOND]"`, Plugins: `[
		{"` + plugin.Source + `": {"gitEnvFrom": [{"secretRef": {"name": "shared"}}], "checkout": {"skip": false}}},
		{"` + plugin.Source + `": {"checkout": {"skip": true}, "podSpecPatch": {"containers": [
			{"name": "container-0", "env": [{"name": "SECOND", "value": "its-own"}]}
		]}}}
	]`})
	w.passes(job, "[from-the-anchor its-own]")
	for _, c := range w.jobsOf(job)[0].Spec.Template.Spec.Containers {
		if c.Name == "checkout" {
			w.Error("the pod has a checkout, which the later plugin skips")
		}
	}
}

func TestTenantsTagsAreServed(t *testing.T) {
	eachSource(t, func(w *world) {
		other := w.queue(standin.JobSpec{Command: "true", Tags: []string{"team=other"}})
		jobs := map[string]string{}
		for _, tag := range []string{"team=web", "team=payments"} {
			jobs[tag] = w.queue(standin.JobSpec{Command: "true", Tags: []string{tag}})
		}
		w.start(skipCheckout + "tenants: [{name: web, match: [tags: [team=web]]}, {name: payments, match: [tags: [team=payments]]}]")
		for tag, job := range jobs {
			w.contains("the agent's tags", strings.Join(w.passes(job).Acquires[0].Tags, ","), tag)
		}
		if job := w.buildkite.Job(other); len(job.Transitions) != 1 {
			w.Errorf("a job of no tenant's went through %v", job.Transitions)
		}
	})
}
