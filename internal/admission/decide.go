package admission

import (
	"cmp"
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// Decision is what to do about a snapshot.
type Decision struct {
	Attempts []Attempt // to make now, in order
	Waits    []Wait
	Victims  []Victim
	// Unplanned is how many more would be attempted if their plans were ready.
	Unplanned int
}

// Wait is a candidate that was not admitted, with the reason and its updated timestamps.
type Wait struct {
	*Entry
	Cause *cause.Cause
	Patience
}

// Decide admits the candidates that fit, in fair order. It then picks jobs to preempt for those that still wait.
func Decide(s Snapshot) Decision {
	sc := schedule(s)
	if len(s.Policy.config.Preemption) > 0 {
		sc = sc.preempt(s)
	}
	sc.Victims = append(sc.Victims, drained(s.Admitted)...)
	return sc.Decision
}

// schedulingCycle is one pass over the candidates.
type schedulingCycle struct {
	*quotaState
	Decision
	// requests are the candidates that competed for quota, in the order in which they were considered.
	requests []quotaRequest
}

// quotaRequest is a candidate that competed for quota, and what it got.
type quotaRequest struct {
	*Candidate
	granted *Option // nil if it waits
}

// schedule considers each candidate in fair order, until the batch is full.
func schedule(s Snapshot) *schedulingCycle {
	sc := &schedulingCycle{quotaState: newQuotaState(s), requests: make([]quotaRequest, 0, len(s.Candidates))}
	for c := range sc.fairOrder(s.Candidates) {
		if len(sc.Attempts) >= s.Batch {
			break
		}
		sc.consider(c)
	}
	return sc
}

// consider fails a candidate, admits it, or records why it waits.
func (sc *schedulingCycle) consider(c *Candidate) {
	if why := sc.refusal(c); why != nil {
		sc.Attempts = append(sc.Attempts, c.failures(why)...) // failing a job needs no slot
		return
	}
	if why := sc.whyBarred(c); why != nil {
		sc.wait(c, why, c.Patience)
		return
	}
	if why := cmp.Or(sc.tenant(c.Tenant).stopped, sc.lacksSlot(c)); why != nil {
		sc.waitForRoom(c, why, sc.reserveSlotsForGang(c))
		return
	}
	if c.Plan == nil {
		sc.awaitPlan(c)
		return
	}
	option, blockers := sc.fit(c)
	if blockers != nil {
		sc.waitForRoom(c, furthest(blockers).why, sc.backfill(c, blockers))
		return
	}
	sc.admit(c, option)
	sc.Attempts = append(sc.Attempts, c.attempts(option.FlavorName())...)
}

// refusal is why the job can never run.
func (q *quotaState) refusal(c *Candidate) *cause.Cause {
	switch {
	case c.Plan == nil:
		return nil
	case c.Plan.Refusal != nil:
		return c.Plan.Refusal
	case c.Check != nil && c.Check.Kind == cause.CheckRejected:
		return c.Check
	case q.neverSlots(c) != nil:
		return q.neverSlots(c)
	}
	var first *cause.Cause
	for _, o := range c.Plan.Options {
		why := q.never(c.Tenant, o)
		if why == nil {
			return nil
		}
		first = cmp.Or(first, why)
	}
	return first
}

// whyBarred is why the job may not start even if there is room for it, or nil.
func (q *quotaState) whyBarred(c *Candidate) *cause.Cause {
	switch {
	case c.Tenant.Stop == "drain", c.Tenant.Stop == "hold" && !c.Retry:
		return q.causeFor(reason{rule: onHold, name: c.Tenant.Name})
	case c.Stalled:
		return unreadable
	}
	return c.Check
}

// awaitPlan takes a slot for a job that is still being planned, so that a later job cannot overtake it by being planned sooner. Its
// size is not known yet, so if sizes matter, the tenant's later jobs wait too.
func (sc *schedulingCycle) awaitPlan(c *Candidate) {
	sc.Unplanned++
	sc.admit(c, unmeasured[0])
	if sc.Policy.measures {
		sc.tenant(c.Tenant).stopped = behindUnplanned
	}
}

func (sc *schedulingCycle) admit(c *Candidate, o Option) {
	sc.take(c, o)
	sc.requests = append(sc.requests, quotaRequest{c, &o})
}

// backfill handles a job that does not fit. Later jobs may overtake it until backfill-time has passed. After that, quota is reserved
// for it, but only for one job of each tenant.
func (sc *schedulingCycle) backfill(c *Candidate, blockers []blocker) Patience {
	a := sc.tenant(c.Tenant)
	p := Patience{BlockedSince: cmp.Or(c.BlockedSince, sc.Now), NominatedAt: c.NominatedAt}
	if !a.hasReservedQuota && !sc.isNominated(c) && sc.overdue(p) && sc.reserveQuota(c, blockers) {
		a.hasReservedQuota, p.ReservedSince = true, cmp.Or(c.ReservedSince, sc.Now)
	}
	if c.Tenant.Order == "strict" {
		a.stopped = sc.causeFor(reason{rule: strictOrder, name: c.Tenant.Name})
	}
	return p
}

func (q *quotaState) overdue(p Patience) bool {
	return since(p.BlockedSince, q.Now) >= q.Policy.config.BackfillTime
}

// since is the time from then to now, or negative if then is zero.
func since(then, now time.Time) time.Duration {
	if then.IsZero() {
		return -1
	}
	return now.Sub(then)
}

// waitForRoom records a candidate that lacks a slot or quota. Preemption may yet find it some.
func (sc *schedulingCycle) waitForRoom(c *Candidate, why *cause.Cause, p Patience) {
	if sc.isNominated(c) {
		sc.reserveForNominated(c)
	}
	sc.wait(c, why, p)
	sc.requests = append(sc.requests, quotaRequest{c, nil})
}

func (sc *schedulingCycle) wait(c *Candidate, why *cause.Cause, p Patience) {
	if sc.Waits == nil {
		sc.Waits = make([]Wait, 0, len(sc.Candidates))
	}
	for _, m := range c.jobs() {
		sc.Waits = append(sc.Waits, Wait{m.Entry, why, p})
	}
}
