package lifecycle

import (
	"math"

	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// stopGraceSeconds is all that a pod gets when Slipway stops it. It has no job
// to wind down, but its agent may have to report one that it took just then.
const stopGraceSeconds = 10

// stopping finds nothing, since the attempt is about to end, unless its pod's node has gone silent.
func (f facts) stopping() Finding {
	pod := f.LivePod()
	if pod == nil {
		return Finding{}
	}
	if at := AbandonedAt(pod); at.IsZero() || f.Now.Before(at) {
		return Finding{RecheckAt: at}
	}
	return Finding{Cause: nodeLost(pod), Stop: true}
}

// hurry sees to it that an attempt which is Stopping does end.
func (d *decision) hurry() Action {
	stopped := d.StoppedFor
	switch {
	case d.Deleted:
		return Action{Verb: Wait} // Kubernetes is deleting its pod
	case d.finding.Stop && (stopped == nil || stopped.Kind == cause.Outlived):
		return Action{Verb: Stop, Cause: d.finding.Cause}
	case stopped == nil && d.Remote.State.Over():
		return d.endOutlived()
	case d.LivePod() == nil:
		return d.endPodless()
	case stopped == nil:
		return Action{Verb: Wait}
	case stopped.Kind == cause.Preempted && HasLaunched(d.Observed):
		return Action{Verb: Wait} // it has a job to wind down
	case ptr.Deref(d.Pod.DeletionGracePeriodSeconds, math.MaxInt64) <= stopGraceSeconds:
		return Action{Verb: Wait}
	}
	own := ptr.Deref(d.Pod.Spec.TerminationGracePeriodSeconds, stopGraceSeconds)
	return Action{Verb: DeletePod, GraceSeconds: min(own, stopGraceSeconds)}
}

// endPodless stops a Job whose lost pod Kubernetes fails to count, so that it cannot make another
// later. If Kubernetes does not finish it then either, it counts as Ended all the same.
func (d *decision) endPodless() Action {
	if d.isDueElseRecheck(d.QuietSince.Add(timeouts.FinishLag)) && d.StoppedFor == nil {
		return Action{Verb: Stop, Cause: d.disruption()}
	}
	return Action{Verb: Wait}
}
