// Package buildkite holds the values that package api and its back ends share.
package buildkite

import (
	"errors"
	"time"
)

// ErrJobTaken means that an agent holds the job, or that it is over or unknown.
var ErrJobTaken = errors.New("the job is no longer waiting for an agent")

// ErrJobUnreadable means that a job is too large or malformed, and always will be.
var ErrJobUnreadable = errors.New("the job cannot be read")

// Job is a command job that waits for an agent. It is not changed once shared.
type Job struct {
	UUID string
	// Queue is the key of the job's queue, never an alias.
	Queue string
	// Priority orders jobs, highest first. It may be negative.
	Priority int
	// Tags are key=value rules.
	Tags []string
	// ScheduledAt is when the job became runnable, or failing that when it was scheduled.
	ScheduledAt time.Time

	Pipeline string
	Branch   string
	StepKey  string
	// BuildNumber is 0 if it is not known.
	BuildNumber int

	// Command and Env can be large, so a listing leaves them out.
	// A nil Env means that they have not been fetched.
	Command string
	Env     map[string]string
}

// JobToken stands in for the agent token, for one job, until it expires.
type JobToken struct {
	Value string
	// ExpiresAt is by this machine's clock, whatever Buildkite's says.
	ExpiresAt time.Time
}

// RetryRule says which jobs may be retried.
type RetryRule struct {
	// Limit is how many retries a job may have had, by anyone.
	Limit int
	// AnyFailure includes a job that ended with an exit status of its own.
	AnyFailure bool
}

// Notification is a line of progress on a job's build page.
type Notification struct {
	JobUUID string
	Detail  string
}

// Queue is a queue that a client serves.
type Queue struct {
	// Key is the queue's real key.
	Key string
	// Default is set if the configuration asked for the default queue, and not for a key.
	Default bool
}

// Page is a run of a queue's scheduled jobs, oldest first.
type Page struct {
	Jobs []*Job
	// Cursor marks the end of the page. Listing from it gives the jobs that follow.
	Cursor string
	// More is set if jobs followed when the page was read.
	More bool
	// Paused is set while the queue's dispatch is paused.
	Paused bool
}
