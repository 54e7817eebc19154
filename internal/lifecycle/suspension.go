package lifecycle

import (
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// The kinds of object in which batch schedulers tell what they think of a Job.
const (
	Workload = "Workload" // Kueue's
	PodGroup = "PodGroup" // Volcano's
)

// object is empty if the Job owns none of that kind.
func (f facts) object(kind string) Object {
	if i := slices.IndexFunc(f.Objects, func(o Object) bool { return o.Kind == kind }); i >= 0 {
		return f.Objects[i]
	}
	return Object{}
}

func sentence(words string) string { return strings.TrimSuffix(strings.TrimSpace(words), ".") + "." }

func (f facts) suspension() *cause.Cause {
	switch queue, workload := f.KueueQueue, f.object(Workload); {
	case queue == "":
		return cause.Newf(cause.Suspended, "The Job is suspended, and waits for the cluster's batch scheduler to admit it.")
	case workload.Waiting != "":
		return cause.Newf(cause.Suspended, "Waiting in Kueue's queue %s: %s", queue, sentence(workload.Waiting))
	case workload.Kind == "" && len(f.Config.Kueue.Queues) > 0:
		return cause.Newf(cause.Suspended, "Waiting for Kueue to take up the Job, for its queue %s.", queue).
			Advise("If this lasts, check that Kueue runs, and that the Job's WorkloadPriorityClass exists.")
	default:
		return cause.Newf(cause.Suspended, "Waiting in Kueue's queue %s.", queue)
	}
}

func (f facts) deactivation() *cause.Cause {
	if workload := f.object(Workload); workload.Failure != "" {
		return cause.Newf(cause.Deactivated, "Kueue has deactivated the job's Workload: %s", sentence(workload.Failure)).
			Advise("Retry the job, or ask the cluster's operator.")
	}
	return nil
}

// eviction is set if suspending the Job has taken a pod whose agent may have had the job.
func (f facts) eviction() *cause.Cause {
	if !gateMayHaveOpened(f.Record, f.suspendedPod) {
		return nil
	}
	if f.PodGone && !f.Remote.UntakenAt.Before(f.PodGoneAt) {
		return nil // it has gone without the job
	}
	if why := f.deactivation(); why != nil {
		return why
	}
	if workload := f.object(Workload); workload.Eviction != "" {
		return cause.Newf(cause.Preempted, "Kueue evicted the job: %s", sentence(workload.Eviction)).Advise(notTheStep)
	}
	if !f.IsSuspended() {
		// Something else deleted the pod, such as a drain, and the Job controller has yet to count it.
		f.Pod = f.suspendedPod
		return f.disruption()
	}
	return cause.Newf(cause.Preempted, "The Job was suspended while it ran, as a batch scheduler does to evict it.").Advise(notTheStep)
}

// nodeless explains a pod that has no node. A group that Volcano has yet to admit has a place
// in its queue, which is worth keeping. One that it says nothing of may never be looked at.
func (f facts) nodeless() obstacle {
	o := obstacle{cause: unschedulable(f.Pod), local: true, nodeless: true}
	switch group := f.object(PodGroup); {
	case group.Kind == "":
	case !group.Ready && group.Waiting != "":
		why := cause.Newf(cause.Suspended, "Waiting in Volcano's queue: %s", sentence(group.Waiting))
		return obstacle{cause: why, endless: true, local: true}
	case group.Waiting != "":
		o.cause = cause.Newf(cause.Unschedulable, "Waiting for Volcano to place the job: %s", sentence(group.Waiting))
	case !IsUnschedulable(f.Pod):
		o.cause = cause.Newf(cause.Starting, "Waiting for Volcano to take up the job.").
			Advise("If this lasts, check that its scheduler runs, and that the queue exists.")
	}
	return o
}
