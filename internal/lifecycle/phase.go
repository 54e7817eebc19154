package lifecycle

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// Phase is where an attempt stands. It is in exactly one.
type Phase string

// The phases, in the order in which an attempt goes through them. It may skip any but the last two.
const (
	// Parked is a warm pod's Job that has no job.
	Parked Phase = "Parked"
	// Creating lasts until the rest of its group has been created.
	Creating Phase = "Creating"
	// Pending lasts until its containers run: it waits for a pod, a node or an image.
	Pending Phase = "Pending"
	// Gated means that its containers run, and wait for the rest of its group.
	Gated Phase = "Gated"
	// Launched means that its agent may have started, and so may have the job.
	Launched Phase = "Launched"
	// Stopping means that its Job or its pod is on the way out, but its agent has not been seen to end.
	Stopping Phase = "Stopping"
	// Ended means that its agent has exited or never will start.
	Ended Phase = "Ended"
	// Reported means that its outcome is on its Job.
	Reported Phase = "Reported"
)

// IsOver reports whether its agent can no longer take the job.
func (p Phase) IsOver() bool { return p == Ended || p == Reported }

// PhaseOf needs only the Job and its pod.
func PhaseOf(o kubejob.Observed, now time.Time) Phase {
	switch {
	case o.IsParked():
		return Parked
	case o.Outcome != "":
		return Reported
	}
	return progressOf(o, now)
}

// progressOf is the phase of a Job that has a job and no outcome. A parked one's pod goes through the same.
func progressOf(o kubejob.Observed, now time.Time) Phase {
	switch {
	case hasEnded(o, now):
		return Ended
	case isStopping(o):
		return Stopping
	case HasLaunched(o):
		return Launched
	case o.Group.Incomplete:
		return Creating
	case o.IsGateShut() && isAtGate(o.Workers, currentPod(o)):
		return Gated
	}
	return Pending
}

func hasEnded(o kubejob.Observed, now time.Time) bool {
	pod := currentPod(o)
	switch {
	case o.IsFinished(), status(pod, kubejob.AgentContainer).State.Terminated != nil:
		return true
	case o.Deleted && (o.PodGone || !HasLaunched(o)):
		return true // its pod is gone or about to go, and such a job is only ever given back
	case pod != nil && !o.PodGone:
		return false
	case o.Job.Status.Failed+o.Job.Status.Succeeded > 0:
		return true // whether or not Kubernetes gets round to finishing the Job
	case o.StoppedFor == nil || o.LivePod() != nil:
		return false
	}
	// A stopped Job makes no more pods. But a suspended one's deadline does not run, and the Job controller can stall.
	return o.IsSuspended() || !now.Before(o.QuietSince.Add(timeouts.FinishLag))
}

func isStopping(o kubejob.Observed) bool {
	if o.StoppedFor != nil || o.Deleted {
		return true
	}
	pod := currentPod(o)
	return pod != nil && (o.PodGone || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed)
}

// HasLaunched reports whether the attempt is, or has been, [Launched].
func HasLaunched(o kubejob.Observed) bool { return gateMayHaveOpened(o.Record, currentPod(o)) }

func gateMayHaveOpened(job *kubejob.Record, pod *corev1.Pod) bool {
	hasNotStarted := func(container string) bool {
		state := status(pod, container).State
		return state.Running == nil && state.Terminated == nil
	}
	return pod != nil && !job.IsGateShut() && !hasNotStarted(kubejob.AgentContainer) && !slices.ContainsFunc(job.Workers, hasNotStarted)
}

func isAtGate(workers []string, pod *corev1.Pod) bool {
	isNotRunning := func(container string) bool { return status(pod, container).State.Running == nil }
	return pod != nil && pod.DeletionTimestamp == nil && !isNotRunning(kubejob.AgentContainer) && !slices.ContainsFunc(workers, isNotRunning)
}

// Exit codes of the agent's container which show that it never had the job.
const (
	exitJobTaken      = 27
	exitStoppedAtGate = 143
)

// MayHaveAcquired reports whether it can be this attempt's agent that has or had the job.
func MayHaveAcquired(o kubejob.Observed) bool {
	pod := currentPod(o)
	if pod == nil {
		return o.Job.Status.Failed > 0 // of a pod that was never seen, it cannot be said that it did not run
	}
	exit := status(pod, kubejob.AgentContainer).State.Terminated
	if exit != nil && (exit.ExitCode == exitJobTaken || exit.ExitCode == exitStoppedAtGate || exit.StartedAt.IsZero()) {
		return false
	}
	return gateMayHaveOpened(o.Record, pod)
}

// HasRunItsJob reports whether a Job that has been reported is the one whose agent had the job.
func HasRunItsJob(o kubejob.Observed) bool {
	return (o.Outcome == kubejob.Closed || o.Outcome == kubejob.Interrupted) && MayHaveAcquired(o)
}

// currentPod leaves out a pod that was removed by suspending its Job, which goes on without it.
func currentPod(o kubejob.Observed) *corev1.Pod {
	if o.Pod == nil || (!o.PodGone && o.Pod.DeletionTimestamp == nil) {
		return o.Pod
	}
	isSuspension := func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobSuspended }
	wasSuspended := slices.ContainsFunc(o.Job.Status.Conditions, isSuspension)
	switch {
	case wasSuspended && predatesResume(o.Pod, o.Job):
		return nil
	case o.IsFinished():
		return o.Pod
	case o.IsSuspended():
		return nil
	case wasSuspended && o.Job.Status.Failed == 0 && o.StoppedFor == nil:
		return nil // until the Job counts it as failed, it may be from before a resume that was too quick to tell
	}
	return o.Pod
}

// predatesResume allows for the Job controller's making a pod just before it notes the time, in whole seconds.
func predatesResume(pod *corev1.Pod, job *batchv1.Job) bool {
	return job.Status.StartTime != nil && job.Status.StartTime.Sub(pod.CreationTimestamp.Time) > time.Second
}
