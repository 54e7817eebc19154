package buildkite

// JobState is a job's state on Buildkite, in lower case. The empty state means that Buildkite does not know the job. For that state,
// and those before a job is runnable, Waiting, Acquired and Over are all false.
type JobState string

// The states of a runnable job.
const (
	JobScheduled JobState = "scheduled"
	JobReserved  JobState = "reserved"
	JobAssigned  JobState = "assigned"
	JobAccepted  JobState = "accepted"
	JobRunning   JobState = "running"
	JobCanceling JobState = "canceling"
	JobTimingOut JobState = "timing_out"
	JobFinished  JobState = "finished"
	JobCanceled  JobState = "canceled"
	JobTimedOut  JobState = "timed_out"
	JobExpired   JobState = "expired"
)

// Waiting reports whether an agent could acquire the job.
func (s JobState) Waiting() bool {
	return s == JobScheduled || s == JobReserved
}

// Acquired reports whether an agent has the job.
func (s JobState) Acquired() bool {
	switch s {
	case JobAssigned, JobAccepted, JobRunning, JobCanceling, JobTimingOut:
		return true
	default:
		return false
	}
}

// Over reports whether the job has ended, whether or not it ran.
func (s JobState) Over() bool {
	switch s {
	case JobFinished, JobCanceled, JobTimedOut, JobExpired, "skipped", "broken", "waiting_failed", "blocked_failed":
		return true
	default:
		return false
	}
}

// SignalReason is the reason to give for a job that Slipway finishes itself. A job that passes has none.
func SignalReason(exitStatus int) string {
	if exitStatus == 0 {
		return ""
	}
	return "stack_error"
}
