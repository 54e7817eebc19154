package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// Watcher holds the completion watcher's metrics. agent-stack-k8s has three
// watchers, whose names these keep.
type Watcher struct {
	Replacements, Interruptions *prometheus.CounterVec // by cause
	JobEvents, PodEvents        WatchEvents

	jobFailures, podFailures                Failures
	stalled, podlessEnded                   prometheus.Counter
	finishedWithoutPod, failedBeforeAcquire prometheus.Counter
	leftovers                               prometheus.Counter
	podlessErrors, leftoverErrors           *prometheus.CounterVec
	podsEnded, podErrors                    *prometheus.CounterVec
}

// Census counts the unfinished Jobs.
type Census struct {
	WithoutPod int // started, but with no pod
	WithPod    int
	OnTheWay   int // whose agent has not started
}

// NewWatcher registers the completion watcher's metrics. census is called at each scrape.
func NewWatcher(r prometheus.Registerer, census func() Census) *Watcher {
	newGaugeFunc(r, "buildkite_job_watcher_num_stalling_jobs", "Started Jobs without a pod.", func() int { return census().WithoutPod })
	newGaugeFunc(r, "buildkite_pod_watcher_num_watching_for_image_failure", "Pods of unfinished Jobs.", func() int { return census().WithPod })
	newGaugeFunc(r, "buildkite_pod_watcher_num_job_cancel_checkers",
		"Jobs that are checked for cancellation because their agent has not started.",
		func() int { return census().OnTheWay })
	return &Watcher{
		Replacements: newCounterVec(r, "slipway_pod_replacements_total", "Pods lost before their agent had the job, and replaced.", "cause"),
		Interruptions: fromZero(newCounterVec(r, "slipway_job_interruptions_total",
			"Running jobs that were cut short by something that the agent cannot see.", "cause")),

		stalled:            newCounter(r, "buildkite_job_watcher_jobs_stalled_without_pod_total", "Jobs that had no pod for too long."),
		podlessEnded:       newCounter(r, "buildkite_job_watcher_cleanups_total", "Jobs without a pod that Slipway ended."),
		podlessErrors:      newCounterVec(r, "buildkite_job_watcher_cleanup_errors_total", "Errors in ending those Jobs.", "reason"),
		jobFailures:        newFailures(r, "buildkite_job_watcher", "because their Job had no pod or lost it"),
		podFailures:        newFailures(r, "buildkite_pod_watcher", "because their pod could not start"),
		finishedWithoutPod: newCounter(r, "buildkite_job_watcher_jobs_finished_without_pod_total", "Jobs that ended without ever having a pod."),
		failedBeforeAcquire: newCounter(r, "buildkite_job_watcher_jobs_failed_before_agent_acquire_total",
			"Pods that failed before the agent took the job."),

		leftovers:      newCounter(r, "buildkite_completion_watcher_cleanups_total", "Jobs ended because containers outlived the agent."),
		leftoverErrors: newCounterVec(r, "buildkite_completion_watcher_cleanup_errors_total", "Errors in ending those Jobs.", "reason"),
		podsEnded:      newCounterVec(r, "buildkite_pod_watcher_pods_forcefully_deleted_total", "Pods that Slipway ended.", "delete_reason"),
		podErrors: newCounterVec(r, "buildkite_pod_watcher_pods_forceful_deletion_errors_total",
			"Errors in ending those pods.", "delete_reason", "error_reason"),

		JobEvents: newWatchEvents(r, "buildkite_job_watcher", "Job"),
		PodEvents: newWatchEvents(r, "buildkite_pod_watcher", "Pod"),
	}
}

// FailuresFor picks the counters of a failure: the pod's if it could not start, else the Job's.
func (w *Watcher) FailuresFor(kind cause.Kind, hadPod bool) Failures {
	if hadPod && !kind.IsPlatformFault() {
		return w.podFailures
	}
	return w.jobFailures
}

// CountEnding counts a Job whose job had to be failed.
func (w *Watcher) CountEnding(hadPod, stopped bool) {
	switch {
	case stopped && !hadPod:
		w.stalled.Inc()
	case !hadPod:
		w.finishedWithoutPod.Inc()
	case !stopped:
		w.failedBeforeAcquire.Inc()
	}
}

// CountStop counts a try at ending a Job before its time.
func (w *Watcher) CountStop(why cause.Kind, hasPod bool, err error) {
	switch {
	case hasPod && err == nil:
		w.podsEnded.WithLabelValues(deleteReason(why)).Inc()
	case hasPod:
		w.podErrors.WithLabelValues(deleteReason(why), ReasonOf(err)).Inc()
	case err == nil:
		w.podlessEnded.Inc()
	default:
		w.podlessErrors.WithLabelValues(ReasonOf(err)).Inc()
	}
}

// CountLeftovers counts a try at ending containers that outlived their agent.
func (w *Watcher) CountLeftovers(err error) {
	if err == nil {
		w.leftovers.Inc()
	} else {
		w.leftoverErrors.WithLabelValues(ReasonOf(err)).Inc()
	}
}

// deleteReason is agent-stack-k8s's word for a cause, where it has one.
func deleteReason(why cause.Kind) string {
	switch why {
	case cause.ImagePull, cause.MissingObject, cause.ContainerFailed:
		return "image_pull_failure"
	case cause.PendingTimeout:
		return "pending_timeout"
	case cause.Outlived:
		return "job_cancelled"
	default:
		return string(why)
	}
}

// NewPhases times the phases of a job's start.
func NewPhases(r prometheus.Registerer) *prometheus.HistogramVec {
	opts := seconds("slipway_job_phase_seconds", "Time that jobs spent in each phase of their start.")
	return promauto.With(r).NewHistogramVec(opts, []string{"phase"})
}

// fromZero makes every cause's series at once, since an alert sees no increase in one that has just appeared.
func fromZero(byCause *prometheus.CounterVec) *prometheus.CounterVec {
	for _, kind := range cause.Failures() {
		byCause.WithLabelValues(string(kind))
	}
	return byCause
}
