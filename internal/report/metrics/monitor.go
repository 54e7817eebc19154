package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Monitor describes the polling of Buildkite.
type Monitor struct {
	Up           prometheus.Gauge
	Queries      prometheus.Counter
	QueryErrors  prometheus.Counter
	QuerySeconds prometheus.Histogram

	JobsReturned    prometheus.Counter
	JobsFilteredOut prometheus.Counter
	JobsHandled     prometheus.Counter
	HandlerCalls    prometheus.Counter
}

// NewMonitor registers the monitor's metrics.
func NewMonitor(r prometheus.Registerer) *Monitor {
	const prefix = "buildkite_monitor_"
	counter := func(name, help string) prometheus.Counter { return newCounter(r, prefix+name, help) }
	return &Monitor{
		Up:           promauto.With(r).NewGauge(prometheus.GaugeOpts{Name: prefix + "monitor_up", Help: "1 while Buildkite is being polled."}),
		Queries:      counter("job_queries_total", "Polls of a queue."),
		QueryErrors:  counter("job_query_errors_total", "Polls that failed."),
		QuerySeconds: newSecondsHistogram(r, prefix+"job_query_seconds", "Duration of a poll, with all its pages and waits for the rate limit."),

		JobsReturned:    counter("jobs_returned_total", "Jobs listed, counted on every poll that reads them."),
		JobsFilteredOut: counter("jobs_filtered_out_total", "Listed jobs whose tags do not match."),
		JobsHandled:     counter("jobs_handled_total", "Listed jobs whose tags match."),
		HandlerCalls:    counter("job_handler_calls_total", "Polls that found a matching job."),
	}
}
