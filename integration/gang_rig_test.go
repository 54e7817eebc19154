package integration

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"uuid"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/pipeline"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

const withGangs = "gangs: true\njob-cancel-checker-poll-interval: 1s\n"

// gangWorld is a pausedWorld in which a job's pods can also be kept from starting.
type gangWorld struct {
	*pausedWorld
	config string   // for gangs on its nodes
	stalls sync.Map // by job, a context that ends when its pods may start
}

func newGangWorld(t *testing.T, nodes simnode.Options) *gangWorld {
	t.Helper()
	w := &gangWorld{pausedWorld: newPausedWorld(t)}
	nodes.Prepare = func(ctx context.Context, pod *corev1.Pod) {
		if stall, ok := w.stalls.Load(kubejob.UUID(pod)); ok {
			select {
			case <-stall.(context.Context).Done():
			case <-ctx.Done():
			}
		}
	}
	w.config = w.addNodes(nodes) + withGangs
	return w
}

// queueStalledGang queues a gang whose last member's pods do not start until they are released.
func (w *gangWorld) queueStalledGang(size int) (members []string, release func()) {
	specs := w.gangSpecs(size, "")
	stall, release := context.WithCancel(w.Context())
	w.stalls.Store(specs[size-1].UUID, stall)
	return w.queueEach(specs), release
}

// gangSpecs are the jobs of one step, by rank. settings go into its plugin.
func (w *world) gangSpecs(size int, settings string) []standin.JobSpec {
	return inParallel(standin.JobSpec{Command: "true", Plugins: w.plugins("gang: true\n" + settings)}, size)
}

func inParallel(step standin.JobSpec, n int) (specs []standin.JobSpec) {
	step.StepUUID, step.ParallelCount = uuid.New().String(), n
	for step.ParallelIndex = 0; step.ParallelIndex < n; step.ParallelIndex++ {
		step.UUID = uuid.New().String()
		specs = append(specs, step)
	}
	return specs
}

func (w *world) queueEach(specs []standin.JobSpec) (uuids []string) {
	for _, spec := range specs {
		uuids = append(uuids, w.queue(spec))
	}
	return uuids
}

func (w *world) queueGang(size int, settings string) []string {
	return w.queueEach(w.gangSpecs(size, settings))
}

// exampleStep reads the first step of a pipeline under examples.
func (w *world) exampleStep(name string) standin.JobSpec {
	documents, err := pipeline.Parse([]byte(w.read(filepath.Join("..", "examples", name, "pipeline.yml"))), nil)
	w.must(err)
	env := documents[0].Job(&documents[0].Steps[0], 0).Env
	return standin.JobSpec{Command: env["BUILDKITE_COMMAND"], Image: env["BUILDKITE_IMAGE"], Plugins: env["BUILDKITE_PLUGINS"]}
}

func (w *world) awaitAllRunning(uuids ...string) {
	w.Helper()
	for _, uuid := range uuids {
		w.awaitState(uuid, standin.Running)
	}
}

func (w *world) noAgentCameFor(uuids ...string) {
	w.Helper()
	for _, uuid := range uuids {
		if acquires := w.buildkite.Job(uuid).Acquires; len(acquires) > 0 {
			w.Fatalf("an agent came for job %s: %v", uuid, acquires)
		}
	}
}

func (h *jobHistory) hasAnyOf(uuids []string) bool {
	return slices.ContainsFunc(h.created(), func(uuid string) bool { return slices.Contains(uuids, uuid) })
}

// groupsOf lists the admissions in which a job got a Job.
func (w *world) groupsOf(uuid string) (groups []string) {
	for _, job := range w.jobsOf(uuid) {
		groups = append(groups, kubejob.Read(&job).Group.ID)
	}
	return groups
}

// ranTogether waits for jobs to pass once, and checks that one admission made the last Job of each.
func (w *pausedWorld) ranTogether(uuids ...string) {
	w.Helper()
	w.finish(uuids...)
	var last []string
	for _, uuid := range uuids {
		groups := w.groupsOf(uuid)
		last = append(last, groups[len(groups)-1])
	}
	if last[0] == "" || len(slices.Compact(last)) != 1 {
		w.Errorf("the members ran in groups %q, want one", last)
	}
}
