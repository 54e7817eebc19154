package standin

import (
	"encoding/json"
	"time"
)

// JobSpec describes a job to add. Every field is optional.
type JobSpec struct {
	UUID     string
	Label    string
	Command  string
	Env      map[string]string // Buildkite's own variables beat these
	BuildEnv map[string]string // and these beat those, to describe another kind of build
	Plugins  string            // BUILDKITE_PLUGINS, passed on unread
	Image    string
	Timeout  time.Duration // from the job's start

	// Queue adds a queue rule to Tags, which are key=value rules. A job with no
	// such rule is in the default queue. A queue that is new is created.
	Queue    string
	Tags     []string
	Priority int

	StepUUID      string
	StepKey       string
	ParallelIndex int
	ParallelCount int             // 0 unless the step is parallel
	Step          json.RawMessage // the step object that acquire returns, signature and all

	// Jobs with the same Pipeline and BuildNumber share a build and its meta-data.
	Pipeline     string
	PipelineUUID string // unset, it follows from Pipeline
	BuildNumber  int
	Repo         string
	Branch       string
	Commit       string
	// PullRequestRepo, if set, makes the build one of a pull request from there.
	PullRequestRepo string
}

// State is a job's state, as the Agent and Stacks APIs spell it.
type State string

// The states that a runnable command job can reach.
const (
	Scheduled State = "scheduled"
	Reserved  State = "reserved"
	Accepted  State = "accepted"
	Running   State = "running"
	Canceling State = "canceling"
	TimingOut State = "timing_out"
	Finished  State = "finished"
	Canceled  State = "canceled"
	TimedOut  State = "timed_out"
	Expired   State = "expired"
)

func (s State) runnable() bool { return s == Scheduled || s == Reserved }

func (s State) acquired() bool {
	return s == Accepted || s == Running || s == Canceling || s == TimingOut
}

func (s State) over() bool { return !s.runnable() && !s.acquired() }

// Job is a snapshot of all that Buildkite knows about a job. Its slices and
// maps are shared: read them only.
type Job struct {
	UUID  string
	Spec  JobSpec // with defaults filled in, and the queue rule among its Tags
	State State

	// CreatedOrder and AssignedOrder sort jobs by when they were created and assigned, even within one instant.
	CreatedOrder  int
	AssignedOrder int
	StartedAt     time.Time

	RetriedIn string // the UUID of the job that retries this one
	Retries   int    // which retry this one is

	ExitStatus   *int // nil until someone reports one
	Signal       string
	SignalReason string
	Log          string // as far as it has no gap, without inline timestamps
	FinishDetail string // given to the Stacks API's finish call
	FinishedBy   string // the key of the stack that made that call

	ReservedBy    string // the key of the last stack that reserved it
	ReservedUntil time.Time
	Notifications []Notification
	Annotations   []Annotation
	Acquires      []Acquire
	Transitions   []Transition
}

// Transition is a job's arrival in a state.
type Transition struct {
	State State
	At    time.Time
}

// Acquire is one agent's attempt to take a job.
type Acquire struct {
	At        time.Time
	AgentID   string
	AgentName string
	Hostname  string // in Kubernetes, the pod's name
	Tags      []string
	Won       bool
	// JobToken is set if the agent registered with a job acquisition token.
	JobToken bool
}

// Notification is a stack's note on the build page.
type Notification struct {
	At     time.Time
	Stack  string
	Detail string
}

// Annotation comes from `buildkite-agent annotate`, or from the API.
type Annotation struct {
	Context string `json:"context"`
	Style   string `json:"style"`
	Body    string `json:"body"`
}

// Over reports whether the job has reached a final state. Pass Job.Over to Wait.
func (j Job) Over() bool { return j.State.over() }

// Passed reports whether the job finished with exit status 0.
func (j Job) Passed() bool {
	return j.State == Finished && j.ExitStatus != nil && *j.ExitStatus == 0
}

// Entered returns when the job first reached a state, or the zero time.
func (j Job) Entered(state State) time.Time {
	for _, t := range j.Transitions {
		if t.State == state {
			return t.At
		}
	}
	return time.Time{}
}

// CreatedAt is when the job was scheduled.
func (j Job) CreatedAt() time.Time { return j.Transitions[0].At }

// EndedAt is zero until the job is over.
func (j Job) EndedAt() time.Time {
	if !j.Over() {
		return time.Time{}
	}
	return j.Entered(j.State)
}
