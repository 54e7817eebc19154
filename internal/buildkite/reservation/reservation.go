// Package reservation keeps track of the jobs that this stack has reserved, and until when.
//
// It goes by this machine's clock alone. A reservation is taken to start when it was asked
// for, which is never later than when Buildkite started it, whatever Buildkite's clock says.
package reservation

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const (
	// shortest is what a job is reserved for to give it back. Buildkite has no call to release one.
	shortest = time.Second
	// afterRelease outlasts any renewal that had chosen its jobs before one of them was released.
	afterRelease  = timeouts.Call
	pruneInterval = time.Minute
)

// ReserveFunc reserves jobs, or renews their reservations, and returns those that it got, even with an error.
type ReserveFunc func(ctx context.Context, uuids []string, length time.Duration) (reserved []string, err error)

// Tracker is safe for concurrent use.
type Tracker struct {
	ask    ReserveFunc
	clock  clock.PassiveClock
	length time.Duration // of a renewal

	mu       sync.Mutex
	byJob    map[string]reservation
	underWay sets.Set[*call]
	prunedAt time.Time
}

type reservation struct {
	until   time.Time
	renewAt time.Time
}

// call is one request to reserve some jobs.
type call struct {
	uuids   sets.Set[string]
	askedAt time.Time
	length  time.Duration
	// overlaps has, for each job that another call was under way for, the earliest end that such a call asked for.
	// Buildkite may apply the two in either order, whichever it answers first.
	overlaps map[string]time.Time
	done     chan struct{}
}

func (c *call) until() time.Time { return c.askedAt.Add(c.length) }

func (c *call) noteOverlap(uuid string, other *call) {
	if until, isKnown := c.overlaps[uuid]; !isKnown || other.until().Before(until) {
		c.overlaps[uuid] = other.until()
	}
}

// NewTracker returns a tracker that renews reservations for length at a time.
func NewTracker(ask ReserveFunc, clock clock.PassiveClock, length time.Duration) *Tracker {
	return &Tracker{ask: ask, clock: clock, length: length, byJob: map[string]reservation{}, underWay: sets.New[*call]()}
}

// Reserve reserves the jobs, and returns those that are now ours.
func (t *Tracker) Reserve(ctx context.Context, uuids []string, length time.Duration) ([]string, error) {
	return t.reserve(ctx, uuids, length, func(reservation) bool { return true })
}

// Renew extends those of the jobs' reservations that are short, or of which a third is spent.
// A refusal is no error: our own agent causes one by acquiring the job.
func (t *Tracker) Renew(ctx context.Context, uuids []string) error {
	now := t.clock.Now()
	return t.reserveAgain(ctx, uuids, t.length, func(r reservation) bool { return !now.Before(r.renewAt) })
}

// NeedRenewal returns those of the jobs for which [Tracker.Renew] would make a call.
func (t *Tracker) NeedRenewal(uuids []string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	return slices.DeleteFunc(slices.Clone(uuids), func(uuid string) bool { return now.Before(t.byJob[uuid].renewAt) })
}

// IsShort reports whether a job's reservation, if it has one, lacks the time for a call.
func (t *Tracker) IsShort(uuid string) bool { return t.Remaining(uuid) < t.shortLength()/2 }

// Extend reserves anew, for a short time, those of the jobs for which [Tracker.IsShort] holds.
func (t *Tracker) Extend(ctx context.Context, uuids []string) error {
	needed := t.clock.Now().Add(t.shortLength() / 2)
	return t.reserveAgain(ctx, uuids, t.shortLength(), func(r reservation) bool { return r.until.Before(needed) })
}

func (t *Tracker) shortLength() time.Duration { return min(timeouts.FirstReservation, t.length) }

// Remaining is how much is left of a job's reservation.
func (t *Tracker) Remaining(uuid string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(t.byJob[uuid].until.Sub(t.clock.Now()), 0)
}

// Release lets every cluster see the jobs again. It first waits out the calls
// under way for them, which would otherwise land later and hide them.
func (t *Tracker) Release(ctx context.Context, uuids []string) error {
	for _, done := range t.stopRenewing(uuids) {
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeouts.Reserve)
	defer cancel()
	_, err := t.ask(ctx, uuids, shortest)
	t.stopRenewing(uuids) // since the calls that were awaited have recorded theirs
	return err
}

// stopRenewing returns the calls that are under way for the jobs.
func (t *Tracker) stopRenewing(uuids []string) (calls []chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, uuid := range uuids {
		t.byJob[uuid] = reservation{renewAt: t.clock.Now().Add(afterRelease)}
	}
	for c := range t.underWay {
		if c.uuids.HasAny(uuids...) {
			calls = append(calls, c.done)
		}
	}
	return calls
}

// reserveAgain gives up on a call that hangs while there is still time for another.
func (t *Tracker) reserveAgain(ctx context.Context, uuids []string, length time.Duration, isDue func(reservation) bool) error {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Reserve)
	defer cancel()
	_, err := t.reserve(ctx, uuids, length, isDue)
	return err
}

func (t *Tracker) reserve(ctx context.Context, uuids []string, length time.Duration, isDue func(reservation) bool) ([]string, error) {
	t.mu.Lock()
	due := slices.DeleteFunc(slices.Clone(uuids), func(uuid string) bool { return !isDue(t.byJob[uuid]) })
	c := t.begin(due, length)
	t.mu.Unlock()

	var reserved []string
	var err error
	if len(due) > 0 {
		reserved, err = t.ask(ctx, due, length)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	defer close(c.done)
	t.underWay.Delete(c)
	t.record(c, sets.New(reserved...), err == nil)
	return reserved, err
}

func (t *Tracker) begin(uuids []string, length time.Duration) *call {
	c := &call{uuids: sets.New(uuids...), askedAt: t.clock.Now(), length: length, overlaps: map[string]time.Time{}, done: make(chan struct{})}
	for other := range t.underWay {
		for uuid := range c.uuids.Intersection(other.uuids) {
			c.noteOverlap(uuid, other)
			other.noteOverlap(uuid, c)
		}
	}
	t.underWay.Insert(c)
	return c
}

func (t *Tracker) record(c *call, reserved sets.Set[string], isAnswered bool) {
	renewAt := c.askedAt.Add(t.length / 3)
	for uuid := range c.uuids {
		r := t.byJob[uuid]
		switch {
		case reserved.Has(uuid) && c.length < t.length:
			r = reservation{until: c.until()} // and is renewed at once
		case reserved.Has(uuid):
			r = reservation{until: c.until(), renewAt: renewAt}
		case isAnswered:
			r = reservation{renewAt: renewAt} // refused
		case c.until().Before(r.until):
			r = reservation{until: c.until()} // the call may have shortened it
		}
		if until, overlapped := c.overlaps[uuid]; overlapped && until.Before(r.until) {
			r = reservation{until: until}
		}
		t.byJob[uuid] = r
	}
	if now := c.askedAt; now.Sub(t.prunedAt) > pruneInterval {
		maps.DeleteFunc(t.byJob, func(_ string, r reservation) bool { return r.until.Before(now) && r.renewAt.Before(now) })
		t.prunedAt = now
	}
}
