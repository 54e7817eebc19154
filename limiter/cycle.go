package limiter

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/model/cause"
)

const (
	// retryInterval is the pause after a failed call, and the longest time between cycles.
	retryInterval = time.Second
	// batchTime is the longest that a job waits for the plans of others.
	batchTime = 25 * time.Millisecond
)

func (l *MaxInFlightLimiter) run(ctx context.Context) {
	tick := l.clock.NewTicker(retryInterval)
	defer tick.Stop()
	for {
		wakeups := l.wakeups
		if err := l.cycle(ctx); err != nil && ctx.Err() == nil {
			l.log.Warn("Cannot reserve jobs; they keep their place", zap.Error(err))
			wakeups = nil // wait out the tick
		}
		select {
		case <-ctx.Done():
			return
		case <-wakeups:
		case <-tick.C():
		}
	}
}

// cycle admits what can start now. Only one runs at a time, so nothing can take a slot between
// its decision and its launches, and jobs that become ready during its call to Buildkite share the next one.
func (l *MaxInFlightLimiter) cycle(ctx context.Context) error {
	defer l.watchdog.Begin()()
	l.mu.Lock()

	// 1. Bring back the jobs whose time out of their queues is up.
	l.requeue(ctx)

	// 2. Read what is in flight, charge it to its tenants, and queue the jobs that need another attempt.
	seen := l.observe()
	l.usage.update(seen, l.entries)
	l.queueRetries(seen.unsettled)

	// 3. Nominate the jobs at the head of each queue, and ask for the plans and checks that they lack.
	candidates := l.nominate(ctx, seen)

	// 4. Decide on a snapshot. This can take milliseconds, and needs no lock.
	snapshot := l.snapshot(seen, candidates)
	l.mu.Unlock()
	decision := admission.Decide(snapshot)
	l.updateBatchWait(ctx, decision)
	if !l.batchUntil.IsZero() {
		return nil
	}

	// 5. Tell the jobs that wait why, and stop those that have to make room.
	l.explain(decision.Waits)
	admissions := l.apply(ctx, decision)

	// 6. Reserve the jobs that were admitted.
	reserved, err := l.reserve(ctx, admissions)

	// 7. Hand them to the scheduler, which works in the background.
	l.dispatch(ctx, admissions, reserved, err == nil)
	return err
}

// updateBatchWait lets the few jobs of one poll share a reservation. Were the first to be
// planned to go alone, the others would queue behind it for Buildkite's rate limit.
func (l *MaxInFlightLimiter) updateBatchWait(ctx context.Context, d admission.Decision) {
	isWorthIt := len(d.Attempts) > 0 && d.Unplanned > 0 && len(d.Attempts)+d.Unplanned <= l.config.JobCreationConcurrency
	if isWorthIt && l.batchUntil.IsZero() {
		l.batchUntil = l.clock.Now().Add(batchTime)
		go func() {
			_ = rest.Sleep(ctx, l.clock, batchTime) // if ctx has ended, nobody is woken
			l.wake()
		}()
	}
	if !isWorthIt || !l.clock.Now().Before(l.batchUntil) {
		l.batchUntil = time.Time{}
	}
}

// explain tells the nominated jobs why they wait. Those further back get reminders.
func (l *MaxInFlightLimiter) explain(waits []admission.Wait) {
	for _, wait := range waits {
		if l.clock.Since(wait.Seen) >= cause.QuietPeriod {
			l.scheduler.Explain(wait.Job.UUID, wait.Cause)
		}
	}
}

// apply keeps what the next decision needs of this one, has its victims stopped, and returns what to reserve.
func (l *MaxInFlightLimiter) apply(ctx context.Context, d admission.Decision) []admission.Admission {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, wait := range d.Waits {
		if e := l.entries[wait.Job.UUID]; e != nil && e.state == nominated {
			e.waitsFor, e.patience = wait.Cause, wait.Patience
		}
	}
	for _, victim := range d.Victims {
		victim.Leaving = true
		go l.preempt(ctx, victim, victim.Job)
	}
	var attempts []admission.Attempt
	for _, attempt := range d.Attempts {
		attempt.Decided = l.clock.Now()
		if l.suitsAnotherCluster(attempt) {
			l.leaveForOthers(attempt)
		} else {
			attempts = append(attempts, attempt)
		}
	}
	return l.putOffRefusals(admission.Admissions(attempts))
}
