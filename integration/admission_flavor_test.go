package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// spotThenOnDemand is the config of two flavors, each a pool. Spot has quota for one core.
func (w *world) spotThenOnDemand() string {
	return fmt.Sprintf(`
flavors:
  - {name: spot, node-selector: {%[1]s: %[2]s}, tolerations: [{key: %[1]s, value: %[2]s}], quota: {cpu: 1}}
  - {name: on-demand, node-selector: {%[1]s: %[3]s}, tolerations: [{key: %[1]s, value: %[3]s}]}
`, simnode.PoolKey, w.poolOf("spot"), w.poolOf("on-demand"))
}

func (w *world) poolOf(flavor string) string { return w.namespace + "-" + flavor }

// runsOn waits for a job to run, and checks the flavor of each of its Jobs and of its node.
func (w *world) runsOn(uuid string, flavors ...string) {
	w.Helper()
	w.awaitState(uuid, standin.Running)
	var tried []string
	for _, job := range w.jobsOf(uuid) {
		tried = append(tried, job.Annotations[kubejob.FlavorAnnotation])
	}
	node := w.awaitRunning(uuid, kubejob.AgentContainer).Spec.NodeName
	if !slices.Equal(tried, flavors) || !strings.HasPrefix(node, w.poolOf(flavors[len(flavors)-1])) {
		w.Errorf("the job had Jobs on %q and runs on node %s, want %q", tried, node, flavors)
	}
}

func TestSpotOverflowsToOnDemand(t *testing.T) {
	w := newPausedWorld(t)
	w.addNodes(simnode.Options{Pool: w.poolOf("spot")})
	w.addNodes(simnode.Options{Pool: w.poolOf("on-demand")})
	jobs := w.stepsIn("app", needsCores(1), 2)
	w.start(w.spotThenOnDemand())

	w.runsOn(jobs[0], "spot")
	w.runsOn(jobs[1], "on-demand")
	w.finish(jobs...)
}

func TestJobWithNoSpotNodeMovesToOnDemand(t *testing.T) {
	w := newPausedWorld(t)
	w.addNodes(simnode.Options{Pool: w.poolOf("on-demand")})
	w.start(w.spotThenOnDemand() + "placement-timeout: 3s")

	moved := w.stepIn("app", needsCores(1))
	w.runsOn(moved, "spot", "on-demand")

	// The job has given back its quota of spot, though it still runs.
	w.addNodes(simnode.Options{Pool: w.poolOf("spot")})
	next := w.stepIn("app", needsCores(1))
	w.eventually("the next job has a Job", func() bool { return len(w.jobsOf(next)) > 0 })
	if flavor := w.jobsOf(next)[0].Annotations[kubejob.FlavorAnnotation]; flavor != "spot" {
		w.Errorf("the next job was admitted to %q, want spot", flavor)
	}
	w.finish(moved, next)
}
