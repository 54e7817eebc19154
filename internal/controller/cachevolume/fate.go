package cachevolume

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// fate is what becomes of a volume. Its zero value leaves it as it is.
type fate struct {
	removal removal
	// release ends its lease. With wasUsed the lease's job ran, and with wasUnreached its pod was given up for want of a node.
	release, wasUsed, wasUnreached bool
	// needsJobState makes the release conditional: the volume is deleted unless the job's state on Buildkite is finished.
	needsJobState bool
	// failedPod and failedWorker also make it conditional: the volume is deleted if that container ran out of space.
	failedPod, failedWorker string
	// architecture is the one that the job's pod reported, or empty.
	architecture string
}

// fateOfLeased decides by the Job that has the lease. isMounted says that some pod with the volume has not ended.
func fateOfLeased(job kubejob.Observed, isMounted bool, now time.Time) fate {
	switch {
	case lifecycle.BlamesItsCache(job.Record):
		return fate{removal: unusable}
	case isMounted || !isOver(job):
		return fate{}
	case !job.IsParked() && lifecycle.MayHaveDamagedCache(job):
		return fate{removal: damaged}
	case now.Before(stoppedBy(job)):
		return fate{}
	case job.IsParked():
		return fate{release: true}
	case lifecycle.CouldNotReachItsCache(job.Record):
		return fate{release: true, wasUnreached: true}
	}
	architecture := lifecycle.ReadArchitecture(job.Pod)
	if architecture != "" && job.Cache.Architecture != "" && architecture != job.Cache.Architecture {
		return fate{removal: mixed}
	}
	f := fate{
		release: true, wasUsed: job.Job.Status.Succeeded > 0 || (job.Pod != nil && job.Pod.Spec.NodeName != ""),
		needsJobState: lifecycle.MayHaveBeenCancelled(job), architecture: architecture, failedWorker: findFailedWorker(job),
	}
	if f.failedWorker != "" {
		f.failedPod = job.Pod.Name
	}
	return f
}

// isOver waits for the report of a Job that failed, which may find its volume at fault.
func isOver(job kubejob.Observed) bool {
	return job.Deleted || (job.IsFinished() && (!job.HasFailed() || job.Outcome != "" || job.IsParked()))
}

// stoppedBy is when nothing of a Job that is over can still be running. A pod that is deleted by
// force outlives its object, and a Job that is deleted unfinished may have a pod on its way.
func stoppedBy(job kubejob.Observed) time.Time {
	pod := job.Pod
	neverRan := pod == nil || pod.Spec.NodeName == ""
	if (job.IsFinished() && neverRan) || (pod != nil && hasEnded(pod)) {
		return time.Time{}
	}
	var grace int64
	if !neverRan {
		grace = ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	}
	return job.QuietSince.Add(time.Duration(grace)*time.Second + timeouts.KubeletLag)
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
