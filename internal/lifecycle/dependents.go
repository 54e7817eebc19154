package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Object is the state of an object that a Job owns. Each text is empty if it does not apply.
type Object struct {
	Kind, Name string
	Ready      bool
	// Waiting is what its controller says that it lacks, and Refusal why the API server refuses its pods.
	Waiting, Refusal string
	// Failure is why it will never be ready.
	Failure string
	// Eviction is why its scheduler took its place away.
	Eviction string
	// Literals are the values in it that Refusal and Failure may quote, and that must not be shown.
	Literals []string
}

func (o Object) id() string { return o.Kind + "/" + o.Name }

// failedObject fails a job that has not started, since it would wait for ever.
func (f facts) failedObject() *cause.Cause {
	for _, o := range f.Objects {
		if o.Failure != "" && o.Kind != Workload {
			failure := sentence(redact.Refusal(o.Failure, o.Literals))
			why := cause.Newf(cause.ObjectFailed, "%s failed before the step could start: %s", o.id(), failure)
			if workers := f.failedDependents(); workers != nil {
				why.Message += " " + workers.Message
			}
			return why.Advise("Correct it under resources in the step.")
		}
	}
	return nil
}

// unreadyObject explains the first object that the gate waits for, by one of the pods if they tell.
func (f facts) unreadyObject() obstacle {
	for _, id := range f.Group.Awaited {
		var state Object
		if i := slices.IndexFunc(f.Objects, func(o Object) bool { return o.id() == id }); i >= 0 {
			state = f.Objects[i]
		}
		if state.Ready {
			continue
		}
		if state.Refusal != "" {
			o := f.refused(state.Refusal)
			o.cause = o.cause.Showing(redact.Refusal(o.cause.Quote, state.Literals))
			return about(id, o)
		}
		if state.Waiting != "" {
			return waiting(cause.Newf(cause.Gathering, "Waiting for Kueue to admit %s: %s", id, sentence(state.Waiting)))
		}
		if o := f.troubleOfDependentPods(); o.cause != nil {
			return o
		}
		return waiting(cause.Newf(cause.Gathering, "Waiting for %s to be ready.", id))
	}
	return obstacle{}
}

func (f facts) troubleOfDependentPods() (worst obstacle) {
	for _, pod := range f.livingPods() {
		theirs := f.aboutDependent(pod)
		o := theirs.containerObstacle()
		if IsUnschedulable(pod) {
			o = obstacle{cause: unschedulable(pod), local: true, nodeless: true}
		}
		for _, s := range statuses(pod) {
			if crash := s.LastTerminationState.Terminated; crash != nil && s.State.Running == nil && s.RestartCount >= sidecarRestarts {
				o = failing(theirs.exited(s.Name, crash), 0)
			}
		}
		if o.cause != nil && (worst.cause == nil || (o.fatal && !worst.fatal)) {
			worst = about("Pod "+pod.Name, o)
		}
	}
	return worst
}

// aboutDependent lets the pod of one of its objects be diagnosed as its own would be.
func (f facts) aboutDependent(pod *corev1.Pod) facts {
	f.Pod, f.PodGone, f.Events = pod, false, nil
	return f
}

// about says whose obstacle it is. Logs and quotes are left out, since only those of the job's own pod can be masked.
func about(subject string, o obstacle) obstacle {
	o.cause = &cause.Cause{Kind: o.cause.Kind, Message: subject + ", of the step's resources: " + o.cause.Message, Advice: o.cause.Advice}
	return o
}

// failedDependents names the pods of the job's objects in which a container has failed, or is nil.
func (f facts) failedDependents() *cause.Cause {
	const mostNamed = 3
	var failures []string
	for _, pod := range f.livingPods() {
		if how := f.failureOf(pod); how != "" && len(failures) < mostNamed {
			failures = append(failures, fmt.Sprintf("Worker %s failed: %s", pod.Name, how))
		}
	}
	for _, o := range f.Objects {
		if o.Eviction != "" && o.Kind != Workload {
			failures = append(failures, fmt.Sprintf("Kueue evicted %s: %s", o.id(), sentence(o.Eviction)))
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return cause.Newf(cause.ObjectFailed, "%s", strings.Join(failures, " "))
}

func (f facts) failureOf(pod *corev1.Pod) string {
	for _, s := range statuses(pod) {
		if exit := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated); exit != nil && exit.ExitCode != 0 && !isSidecar(pod, s.Name) {
			return f.aboutDependent(pod).exited(s.Name, exit).Message
		}
	}
	if pod.Status.Phase == corev1.PodFailed {
		return sentence(cmp.Or(pod.Status.Message, pod.Status.Reason))
	}
	return ""
}

// livingPods leaves out those that are being removed, and sorts the rest so that the same is blamed each time.
func (f facts) livingPods() []*corev1.Pod {
	pods := slices.DeleteFunc(slices.Clone(f.DependentPods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}
