package admission

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// countIfUnschedulable counts a job that no existing node could take. Such a job is admitted only so that an autoscaler sees its pod.
func (q *quotaState) countIfUnschedulable(t *Tenant, flavor string, d *demand.Demand) {
	if q.cluster.CouldEverFit(d) {
		return
	}
	q.tenant(t).unschedulable.Add(d.Charge, 1)
	if f := q.flavors[flavor]; f != nil {
		f.unschedulable.Add(d.Charge, 1)
	}
}

// tooManyUnschedulable reports whether the option is unschedulable, and would take such jobs past half of a quota. The other half is
// for jobs that can run. The first unschedulable job is always allowed.
func (q *quotaState) tooManyUnschedulable(a *tenantState, o Option) bool {
	overHalf := func(names []corev1.ResourceName, unschedulable, quota demand.Resources) bool {
		exceeds := func(name corev1.ResourceName, sum int64) bool { return sum > quota[name]/2 }
		return len(unschedulable) > 0 && lacking(names, o.Demand.Charge, unschedulable, exceeds) != ""
	}
	f := q.flavors[o.FlavorName()]
	tenantOver := overHalf(a.limited, a.unschedulable, a.Nominal)
	flavorOver := f != nil && overHalf(f.limited, f.unschedulable, f.quota)
	return (tenantOver || flavorOver) && !q.cluster.CouldEverFit(o.Demand)
}

// cannotBePlaced reports whether more quota would not help an option: no node could take it, and it may not wait for a new one.
func (q *quotaState) cannotBePlaced(a *tenantState, o Option) bool {
	return !q.cluster.CouldEverFit(o.Demand) && (q.tooManyUnschedulable(a, o) || q.cluster.Lacks(o.Demand) != nil)
}
