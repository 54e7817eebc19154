package admission

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// quotaState is the usage of every tenant, cohort and flavor. It starts from a snapshot, and changes as one decision admits jobs.
type quotaState struct {
	Snapshot
	cluster Cluster
	tenants map[*Tenant]*tenantState
	cohorts map[string]*cohort
	flavors map[string]*flavorState
	// size is the total to be shared, of each resource that has a limit.
	size   demand.Resources
	causes map[reason]*cause.Cause
	// needsNode is set if a job fits only when a node has room for it now, and not when its pod would be left pending.
	needsNode bool
}

// tenantState is one tenant's usage during a decision.
type tenantState struct {
	*Tenant
	cohort *cohort // nil if it is in none
	// used is what its admitted jobs are charged, with their number under Slots. reservedQuota is set aside for jobs that wait.
	used, reservedQuota demand.Resources
	// unschedulable is the part of used whose pods no existing node could take.
	unschedulable demand.Resources
	// target is what it would use if its waiting jobs were admitted, as far as they have a claim. Others may not borrow that.
	target demand.Resources
	// hasReservedQuota is set once quota is reserved for one of its jobs. A tenant gets one such reservation in each cycle.
	hasReservedQuota bool
	// stopped is why no more of its jobs are admitted in this cycle.
	stopped *cause.Cause
}

// cohort is a group of tenants that lend each other quota. What a member uses beyond its private part comes from the pool.
type cohort struct {
	pool demand.Resources
	// usedFromPool is what the members use of the pool. claimed is what they would use of it at their targets.
	usedFromPool, claimed demand.Resources
}

type flavorState struct {
	quota, used, reservedQuota, unschedulable demand.Resources
	limited                                   []corev1.ResourceName
}

func newQuotaState(s Snapshot) *quotaState {
	s.QueueRoom = maps.Clone(s.QueueRoom)
	q := &quotaState{
		Snapshot: s, cluster: unbounded{}, size: maps.Clone(s.Policy.size), causes: map[reason]*cause.Cause{},
		tenants: map[*Tenant]*tenantState{}, cohorts: map[string]*cohort{}, flavors: map[string]*flavorState{},
	}
	if s.Cluster != nil && len(s.Candidates) > 0 {
		q.cluster = s.Cluster()
	}
	narrow(q.size, q.cluster.Size())
	if s.MaxInFlight > 0 {
		q.size[Slots] = int64(s.MaxInFlight)
	}
	for name, pool := range s.Policy.pools {
		q.cohorts[name] = &cohort{pool: pool, usedFromPool: demand.Resources{}, claimed: demand.Resources{}}
	}
	for name, quota := range s.Policy.flavorQuotas {
		q.flavors[name] = &flavorState{
			quota:         quota,
			limited:       quota.Names(),
			used:          demand.Resources{},
			reservedQuota: demand.Resources{},
			unschedulable: demand.Resources{},
		}
	}
	for tenant, used := range UsageOf(s.Admitted) {
		a := q.tenant(tenant)
		a.change(func() { a.used = used })
	}
	for _, job := range s.Admitted {
		q.chargeFlavor(job.Flavor, job.Demand, 1)
		if job.Stage < Bound {
			q.countIfUnschedulable(job.Tenant, job.Flavor, job.Demand)
		}
	}
	return q
}

func (q *quotaState) tenant(t *Tenant) *tenantState {
	if q.tenants[t] == nil {
		q.tenants[t] = &tenantState{
			Tenant:        t,
			cohort:        q.cohorts[t.Cohort],
			used:          demand.Resources{},
			reservedQuota: demand.Resources{},
			unschedulable: demand.Resources{},
			target:        demand.Resources{},
		}
	}
	return q.tenants[t]
}

// change runs f, which changes used or target, and updates the cohort's sums to match.
func (a *tenantState) change(f func()) {
	a.contribute(-1)
	f()
	a.contribute(1)
}

func (a *tenantState) contribute(sign int64) {
	if a.cohort == nil {
		return
	}
	for _, name := range a.limited {
		a.cohort.usedFromPool[name] += sign * a.fromPool(name, a.used[name])
		a.cohort.claimed[name] += sign * a.claim(name)
	}
}

// fromPool is how much of an amount would come from the cohort's pool.
func (a *tenantState) fromPool(name corev1.ResourceName, amount int64) int64 {
	return max(amount-a.private[name], 0)
}

func (a *tenantState) claim(name corev1.ResourceName) int64 {
	return a.fromPool(name, max(a.used[name], a.target[name]))
}

// take charges a candidate for the option that fit has just chosen.
func (q *quotaState) take(c *Candidate, o Option) {
	q.charge(c.Tenant, c.Queue, o.FlavorName(), o.Demand, c.slots(), 1)
	if len(o.Demand.Pods) > 0 {
		q.cluster.Take(o.Demand)
		q.countIfUnschedulable(c.Tenant, o.FlavorName(), o.Demand)
	}
}

func (q *quotaState) release(job *AdmittedJob) {
	q.charge(job.Tenant, job.Queue, job.Flavor, job.Demand, 1, -1)
	q.cluster.Release(job)
}

func (q *quotaState) restore(job *AdmittedJob) {
	q.charge(job.Tenant, job.Queue, job.Flavor, job.Demand, 1, 1)
	q.cluster.Restore(job)
}

func (q *quotaState) charge(t *Tenant, queue, flavor string, d *demand.Demand, slots int, sign int64) {
	a := q.tenant(t)
	a.change(func() {
		a.used.Add(d.Charge, sign)
		a.used[Slots] += sign * int64(slots)
	})
	q.Keep(queue, int(sign)*slots)
	q.chargeFlavor(flavor, d, sign)
}

func (q *quotaState) chargeFlavor(name string, d *demand.Demand, sign int64) {
	if f := q.flavors[name]; f != nil && len(f.limited) > 0 {
		f.used.Add(d.Charge, sign)
	}
}
