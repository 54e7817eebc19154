package metrics

import "github.com/prometheus/client_golang/prometheus"

// Limiter holds the limiter's metrics.
type Limiter struct {
	Admitted prometheus.Counter
	Errors   *prometheus.CounterVec
	EndToEnd prometheus.Histogram
	Events   WatchEvents
	Tenants  Tenants

	FailedReservations, UnreservedJobs prometheus.Counter
}

// Load is what the limiter holds.
type Load struct {
	MaxInFlight       int
	Waiting, InFlight int
	WithJob           int // jobs that have a Job, finished or not
}

func (l Load) free() int { return max(l.MaxInFlight-l.InFlight, 0) }

// NewLimiter registers the limiter's metrics. load is called at each scrape.
func NewLimiter(r prometheus.Registerer, load func() Load) *Limiter {
	newGaugeFunc(r, "buildkite_limiter_max_in_flight", "Cap on unfinished Jobs; 0 means none.", func() int { return load().MaxInFlight })
	newGaugeFunc(r, "buildkite_limiter_work_queue_length", "Jobs waiting for a slot.", func() int { return load().Waiting })
	newGaugeFunc(r, "buildkite_limiter_tokens_available", "Free slots; 0 when there is no cap.", func() int { return load().free() })
	newGaugeFunc(r, "buildkite_deduper_jobs_running", "Jobs that exist, finished ones included.", func() int { return load().WithJob })
	newGaugeFunc(r, "slipway_jobs_in_flight", "Jobs that have an unfinished Job or are about to.", func() int { return load().InFlight })
	return &Limiter{
		Admitted: newCounter(r, "buildkite_limiter_job_handler_calls_total", "Jobs given a slot."),
		Errors:   newCounterVec(r, "buildkite_limiter_job_handler_errors_total", "Jobs given a slot that got no Job.", "reason"),
		EndToEnd: newSecondsHistogram(r, "buildkite_job_end_to_end_seconds", "Time from the poll that found a job to the creation of its Job."),
		Events:   newWatchEvents(r, "buildkite_limiter", "Job"),

		FailedReservations: newCounter(r, "buildkite_monitor_job_handler_errors_total", "Batches whose reservation failed."),
		UnreservedJobs:     newCounter(r, "buildkite_monitor_jobs_handled_errors_total", "Jobs in batches whose reservation failed."),
	}
}
