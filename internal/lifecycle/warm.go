package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// handOverTime is far longer than a hand-over takes.
const handOverTime = 5 * time.Second

// handedOver is for a claimed pod that looks alive. It is soon given up only if
// its agent cannot be on its way to the job.
func (f facts) handedOver() Finding {
	untakenFor := f.Remote.UntakenAt.Sub(f.ClaimedAt)
	patience := f.Config.PodPendingTimeout
	if !f.wasNotified() {
		patience = timeouts.HandOver
	}
	switch {
	case untakenFor < handOverTime || f.Now.Sub(f.Remote.UntakenAt) > f.Config.JobCancelCheckerPollInterval:
		return Finding{}
	case isOnSilentNode(f.Pod):
		return Finding{Cause: nodeLost(f.Pod), Stop: true}
	case untakenFor > patience:
		return Finding{Cause: cause.Newf(cause.AgentFailed, "The warm pod did not take the job within %v.", patience), Stop: true}
	}
	return Finding{Cause: cause.Newf(cause.Starting, "Waiting for the warm pod's agent to take the job.")}
}

// Readiness is whether a parked pod could take a job.
type Readiness int

const (
	// NotYet means that it is on its way.
	NotYet Readiness = iota
	// Ready means that it waits at its gate.
	Ready
	// Never means that it has to be replaced.
	Never
)

// ExamineParked also returns what is in the pod's way, if anything is.
func ExamineParked(o kubejob.Observed, cfg *api.Config, now time.Time) (Readiness, *cause.Cause) {
	f, phase := factsOf(Attempt{Observed: o, Config: cfg}, RemoteState{}, now), progressOf(o, now)
	finding := f.examine(phase)
	switch {
	case phase == Ended || finding.Stop:
		return Never, finding.Cause
	case phase == Stopping || f.disruption() != nil:
		return Never, f.aftermath().Cause
	case phase != Launched:
		return NotYet, finding.Cause
	}
	for _, s := range statuses(f.Pod) {
		if s.State.Terminated != nil && slices.Contains(f.Workers, s.Name) {
			return Never, f.exited(s.Name, s.State.Terminated)
		}
		if s.State.Running == nil && isSidecar(f.Pod, s.Name) {
			return NotYet, f.troubleOf(s).cause
		}
		// The kubelet holds the other containers back only for a sidecar's first start, not for a restart.
		if isSidecar(f.Pod, s.Name) && (!ptr.Deref(s.Started, false) || !s.Ready) {
			return NotYet, cause.Newf(cause.Starting, "Waiting for the probes of sidecar %s to pass.", s.Name)
		}
	}
	if isOnSilentNode(f.Pod) {
		return Never, nodeLost(f.Pod)
	}
	return Ready, nil
}

// isOnSilentNode sees the node controller's mark: it turns off Ready, and leaves the rest.
func isOnSilentNode(pod *corev1.Pod) bool {
	ready, containers := podCondition(pod, corev1.PodReady), podCondition(pod, corev1.ContainersReady)
	return len(pod.Spec.ReadinessGates) == 0 && ready != nil && containers != nil &&
		ready.Status != corev1.ConditionTrue && containers.Status == corev1.ConditionTrue
}
