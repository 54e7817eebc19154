// Package lifecycle says where an attempt at a job stands, and what to do about it next. It does no I/O.
//
// [PhaseOf] gives the phase, [Examine] finds what is in the attempt's way, and [Next] turns both
// into one [Action]. The executor gathers their inputs and carries out the action.
package lifecycle

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Attempt is all that the cluster and the executor know about one Job.
type Attempt struct {
	kubejob.Observed
	// Events are the warnings and the image pulls of the Job and its pod, in no order.
	Events []*corev1.Event
	// Objects are those that the Job owns and that have a state, and DependentPods are their pods.
	Objects       []Object
	DependentPods []*corev1.Pod
	// Siblings are the other Jobs of its group.
	Siblings []Member
	// OlderGangWaits reports whether a gang that came first also lacks room. It may be nil.
	OlderGangWaits func() bool
	// HasSuccessor is set once a later attempt at its job has a Job.
	HasSuccessor bool

	Memory Memory
	Config *api.Config
}

// IsLastOfGroup reports whether every other Job of its group has ended.
func (a Attempt) IsLastOfGroup(now time.Time) bool {
	return !slices.ContainsFunc(a.Siblings, func(m Member) bool { return !hasEnded(m.Observed, now) })
}

// Memory is what the executor has done about a Job that leaves no trace on it.
// Losing it, as in a restart, costs a few repeated calls.
type Memory struct {
	Token     Token
	FirstSeen Sightings
	// UnlaunchedAt is the last time at which the agent was seen not to have started.
	UnlaunchedAt time.Time
	// NotifiedAt is when the pod was last told to look at its ticket.
	NotifiedAt time.Time
	// Quote is the last [cause.Cause.Quote] that was masked, and MaskedQuote what may be shown of it.
	Quote, MaskedQuote string
	// IsCleanedUp is set once its dependents and its ticket have been deleted.
	IsCleanedUp bool
	// IsOwnFault is set once its failure is known not to be a fault of the installation.
	IsOwnFault bool
}

// Sightings are when things were first seen in a pod, by our own clock. Its status has the times of its node's, which may be off.
type Sightings struct {
	Launch, WorkerFailure, AgentExit time.Time
	// LastExit is when only sidecars were left, which is when the kubelet asks them to stop.
	LastExit time.Time
}

// With returns the sightings after a look at a Job.
func (s Sightings) With(job kubejob.Observed, now time.Time) Sightings {
	pod := currentPod(job)
	hasFailed := func(worker string) bool {
		exit := status(pod, worker).State.Terminated
		return exit != nil && exit.ExitCode != 0
	}
	since := func(earlier time.Time, holds bool) time.Time {
		if !holds {
			return time.Time{} // as after a resumed Job gets a new pod
		}
		return cmp.Or(earlier, now)
	}
	return Sightings{
		Launch:        since(s.Launch, HasLaunched(job)),
		WorkerFailure: since(s.WorkerFailure, slices.ContainsFunc(job.Workers, hasFailed)),
		AgentExit:     since(s.AgentExit, status(pod, kubejob.AgentContainer).State.Terminated != nil),
		LastExit:      since(s.LastExit, hasOnlySidecarsLeft(pod)),
	}
}

// Show returns a cause with its quote in its message, if that has been masked.
func (m Memory) Show(why *cause.Cause) *cause.Cause {
	if why == nil || why.Quote != m.Quote {
		return why
	}
	return why.Showing(m.MaskedQuote)
}

// RemoteState is what Buildkite last said of an attempt's job. Its times are by our own clock.
type RemoteState struct {
	State api.JobState
	// CheckedAt is when Buildkite was asked, or zero if it has not been.
	CheckedAt time.Time
	// UntakenAt is the last time at which no agent had the job.
	UntakenAt time.Time
	// OverSince is when the job was first found to be over.
	OverSince time.Time
	// IsFresh is set if Buildkite was asked just now, with the attempt already in its present phase.
	IsFresh bool
}

// With returns the state after an answer to a question that was asked at some time.
func (r RemoteState) With(state api.JobState, askedAt time.Time) RemoteState {
	if askedAt.Before(r.CheckedAt) {
		return r // a later question has been answered already
	}
	if state.Waiting() {
		r.UntakenAt = askedAt
	}
	if state.Over() && !r.State.Over() {
		r.OverSince = askedAt
	}
	r.State, r.CheckedAt = state, askedAt
	return r
}

// IsTaken reports whether an agent has the job, or it is over.
func (r RemoteState) IsTaken() bool { return r.State.Acquired() || r.State.Over() }

// HasRun reports whether some agent has or had the job.
func (r RemoteState) HasRun() bool { return r.State.Acquired() || r.State == api.JobFinished }

// isUnknown reports whether Buildkite has no such job, as when its pipeline was deleted.
func (r RemoteState) isUnknown() bool { return r.State == "" && !r.CheckedAt.IsZero() }

// facts are the inputs of one decision.
type facts struct {
	// Attempt's Pod is the current one only.
	Attempt
	// suspendedPod is the pod that a suspension of the Job took away, if it has no other yet.
	suspendedPod *corev1.Pod
	Remote       RemoteState
	Now          time.Time
}

func factsOf(a Attempt, remote RemoteState, now time.Time) facts {
	f := facts{Attempt: a, Remote: remote, Now: now}
	f.Memory.FirstSeen = a.Memory.FirstSeen.With(a.Observed, now)
	if currentPod(a.Observed) == nil {
		f.suspendedPod, f.Pod = a.Pod, nil
	}
	return f
}
