package integration

import (
	"context"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

const (
	preemptible = "preemptible: true\n"
	// ownerLendsTwoPods to the default tenant, which has no quota of its own.
	ownerLendsTwoPods = `
preemption: [reclaim]
tenants:
  - {name: owner, match: [owner], cohort: all, quota: {pods: 2}}
  - {name: default, cohort: all, quota: {pods: 0}}
`
)

func TestReclaimSendsAnUnstartedJobBackToWaiting(t *testing.T) {
	t.Parallel()
	t.Run("just admitted", func(t *testing.T) { reclaimUnstarted(newPausedWorld(t), "Created Job") })
	t.Run("slow to start", func(t *testing.T) { reclaimUnstarted(newPausedWorld(t), "to start the pod") })
}

// reclaimUnstarted takes quota back from a job once its page shows a text, and expects a running job to be spared.
func reclaimUnstarted(w *pausedWorld, progress string) {
	var stalled atomic.Bool
	stallFirstPod := func(ctx context.Context, _ *corev1.Pod) {
		if !stalled.Swap(true) {
			<-ctx.Done()
		}
	}
	// With one attempt, the victim would be failed if being preempted counted as one.
	w.start(w.addNodes(simnode.Options{Prepare: stallFirstPod}) + ownerLendsTwoPods + "max-attempts: 1")
	unstarted := w.stepIn("borrower", "")
	w.eventually("its pod is on a node", stalled.Load)
	younger := w.runningIn("borrower", preemptible)
	w.shows(unstarted, progress)

	owners := w.runningIn("owner", "")
	w.finish(younger)
	w.shows(unstarted, "Preempted")
	w.finish(owners, unstarted)
}

func TestReclaimStopsOnlyPreemptibleJobs(t *testing.T) {
	w := newPausedWorld(t)
	history := w.recordJobs()
	w.start(w.addNodes(simnode.Options{}) + ownerLendsTwoPods)
	marked := w.runningIn("borrower", preemptible)
	younger := w.runningIn("borrower", "")

	first := w.runningIn("owner", "")
	w.isStopped(marked)
	w.shows(marked, "Preempted")

	second := w.stepIn("owner", "")
	w.waitsInBuildkite(second, "Waiting for quota: tenant owner")
	w.finish(younger, second)
	w.finish(first)
	if peak := history.peak(); peak != 2 {
		w.Errorf("up to %d Jobs were unfinished at once, want the cohort's 2", peak)
	}
}

func TestPreemptedAgentsPageSaysWhy(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + ownerLendsTwoPods)
	hold, release := w.latch()
	spared := w.started(hold, "")
	victim := w.started("sleep 9999", preemptible)

	w.passesOnce(w.stepIn("owner", ""))
	w.isStopped(victim)
	w.contains("the victim's page", page(w.shows(victim, "Preempted")), "quota")
	release()
	w.passesOnce(spared)
}

func TestHigherPriorityPreemptsWithinATenant(t *testing.T) {
	w := newPausedWorld(t)
	w.start(w.addNodes(simnode.Options{}) + "preemption: [priority]\ntenants: [{name: default, quota: {pods: 1}, preemptible: true}]")
	victim := w.runningIn("app", "")
	peer := w.stepIn("app", "")
	w.waitsInBuildkite(peer, "Waiting for quota: tenant default")

	urgent := w.queue(standin.JobSpec{Command: "true", Priority: 1})
	w.awaitState(urgent, standin.Running)
	w.isStopped(victim)
	w.shows(victim, "Preempted")
	w.finish(urgent, peer)
}
