package metrics

import "github.com/prometheus/client_golang/prometheus"

// Scheduler holds the metrics of creating Jobs.
type Scheduler struct {
	Creates, Created prometheus.Counter
	CreateErrors     *prometheus.CounterVec
	Failures         Failures
}

// NewScheduler registers the metrics of creating Jobs.
func NewScheduler(r prometheus.Registerer) *Scheduler {
	return &Scheduler{
		Creates:      newCounter(r, "buildkite_scheduler_job_create_calls_total", "Job creations tried."),
		Created:      newCounter(r, "buildkite_scheduler_job_create_success_total", "Jobs created."),
		CreateErrors: newCounterVec(r, "buildkite_scheduler_job_create_errors_total", "Job creations that failed.", "reason"),
		Failures:     newFailures(r, "buildkite_scheduler", "before they had a Job"),
	}
}

// Failures counts the jobs that Slipway fails on Buildkite at one stage.
type Failures struct {
	Reported, Errors prometheus.Counter
	// ByCause is shared by all stages.
	ByCause *prometheus.CounterVec
}

func newFailures(r prometheus.Registerer, prefix, when string) Failures {
	return Failures{
		Reported: newCounter(r, prefix+"_jobs_failed_on_buildkite_total", "Jobs failed on Buildkite "+when+"."),
		Errors:   newCounter(r, prefix+"_job_fail_on_buildkite_errors_total", "Errors in failing jobs "+when+"."),
		ByCause:  fromZero(sharedCounterVec(r, "slipway_job_failures_total", "Jobs that Slipway failed, by cause.", "cause")),
	}
}

// NewWaits returns the count of waits by cause, which all stages share.
func NewWaits(r prometheus.Registerer) *prometheus.CounterVec {
	return sharedCounterVec(r, "slipway_job_waits_total", "Times that a job was given a new reason for waiting.", "cause")
}
