package limiter

import (
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/admission/checks"
	"github.com/slipway-ci/slipway/internal/model/cause"
)

// entry is all that the limiter knows of a job, beyond its place in the backlog. A job
// that is deep in the backlog has none, so a cycle costs no more however many wait.
type entry struct {
	state state

	// Each of these is zero outside its state.
	nomination
	exclusion
	// admitted is what a launching job is charged until its Job is seen, if tenants are charged.
	admitted *admission.AdmittedJob

	// These outlast a change of state.

	// wasLeftForOthers is set once it has had its one wait for another cluster.
	wasLeftForOthers bool
	// gatheringSince is when a gang's member that was to be failed began to wait. If Buildkite did not hear of
	// the failure, the member need not wait out gang-timeout again. It is kept until forgetAt.
	gatheringSince, forgetAt time.Time
}

type state int

const (
	// idle means that nothing is under way. The job is far back in its queue, or in none.
	idle state = iota
	// nominated means that it is near the head of its queue, and has a plan or is getting one.
	nominated
	// inadmissible means that it is out of its queue for a while, so that it blocks no other.
	inadmissible
	// launching lasts while its Job is being created.
	launching
	// awaitingVolume interrupts launching while it waits for a cache volume, and holds no creationSlot.
	awaitingVolume
	// launched lasts from then until the Job is seen.
	launched
	// refusing lasts while it is being failed, which takes no slot.
	refusing
)

type nomination struct {
	since      time.Time
	plan       *admission.Plan
	isFetching bool
	// fetchAgainAt is set once a try at its plan has failed.
	fetchAgainAt time.Time
	inquiry      *checks.Inquiry // nil until it is planned, or if no check applies

	// What the last decision said of it.
	waitsFor *cause.Cause
	patience admission.Patience
}

type exclusion struct {
	requeueAt time.Time
	// listed, if set, still waits for the reason in why, and is requeued by the limiter.
	// Otherwise it comes back only if Buildkite lists it again.
	listed *api.Job
	why    *cause.Cause
	// isUntold is set until its build page has been given that reason.
	isUntold bool
	// unit is set, in place of requeueAt, if it waits for the fault in why to be over.
	unit string
}

// enter moves a job to a state. It returns a new entry, so that a call which is under way for the old
// one can tell that it is too late. The caller holds the lock, as for all of this file.
func (l *MaxInFlightLimiter) enter(uuid string, next state) *entry {
	e := &entry{state: next}
	if old := l.entries[uuid]; old != nil {
		old.inquiry.Close()
		e.wasLeftForOthers, e.gatheringSince, e.forgetAt = old.wasLeftForOthers, old.gatheringSince, old.forgetAt
	}
	l.entries[uuid] = e
	if next != idle && next != nominated {
		l.backlog.Remove(uuid)
	}
	return e
}

// nominationOf is zero unless the job is nominated.
func (l *MaxInFlightLimiter) nominationOf(uuid string) *nomination {
	if e := l.entries[uuid]; e != nil {
		return &e.nomination
	}
	return &unnominated
}

// unnominated is only ever read.
var unnominated nomination

func (l *MaxInFlightLimiter) exclude(uuid string, until exclusion) {
	l.enter(uuid, inadmissible).exclusion = until
	l.wake() // to look at the job that moves up
}

// excludeFor keeps out a job that comes back only if Buildkite lists it again.
func (l *MaxInFlightLimiter) excludeFor(uuid string, wait time.Duration) {
	l.exclude(uuid, exclusion{requeueAt: l.clock.Now().Add(wait)})
}

// unlist forgets a job that Buildkite no longer lists.
func (l *MaxInFlightLimiter) unlist(uuid string) {
	l.backlog.Remove(uuid)
	e := l.entries[uuid]
	if e == nil {
		return
	}
	e.wasLeftForOthers = false
	if e.listed != nil {
		l.enter(uuid, idle)
	}
}

// count is how many jobs are in a state.
func (l *MaxInFlightLimiter) count(in state) (n int) {
	for _, e := range l.entries {
		if e.state == in {
			n++
		}
	}
	return n
}
