package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// pausedWorld is a world whose simulated jobs run until the test lets them finish.
type pausedWorld struct {
	*world
	releases sync.Map // a channel for each job, closed when it may finish
}

func newPausedWorld(t *testing.T) *pausedWorld {
	t.Helper()
	return &pausedWorld{world: newControlPlaneWorld(t)}
}

// addNodes returns the config that puts every pod on them.
func (w *pausedWorld) addNodes(options simnode.Options) (config string) {
	options.Hold = func(ctx context.Context, pod *corev1.Pod) int {
		select {
		case <-w.releaseOf(kubejob.UUID(pod)):
		case <-ctx.Done():
		}
		return 0
	}
	return w.simulate(options)
}

func (w *pausedWorld) releaseOf(uuid string) chan struct{} {
	release, _ := w.releases.LoadOrStore(uuid, make(chan struct{}))
	return release.(chan struct{})
}

// finish lets jobs end, whether or not they have started, and waits for each to pass with one agent.
func (w *pausedWorld) finish(uuids ...string) {
	w.Helper()
	for _, uuid := range uuids {
		close(w.releaseOf(uuid))
	}
	w.passesOnce(uuids...)
}

func cores(n int) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

// needsCores is the plugin of a step that requests so many.
func needsCores(n int) string {
	return fmt.Sprintf("podSpecPatch: {containers: [{name: container-0, resources: {requests: {cpu: %d}}}]}\n", n)
}

// stepIn queues a job in a pipeline. settings is the YAML of its kubernetes plugin, if it has one.
func (w *world) stepIn(pipeline, settings string) string {
	return w.queue(standin.JobSpec{Command: "true", Pipeline: pipeline, Plugins: w.plugins(settings)})
}

func (w *world) stepsIn(pipeline, settings string, n int) (uuids []string) {
	for range n {
		uuids = append(uuids, w.stepIn(pipeline, settings))
	}
	return uuids
}

// runningIn queues a job, and waits until its agent runs it.
func (w *world) runningIn(pipeline, settings string) string {
	w.Helper()
	uuid := w.stepIn(pipeline, settings)
	w.awaitState(uuid, standin.Running)
	return uuid
}

// waitsInBuildkite waits for a job's page to give a reason, and checks that any cluster could still take it.
func (w *world) waitsInBuildkite(uuid, reason string) {
	w.Helper()
	job := w.await(uuid, "shows "+reason, func(j standin.Job) bool {
		return strings.Contains(page(j), reason) || j.State != standin.Scheduled
	})
	if jobs := w.jobsOf(uuid); job.State != standin.Scheduled || job.ReservedBy != "" || len(jobs) > 0 {
		w.Fatalf("the job should wait with %q, but is %s, was reserved by %q and has %d Jobs; its page shows:\n%s",
			reason, job.State, job.ReservedBy, len(jobs), page(job))
	}
}

// failsWithoutAJob waits for Slipway to fail a job that it never admitted.
func (w *world) failsWithoutAJob(uuid string, texts ...string) {
	w.Helper()
	w.contains("the failure", w.endsWith(uuid, -1).FinishDetail, texts...)
	if jobs := w.jobsOf(uuid); len(jobs) > 0 {
		w.Errorf("the job got %d Jobs, want none", len(jobs))
	}
}

// isStopped waits for a running job to end as its agent does when its pod is stopped.
func (w *world) isStopped(uuid string) {
	w.Helper()
	if job := w.await(uuid, "is over", standin.Job.Over); job.SignalReason != "agent_stop" || job.FinishedBy != "" || len(job.Acquires) != 1 {
		w.Errorf("the job ended for %q, by stack %q, after %d agents; want it stopped under its one agent",
			job.SignalReason, job.FinishedBy, len(job.Acquires))
	}
}

// startMeasured starts a controller, and returns a wait for lines of its /metrics.
func (w *world) startMeasured(config string) (awaitMetrics func(lines ...string)) {
	port := w.freePort()
	w.start(config + "\nprometheus-port: " + port)
	var served []string
	w.Cleanup(func() {
		if w.Failed() {
			tenants := slices.DeleteFunc(served, func(line string) bool { return !strings.HasPrefix(line, "slipway_tenant_") })
			w.Logf("the last metrics of tenants:\n%s", strings.Join(tenants, "\n"))
		}
	})
	return func(lines ...string) {
		w.Helper()
		for _, line := range lines {
			w.eventually("/metrics has "+line, func() bool {
				served = strings.Split(w.get("http://127.0.0.1:"+port+"/metrics"), "\n")
				return slices.Contains(served, line)
			})
		}
	}
}
