package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// limitKind is one of the limits that an option must fit within. They are checked in this order.
type limitKind int

const (
	ownQuota limitKind = iota
	cohortQuota
	flavorQuota
	clusterRoom
)

// blocker is the first limit that an option exceeds.
type blocker struct {
	Option
	at  limitKind
	why *cause.Cause
}

// furthest returns the blocker of the option that passed the most limits.
func furthest(blockers []blocker) blocker {
	return slices.MaxFunc(blockers, func(a, b blocker) int { return cmp.Compare(a.at, b.at) })
}

// never is why an option would not fit even if no job ran.
func (q *quotaState) never(t *Tenant, o Option) *cause.Cause {
	for _, name := range t.limited {
		if most := q.Policy.ceiling(t, name); o.Demand.Charge[name] > most {
			return tooLarge(name, o.Demand, "tenant "+t.Name, most)
		}
	}
	if f := q.flavors[o.FlavorName()]; f != nil {
		for _, name := range f.limited {
			if o.Demand.Charge[name] > f.quota[name] {
				return tooLarge(name, o.Demand, "flavor "+o.Flavor.Name, f.quota[name])
			}
		}
	}
	return q.cluster.Never(o.Demand)
}

func (q *quotaState) lacksSlot(c *Candidate) *cause.Cause {
	if why := q.lacksOwnSlot(c); why != nil || q.Free() >= c.slots() {
		return why
	}
	return clusterFull
}

// lacksOwnSlot looks only at the caps of its queue and its tenant.
func (q *quotaState) lacksOwnSlot(c *Candidate) *cause.Cause {
	a := q.tenant(c.Tenant)
	switch room, capped := q.QueueRoom[c.Queue]; {
	case capped && room < c.slots():
		return queueFull
	case a.MaxInFlight > 0 && int(a.used[Slots]+a.reservedQuota[Slots])+c.slots() > a.MaxInFlight:
		return q.causeFor(reason{rule: tenantFull, name: a.Name})
	}
	return nil
}

// fit returns the first option that there is room for, or else what blocks each. The candidate must have no refusal.
func (q *quotaState) fit(c *Candidate) (Option, []blocker) {
	var blockers []blocker
	options := c.options()
	for _, o := range options {
		if len(options) > 1 && q.never(c.Tenant, o) != nil {
			continue
		}
		at, why := q.lacksRoom(q.tenant(c.Tenant), o)
		if why == nil && (q.needsNode || q.isNominated(c)) && q.cluster.WouldPend(o.Demand) {
			why = preempting // nothing is stopped for a pod that would then only wait
		}
		if why == nil {
			return o, nil
		}
		blockers = append(blockers, blocker{o, at, why})
	}
	return Option{}, blockers
}

func (q *quotaState) lacksRoom(a *tenantState, o Option) (limitKind, *cause.Cause) {
	need := o.Demand.Charge
	if name := lacking(a.limited, need, a.reservedQuota, a.exceedsOwn); name != "" {
		return ownQuota, q.quotaCause(reason{rule: quotaSpent, name: a.Name, resource: name}, a.exceedsOwn(name, need[name]))
	}
	if name := lacking(a.limited, need, a.reservedQuota, a.exceedsCohort); name != "" {
		rule := nothingToBorrow
		if a.used[name]+need[name] <= a.Nominal[name] {
			rule = lentOut
		}
		return cohortQuota, q.quotaCause(reason{rule: rule, name: a.Name, resource: name}, a.exceedsCohort(name, need[name]))
	}
	if f := q.flavors[o.FlavorName()]; f != nil {
		if name := lacking(f.limited, need, f.reservedQuota, f.exceeds); name != "" {
			return flavorQuota, q.quotaCause(reason{rule: flavorSpent, name: o.Flavor.Name, resource: name}, f.exceeds(name, need[name]))
		}
	}
	if len(o.Demand.Pods) == 0 {
		return clusterRoom, nil
	}
	if q.tooManyUnschedulable(a, o) {
		return clusterRoom, othersUnschedulable
	}
	return clusterRoom, q.cluster.Lacks(o.Demand)
}

// limitTest reports whether an amount of a resource is over some limit.
type limitTest func(name corev1.ResourceName, amount int64) bool

// lacking returns the first resource for which need plus base exceeds the limit, or "".
func lacking(names []corev1.ResourceName, need, base demand.Resources, exceeds limitTest) corev1.ResourceName {
	for _, name := range names {
		if need[name] > 0 && exceeds(name, need[name]+base[name]) {
			return name
		}
	}
	return ""
}

// quotaCause returns the reason if the job exceeds the limit by itself. Otherwise it is quota reserved for another job that blocks it.
func (q *quotaState) quotaCause(r reason, byItself bool) *cause.Cause {
	if !byItself {
		return quotaIsReserved
	}
	return q.causeFor(r)
}

// exceedsOwn reports whether more would take the tenant past its nominal quota plus its borrowing limit.
func (a *tenantState) exceedsOwn(name corev1.ResourceName, more int64) bool {
	limit, limited := a.borrowLimit[name]
	return (limited || a.cohort == nil) && a.used[name]+more > a.Nominal[name]+limit
}

// exceedsCohort reports whether the cohort's pool lacks the amount. A borrower may have only what the lenders neither use nor wait
// for.
func (a *tenantState) exceedsCohort(name corev1.ResourceName, more int64) bool {
	if a.cohort == nil {
		return false
	}
	after := a.used[name] + more
	others := a.cohort.usedFromPool[name] - a.fromPool(name, a.used[name])
	if after > a.Nominal[name] {
		others = a.cohort.claimed[name] - a.claim(name)
	}
	return a.fromPool(name, after) > 0 && others+a.fromPool(name, after) > a.cohort.pool[name]
}

func (f *flavorState) exceeds(name corev1.ResourceName, more int64) bool {
	return f.used[name]+more > f.quota[name]
}
