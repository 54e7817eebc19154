package render

import (
	"strconv"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// deriveTimers fits the agent's cancellation into the pod's grace period.
func (d *draft) deriveTimers() {
	if d.pod.TerminationGracePeriodSeconds != nil {
		d.annotations[kubejob.OwnGraceAnnotation] = "true"
	} else {
		d.pod.TerminationGracePeriodSeconds = new(int64(d.Config.DefaultTerminationGracePeriodSeconds))
	}
	const (
		totalVar  = "BUILDKITE_CANCEL_GRACE_PERIOD"
		signalVar = "BUILDKITE_SIGNAL_GRACE_PERIOD_SECONDS"
		// cleanupSeconds is kept for uploading the log and finishing the job.
		cleanupSeconds = 10
	)
	agent := d.container(kubejob.AgentContainer)
	given := func(name string, otherwise int64) int64 {
		if n, err := strconv.ParseInt(envValue(agent, name), 10, 32); err == nil && n >= 0 {
			return n
		}
		return otherwise
	}
	total := given(totalVar, d.cancelSeconds())
	signal := given(signalVar, max(total-cleanupSeconds, 0))
	total = max(total, signal+1) // or the agent refuses to start

	// Agent v3 reads the first two and v4 the others.
	defaultEnv(agent,
		envVar(totalVar, strconv.FormatInt(total, 10)),
		envVar(signalVar, strconv.FormatInt(signal, 10)),
		envVar("BUILDKITE_CANCEL_SIGNAL_TIMEOUT", strconv.FormatInt(signal, 10)+"s"),
		envVar("BUILDKITE_CANCEL_CLEANUP_TIMEOUT", strconv.FormatInt(total-signal, 10)+"s"),
	)
}
