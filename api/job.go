package api

import (
	"context"
	"errors"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

type (
	// Job is a command job that waits for an agent. It is not changed once
	// shared. Its Command and Env are set only by [Client.Fetch].
	Job = buildkite.Job

	// JobState is a job's state on Buildkite, in lower case. Its methods Waiting, Acquired and Over group the states; the empty state
	// means an unknown job.
	JobState = buildkite.JobState

	// JobToken is a job acquisition token.
	JobToken = buildkite.JobToken

	// RetryRule says which jobs [Client.Retry] retries.
	RetryRule = buildkite.RetryRule

	// Notification is a line of progress on a job's build page.
	Notification = buildkite.Notification

	// Queue is a queue that a [Client] serves.
	Queue = buildkite.Queue

	// Page is a run of a queue's scheduled jobs, oldest first.
	Page = buildkite.Page
)

// The states of a runnable job.
const (
	JobScheduled = buildkite.JobScheduled
	JobReserved  = buildkite.JobReserved
	JobAssigned  = buildkite.JobAssigned
	JobAccepted  = buildkite.JobAccepted
	JobRunning   = buildkite.JobRunning
	JobCanceling = buildkite.JobCanceling
	JobTimingOut = buildkite.JobTimingOut
	JobFinished  = buildkite.JobFinished
	JobCanceled  = buildkite.JobCanceled
	JobTimedOut  = buildkite.JobTimedOut
	JobExpired   = buildkite.JobExpired
)

// ErrJobTaken means that an agent holds the job, or that it is over or unknown.
var ErrJobTaken = buildkite.ErrJobTaken

// ErrJobUnreadable means that a job is too large or malformed, and always will be.
var ErrJobUnreadable = buildkite.ErrJobUnreadable

// IsTransient reports whether a call that returned err may succeed if it is
// made again later. That includes a call whose context ended.
func IsTransient(err error) bool {
	return rest.IsTransient(err) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}
