package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// reserveQuota sets quota aside for a waiting job, so that later jobs cannot take it. It reserves at each limit up to the one that
// blocks the job. If waiting cannot help the job, it reserves nothing and reports false.
func (q *quotaState) reserveQuota(c *Candidate, blockers []blocker) bool {
	a := q.tenant(c.Tenant)
	i := slices.IndexFunc(blockers, func(blocked blocker) bool {
		return q.couldBorrow(a, blocked.Demand.Charge) && !q.cannotBePlaced(a, blocked.Option) &&
			(blocked.at < clusterRoom || q.cluster.Reserve(blocked.Demand))
	})
	if i < 0 {
		return false
	}
	blocked := blockers[i]
	a.reservedQuota.Add(blocked.Demand.Charge, 1)
	q.reserveSlots(c)
	if blocked.at >= cohortQuota {
		a.change(func() {
			for _, name := range a.limited {
				a.target[name] = max(a.target[name], a.used[name]+a.reservedQuota[name])
			}
		})
	}
	if f := q.flavors[blocked.FlavorName()]; f != nil && blocked.at >= flavorQuota {
		f.reservedQuota.Add(blocked.Demand.Charge, 1)
	}
	return true
}

// couldBorrow reports whether a need would fit once the tenant's own jobs, and all jobs on borrowed quota, had ended. It does not
// count on what other tenants use of their nominal quotas, which may never come free.
func (q *quotaState) couldBorrow(a *tenantState, need demand.Resources) bool {
	if a.cohort == nil || a.covers(nil, need) {
		return true
	}
	left := maps.Clone(a.cohort.pool)
	for _, other := range q.tenants {
		for _, name := range other.limited {
			if other != a && other.cohort == a.cohort {
				left[name] -= other.fromPool(name, min(max(other.used[name], other.target[name]), other.Nominal[name]))
			}
		}
	}
	exceedsLeft := func(name corev1.ResourceName, amount int64) bool { return a.fromPool(name, amount) > left[name] }
	return lacking(a.limited, need, nil, exceedsLeft) == ""
}

// reserveSlots sets slots aside for a waiting job, because a job without a slot never gets as far as reserving quota. The overall cap
// is reserved only for a gang: a single job gets a slot there whenever any job ends.
func (q *quotaState) reserveSlots(c *Candidate) {
	if c.slots() > 1 && q.lacksOwnSlot(c) == nil {
		q.InFlight += c.slots()
	}
	q.tenant(c.Tenant).reservedQuota[Slots] += int64(c.slots())
	if _, capped := q.QueueRoom[c.Queue]; capped {
		q.QueueRoom[c.Queue] -= c.slots()
	}
}

// reserveForNominated reserves all that a job will need, on any flavor, because jobs are being stopped for it. On the nodes it
// reserves the room that those victims are leaving.
func (q *quotaState) reserveForNominated(c *Candidate) {
	leaving := q.leaving()
	for _, job := range leaving {
		q.cluster.Release(job)
	}
	for _, o := range c.options() {
		if q.never(c.Tenant, o) == nil {
			q.reserveQuota(c, []blocker{{Option: o, at: clusterRoom}})
		}
	}
	for _, job := range leaving {
		q.cluster.Restore(job)
	}
}

// claimNominalQuota raises a tenant's target by the waiting jobs that fit in its nominal quota, so that nobody borrows what they need.
func (q *quotaState) claimNominalQuota(a *tenantState, queue []*Candidate) {
	if a.cohort == nil {
		return
	}
	target, passable := maps.Clone(a.used), true
	for _, c := range queue {
		if c.Plan == nil || q.whyBarred(c) != nil {
			continue
		}
		if !passable || (a.MaxInFlight > 0 && target[Slots] >= int64(a.MaxInFlight)) {
			break
		}
		switch need := c.options()[0].Demand.Charge; {
		case !a.covers(target, need):
			passable = a.Order != "strict" && !q.overdue(c.Patience)
		case q.refusal(c) == nil && slices.ContainsFunc(c.options(), func(o Option) bool { return !q.cannotBePlaced(a, o) }):
			target.Add(need, 1)
			target[Slots] += int64(c.slots())
		}
	}
	a.change(func() { a.target = target })
}

// covers reports whether the tenant's own quota has room for a need on top of some usage.
func (t *Tenant) covers(used, need demand.Resources) bool {
	return lacking(t.limited, need, used, func(name corev1.ResourceName, sum int64) bool { return sum > t.Nominal[name] }) == ""
}
