package lifecycle

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const (
	// leftoverGrace is how long containers get to notice that the agent has exited.
	leftoverGrace = 5 * time.Second
	// figuresGrace is the part of that for which the outcome waits, so that their usage is known.
	figuresGrace = 3 * time.Second
	// sidecarGrace is how long sidecars get to stop after the agent, in a pod that was given no grace period.
	sidecarGrace = 10 * time.Second
	// retryCheckInterval is how often to ask whether a job that is to be retried is over.
	retryCheckInterval = 10 * time.Second
)

var defaultGraceSeconds = int64(api.DefaultConfig().DefaultTerminationGracePeriodSeconds)

// followUp does what is left once an attempt has its outcome.
func (d *decision) followUp() Action {
	switch {
	case d.IsHeld(d.Now) && d.Outcome == kubejob.Interrupted:
		return d.retry()
	case !d.IsFinished() && !d.Deleted:
		return d.endUnfinished()
	case d.Outcome == kubejob.Interrupted:
		return d.retry()
	case d.Outcome != kubejob.Retrying:
		return Action{Verb: Wait}
	case d.HasSuccessor:
		return settle(kubejob.Replaced)
	case d.Remote.IsTaken() || d.Remote.isUnknown():
		return settle(kubejob.Closed)
	case d.Deleted:
		return Action{Verb: SendBack, Outcome: kubejob.Closed} // the limiter takes retries only from Jobs that exist
	}
	return Action{Verb: Wait} // the limiter sees the outcome, and admits another attempt
}

// retry retries an interrupted job once it is over. For one whose agent vanished, that is when Buildkite gives the agent up.
func (d *decision) retry() Action {
	switch {
	case !d.Remote.IsFresh:
		return Action{Verb: AskBuildkite}
	case d.Remote.State.Acquired():
		d.recheck(d.Now.Add(retryCheckInterval))
		return Action{Verb: Wait}
	}
	return Action{Verb: Retry, Cause: d.aftermath().Cause, Outcome: kubejob.Closed}
}

// endUnfinished ends a Job that would otherwise go on without its agent.
func (d *decision) endUnfinished() Action {
	switch {
	case d.IsSuspended() || d.eviction() != nil:
		return d.remove("It would run again when resumed.")
	case d.LivePod() != nil:
		return d.endLeftovers()
	case d.isDueElseRecheck(d.QuietSince.Add(timeouts.FinishLag)):
		// As after a restart of the API server. Such a Job heeds no deadline, and would keep its slot for good.
		return d.remove("Its pod is gone, and Kubernetes has not finished it.")
	}
	return Action{Verb: Wait}
}

func (d *decision) remove(reason string) Action {
	if d.Outcome == kubejob.Interrupted {
		return d.retry() // first, since only the Job says that this is due
	}
	return Action{Verb: RemoveJob, Cause: cause.Newf(cause.Outlived, "%s", reason)}
}

// endLeftovers ends the containers that outlive the agent. A Job whose job ran is
// removed, since any other way of ending it would make a job that passed look failed.
func (d *decision) endLeftovers() Action {
	agentExitedAt := d.Memory.FirstSeen.AgentExit
	switch {
	case agentExitedAt.IsZero():
		return Action{Verb: Wait}
	case d.Hold > 0 && d.hasRunningWorker():
		// A hold ends by itself. This is for one that was refused, or whose job has tampered with its gate.
		if d.isDueElseRecheck(latest(d.HeldUntil, agentExitedAt).Add(leftoverGrace)) {
			return d.remove("Its pod is not to be held any longer.")
		}
	case hasOnlySidecarsLeft(d.Pod):
		hasSidecars := slices.ContainsFunc(d.Pod.Status.InitContainerStatuses, isStillThere)
		if hasSidecars && !d.hasOwnGracePeriod() && d.isDueElseRecheck(d.Memory.FirstSeen.LastExit.Add(sidecarGrace)) {
			return d.endSidecars()
		}
	case !d.isDueElseRecheck(agentExitedAt.Add(leftoverGrace)):
	case d.Outcome != kubejob.Closed && !d.IsExpiring():
		return Action{Verb: Expire}
	case d.Outcome == kubejob.Closed && d.Config.EnableCompletionWatcher:
		return Action{Verb: RemoveLeftovers, Cause: cause.Newf(cause.Outlived, "Containers outlived the agent.")}
	}
	return Action{Verb: Wait}
}

// endSidecars frees the slot and the node's room from sidecars that ignore SIGTERM. The kubelet
// is waiting out the pod's grace period for them and heeds no shorter one, so the deletion is forced.
func (d *decision) endSidecars() Action {
	switch {
	case !d.Config.EnableCompletionWatcher:
		return Action{Verb: Wait}
	case d.Outcome == kubejob.Closed:
		return Action{Verb: RemoveSidecars, Cause: cause.Newf(cause.Outlived, "Sidecars outlived the agent.")}
	}
	return Action{Verb: DeletePod, GraceSeconds: 0}
}

// hasOwnGracePeriod reports whether someone chose how long the pod's containers get to stop.
func (f facts) hasOwnGracePeriod() bool {
	return f.OwnGracePeriod || ptr.Deref(f.Pod.Spec.TerminationGracePeriodSeconds, -1) != defaultGraceSeconds
}
