package limiter

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// planPatience is how long a job whose size is not known yet may hold up those behind it.
const planPatience = 5 * time.Second

// nominate returns the candidates of this cycle. The plans of other jobs are dropped, which bounds their memory.
// The caller holds the lock.
func (l *MaxInFlightLimiter) nominate(ctx context.Context, seen observation) []*admission.Candidate {
	// Planning beyond the free slots lets one be refilled the moment it is freed.
	room := l.room(seen)
	size := min(room.Free(), l.reserveAhead()) + l.config.JobCreationConcurrency
	heads := l.backlog.Heads(size, func(queue admission.TenantQueue) bool { return !l.paused[queue.Queue] }, l.isBeingPassed)
	beyond, searching := l.findMembers(heads)
	queued := slices.Concat(heads, beyond)

	// One array keeps them side by side, and a cycle is bound by the speed of memory.
	candidates, array := make([]*admission.Candidate, 0, len(queued)), make([]admission.Candidate, len(queued))
	kept := make(sets.Set[*entry], len(queued))
	for i, place := range queued {
		c := &array[i]
		c.Entry = place
		if e := l.consider(ctx, c); e != nil {
			candidates = append(candidates, c)
			kept.Insert(e)
		}
	}
	for uuid, e := range l.entries {
		if e.state == nominated && !kept.Has(e) {
			l.enter(uuid, idle)
		}
	}
	return l.mergeGangs(candidates, beyond, searching)
}

// consider gives a candidate the plan and the answers that are ready, and asks
// for the others. It returns the job's entry, or nil if the job has left its queue.
func (l *MaxInFlightLimiter) consider(ctx context.Context, c *admission.Candidate) *entry {
	uuid, now := c.Job.UUID, l.clock.Now()
	if !l.mayQueue(uuid) {
		l.backlog.Remove(uuid)
		l.wake() // to look at the job that moves up
		return nil
	}
	c.Attempt, c.History = kubejob.NextAttempt(l.lastAttempt(uuid).Record)

	e := l.entries[uuid]
	if e == nil || e.state != nominated {
		e = l.enter(uuid, nominated)
		e.since = now
	}
	if e.plan == nil && !e.isFetching && !now.Before(e.fetchAgainAt) {
		e.isFetching = true
		go l.fetchPlan(ctx, c.Job, c.Attempt, e)
	}
	c.Plan, c.Patience = e.plan, e.patience
	if e.plan == nil {
		isSlow := now.Sub(e.since) >= planPatience && admission.Measures(&l.config)
		c.Stalled = isSlow || !e.fetchAgainAt.IsZero()
		return e
	}

	if out, isOut := l.check(ctx, c, e); isOut {
		out.isUntold = true
		l.exclude(uuid, out)
		return nil
	}
	return e
}

// check gives a planned candidate the answer of its admission checks. It is inadmissible
// while one of those says to come back later, or while a part that it needs is faulty.
func (l *MaxInFlightLimiter) check(ctx context.Context, c *admission.Candidate, e *entry) (_ exclusion, isInadmissible bool) {
	if len(e.plan.Parts) > 0 {
		if why := l.scheduler.Faults().Blocking(e.plan.Parts, e.plan.Unit()); why != nil {
			return exclusion{listed: c.Job, why: why, unit: e.plan.Unit()}, true
		}
	}
	if e.inquiry == nil && e.plan.Refusal == nil {
		e.inquiry = l.checks.Ask(ctx, c.Tenant.Name, e.plan)
	}
	var retryAt time.Time
	c.Check, retryAt = e.inquiry.Verdict()
	return exclusion{requeueAt: retryAt, listed: c.Job, why: c.Check}, !retryAt.IsZero()
}

// isBeingPassed reports whether later jobs of its queue may be going past a job.
func (l *MaxInFlightLimiter) isBeingPassed(place *admission.Entry) bool {
	n := l.nominationOf(place.Job.UUID)
	return !n.patience.BlockedSince.IsZero() || n.inquiry.Pending() || (n.waitsFor != nil && n.waitsFor.Kind == cause.Gathering)
}

func (l *MaxInFlightLimiter) fetchPlan(ctx context.Context, job *api.Job, attempt int, e *entry) {
	plan, err := l.scheduler.Plan(ctx, job, attempt)
	if err != nil && ctx.Err() == nil {
		l.log.Warn("Cannot read a job", zap.String("job", job.UUID), zap.Error(err))
	}
	l.change(func() {
		e.plan, e.isFetching = plan, false
		switch {
		case err == nil || l.entries[job.UUID] != e:
		case api.IsTransient(err):
			e.fetchAgainAt = l.clock.Now().Add(retryInterval)
		default:
			l.excludeFor(job.UUID, retryInterval)
		}
	})
}
