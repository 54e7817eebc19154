package lifecycle

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// waitsForANode is how many times caches.wait a pod with a used volume may wait for a node, if the scheduler does not blame the volume.
// That lets an autoscaler bring one. It cannot if the volume is on a node that is full, so the wait has to end.
const waitsForANode = 4

var (
	// cachePart marks a cause for which the volume itself is to blame, and is deleted.
	cachePart = cause.VolumePart(kubejob.CacheVolume)

	// These are the scheduler's reasons against some node. It looks at volumes only on nodes that have room.
	aboutVolumes = regexp.MustCompile(`(?i)volume|free storage`)
	aboutRoom    = regexp.MustCompile(`Insufficient |Too many pods|max volume count|free ports|pod (anti-)?affinity|topology spread`)
)

// cacheLimits say when a pod stops waiting for its cache volume.
func (f facts) cacheLimits(o obstacle) []limit {
	if f.Cache.Claim == "" || f.Pod == nil || o.endless {
		return nil
	}
	if f.failsToMountCache() {
		return []limit{{f.Now, cause.Newf(cause.CacheUnusable, "The node cannot make directories on its cache volume.").In(cachePart)}}
	}
	// Both waits end well before the job would be failed for not starting.
	longest := f.Config.PodPendingTimeout / 2
	wait := min(f.Config.Caches.WithDefaults().Wait, longest)
	if f.Pod.Spec.NodeName == "" {
		return []limit{f.provisionLimit(wait, longest)}
	}
	isAnotherVolume := o.cause.Part.Kind == cause.Volume && o.cause.Part != cachePart
	isMounted := f.isSetUp() || f.latestEvent("FailedCreatePodSandBox", "") != nil // the kubelet mounts first
	if o.fatal || isAnotherVolume || isMounted {
		return nil
	}
	why := cause.Newf(cause.CacheUnavailable, "Its cache volume was not attached within %v.", wait)
	return []limit{{f.scheduledAt().Add(wait), why.In(cachePart)}}
}

// provisionLimit is for a pod that has no node. One is given a node only once its volume exists and can be reached from there.
func (f facts) provisionLimit(wait, longest time.Duration) limit {
	var reasons string
	if IsUnschedulable(f.Pod) {
		reasons = podCondition(f.Pod, corev1.PodScheduled).Message
	}
	after := func(what string) *cause.Cause { return cause.Newf(cause.CacheUnavailable, "%s within %v.", what, wait) }
	isHeldByVolume, giveUpAt := reasons == "" || aboutVolumes.MatchString(reasons), f.pendingSince().Add(wait)
	switch {
	case isHeldByVolume && f.Cache.IsNew:
		return limit{giveUpAt, after("Its cache volume was not provided").In(cachePart)}
	case isHeldByVolume && (reasons == "" || aboutRoom.MatchString(reasons)):
		return limit{giveUpAt, after("No node that reaches its cache volume took the pod")} // the volume's node may only be busy
	case isHeldByVolume:
		return limit{giveUpAt, after("No node could reach its cache volume").In(cachePart)}
	case !f.Cache.IsNew:
		longest = min(waitsForANode*wait, longest)
	}
	why := cause.Newf(cause.CacheUnavailable, "No node had room for the pod within %v, and its cache volume may limit the choice.", longest)
	return limit{f.pendingSince().Add(longest), why}
}

func (f facts) scheduledAt() time.Time {
	if scheduled := podCondition(f.Pod, corev1.PodScheduled); scheduled != nil {
		return latest(scheduled.LastTransitionTime.Time, f.pendingSince())
	}
	return f.pendingSince()
}

// failsToMountCache sees the kubelet's failure to prepare a subPath, as on a volume that is read-only or has no room.
func (f facts) failsToMountCache() bool {
	return slices.ContainsFunc(statuses(f.Pod), func(s corev1.ContainerStatus) bool {
		return s.State.Waiting != nil && strings.Contains(s.State.Waiting.Message, `volumeMount "`+kubejob.CacheVolume+`"`)
	})
}

// refusedCache passes on the termination message in which a gate says why it will not use the volume.
func (f facts) refusedCache() *cause.Cause {
	for _, container := range []string{kubejob.CopyAgentContainer, kubejob.AgentContainer} {
		exit := status(f.Pod, container).State.Terminated
		if f.Cache.Claim != "" && exit != nil && exit.ExitCode == kubejob.ExitCacheUnusable && exit.Message != "" {
			return cause.Newf(cause.CacheUnusable, "%.300s", strings.TrimSpace(exit.Message)).In(cachePart)
		}
	}
	return nil
}

