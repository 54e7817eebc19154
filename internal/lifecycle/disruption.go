package lifecycle

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const notTheStep = "The step is not at fault; retry the job."

// AbandonedAt is when a pod that is being deleted counts as lost with its node,
// or zero. Only its kubelet can complete the deletion, so the silence tells
// without any permission to read nodes.
func AbandonedAt(pod *corev1.Pod) time.Time {
	if pod.DeletionTimestamp == nil || ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
		return time.Time{}
	}
	return pod.DeletionTimestamp.Add(timeouts.KubeletLag)
}

func nodeLost(pod *corev1.Pod) *cause.Cause {
	return cause.Newf(cause.NodeLost, "The pod was lost with its node, %s.", pod.Spec.NodeName).Advise(notTheStep)
}

// disruption finds what the platform did to the pod, if anything.
func (f facts) disruption() *cause.Cause {
	pod := f.Pod
	if pod == nil {
		if f.Job.Status.Failed == 0 {
			return nil
		}
		return cause.Newf(cause.PodDeleted, "The pod was removed before Slipway saw why.").Advise(notTheStep)
	}

	target := ptr.Deref(podCondition(pod, corev1.DisruptionTarget), corev1.PodCondition{})
	if target.Status != corev1.ConditionTrue {
		target = corev1.PodCondition{}
	}
	node, reason := pod.Spec.NodeName, pod.Status.Reason
	isPreempted := target.Reason == corev1.PodReasonPreemptionByScheduler
	scheduler := cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
	switch {
	case isPreempted && scheduler != corev1.DefaultSchedulerName:
		return cause.Newf(cause.Preempted, "The pod was preempted on node %s by %s: %s", node, scheduler, sentence(target.Message)).
			Advise(notTheStep)
	case isPreempted, reason == "Preempting":
		return cause.Newf(cause.Preempted, "The pod was preempted on node %s by one of higher priority.", node).Advise(notTheStep)
	case target.Reason == "DeletionByPodGC", reason == "NodeLost", reason == "Terminated", reason == "NodeShutdown":
		return nodeLost(pod)
	case reason == "Evicted":
		return cause.Newf(cause.Evicted, "The pod was evicted from node %s: %s", node, pod.Status.Message).
			Advise("Request what the step uses, and retry the job.")
	case target.Reason != "":
		return cause.Newf(cause.Evicted, "The pod was evicted from node %s (%s).", node, target.Message).Advise(notTheStep)
	case reason != "" && pod.Status.Phase == corev1.PodFailed:
		return cause.Newf(cause.NodeRejected, "Node %s turned the pod away (%s): %s", node, reason, pod.Status.Message).Advise(notTheStep)
	case f.PodGone, pod.DeletionTimestamp != nil:
		return cause.Newf(cause.PodDeleted, "The pod was deleted.").Advise(notTheStep)
	}
	return nil
}