// blameCache spares a job that is about to be failed for what its cache volume may have caused.
// If the volume is innocent, the job meets the same trouble without it.
func (f facts) blameCache(why *cause.Cause) *cause.Cause {
	sidecar := cmp.Or(why.Container, why.Part.Name)
	switch {
	case why.Kind == cause.Rejected && f.Cache.IsNew && !f.Metering.IsResized:
		return cause.Newf(cause.CacheUnavailable, "Kubernetes refused the pod, which had a cache volume.").In(cachePart)
	case (why.Kind == cause.ContainerFailed || why.Kind == cause.PendingTimeout) && slices.Contains(f.Cache.Sidecars, sidecar):
		return cause.Newf(cause.CacheUnusable, "Sidecar %s did not start with its cache.", sidecar).In(cachePart)
	}
	return why
}

// BlamesItsCache reports whether a Job was stopped because its volume did not work.
func BlamesItsCache(job *kubejob.Record) bool {
	return job.StoppedFor != nil && !job.StoppedFor.IsFromMember && job.StoppedFor.Part == cachePart
}

// CouldNotReachItsCache reports whether a Job was stopped for want of a node, which may or may not be its volume's fault.
func CouldNotReachItsCache(job *kubejob.Record) bool {
	why := job.StoppedFor
	return why != nil && !why.IsFromMember && why.Kind == cause.CacheUnavailable && why.Part != cachePart
}

// MayHaveDamagedCache reports whether anything that writes to a Job's volume was killed or lost, and so may have left a file
// half written. A command that fails by itself does no damage. A checkout that fails may have been misled by what was kept.
func MayHaveDamagedCache(job kubejob.Observed) bool {
	pod := job.Pod
	switch {
	case pod == nil:
		return job.Job.Status.Failed > 0
	case pod.Spec.NodeName == "":
		return false
	case slices.ContainsFunc(job.Cache.Sidecars, func(name string) bool { return crashedOrWasKilled(status(pod, name)) }):
		return true
	}
	agent := status(pod, kubejob.AgentContainer).State.Terminated
	switch {
	case agent == nil:
		return true
	case agent.ExitCode == exitJobTaken || agent.ExitCode == exitStoppedAtGate:
		return false
	case agent.StartedAt.IsZero(): // it never ran, unless its node has lost track of it
		return pod.Status.Reason != "" || podCondition(pod, corev1.DisruptionTarget) != nil
	}
	return slices.ContainsFunc(job.Workers, func(name string) bool {
		exit := status(pod, name).State.Terminated
		return exit == nil || wasStopped(exit) || (name == kubejob.CheckoutContainer && exit.ExitCode != 0) ||
			(exit.ExitCode == exitAmbiguous && wasAgentStopped(job, exit.FinishedAt.Time))
	})
}

// MayHaveBeenCancelled reports whether a worker exited with exitAmbiguous. Only the job's state on Buildkite then tells
// a cancellation or a timeout from a command's own exit status.
func MayHaveBeenCancelled(job kubejob.Observed) bool {
	return job.Pod != nil && slices.ContainsFunc(job.Workers, func(name string) bool {
		exit := status(job.Pod, name).State.Terminated
		return exit != nil && exit.ExitCode == exitAmbiguous
	})
}

// wasAgentStopped reports whether Kubernetes or the gate may have stopped the agent, which has terminated, by workerExitTime.
// The agent then cancels its command, and the job's state on Buildkite is finished all the same.
func wasAgentStopped(job kubejob.Observed, workerExitTime time.Time) bool {
	pod := job.Pod
	if pod.DeletionTimestamp != nil {
		gracePeriod := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
		if requestedAt := pod.DeletionTimestamp.Add(-gracePeriod); !requestedAt.After(workerExitTime) {
			return true
		}
	}
	agent := status(pod, kubejob.AgentContainer).State.Terminated
	_, stopReason := parseAgentMessage(agent)
	return wasStopped(agent) || stopReason != "" || pod.Status.Reason != "" || podCondition(pod, corev1.DisruptionTarget) != nil ||
		(job.StoppedFor != nil && job.StoppedFor.Kind != cause.Outlived)
}

// Exit codes of a process that was stopped from outside.
const (
	exitInterrupted = 130
	exitKilled      = 137
	exitTerminated  = 143
)

// exitAmbiguous is the exit code of a worker whose command was cancelled or timed out, or exited with 255 itself, as ssh does.
const exitAmbiguous = 255

func wasStopped(exit *corev1.ContainerStateTerminated) bool {
	return slices.Contains([]int32{exitInterrupted, exitKilled, exitTerminated}, exit.ExitCode) || exit.Reason == "OOMKilled"
}

// crashedOrWasKilled is for a sidecar, of which SIGTERM is the ordinary end.
func crashedOrWasKilled(sidecar corev1.ContainerStatus) bool {
	exit := sidecar.State.Terminated
	wasKilled := exit != nil && exit.ExitCode == exitKilled && !exit.StartedAt.IsZero()
	return sidecar.RestartCount > 0 || sidecar.State.Running != nil || wasKilled
}
