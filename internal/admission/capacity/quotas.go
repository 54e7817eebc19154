package capacity

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// quotas is one snapshot's copy of the namespace's ResourceQuotas.
type quotas []limit

// quotasLeft returns what the admitted jobs leave of the ResourceQuotas.
func (c *Cache) quotasLeft(admitted []*admission.AdmittedJob, parked []*corev1.Pod) (q quotas) {
	if c.quotas == nil {
		return nil
	}
	for _, quota := range c.quotas.List() {
		q = append(q, limitsOf(quota.(*corev1.ResourceQuota))...)
	}
	if len(q) == 0 {
		return nil
	}
	// In a fixed order, a job that lacks several things is always told of the same one.
	slices.SortFunc(q, func(a, b limit) int { return cmp.Or(cmp.Compare(a.quota, b.quota), cmp.Compare(a.name, b.name)) })
	for _, pod := range parked {
		q.releaseParked(pod)
	}
	for _, job := range admitted {
		if job.Stage == admission.Podless {
			q.usePods(job.Demand, 1)
			if job.Job == nil {
				q.useJobs(1)
			}
		}
	}
	return q
}

// releaseParked counts what a parked pod and its Job use as free, since they are deleted when a job needs the room.
func (q quotas) releaseParked(pod *corev1.Pod) {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return
	}
	shape := demand.ShapeOf(&pod.Spec, demand.Defaults{})
	q.useJobs(-1)
	for i := range q {
		// The quota's status may not show the pod yet.
		q[i].free = min(q[i].free+q[i].ofPod(&shape), q[i].hard)
	}
}

func (l *limit) ofPods(d *demand.Demand) (amount int64) {
	for i := range d.Pods {
		amount += l.ofPod(&d.Pods[i].Shape) * int64(d.Pods[i].Count)
	}
	return amount
}

// ofJob is how much of the limit a job that has created nothing yet will use.
func (l *limit) ofJob(d *demand.Demand) int64 {
	if l.measure == jobObjects {
		return 1
	}
	return l.ofPods(d)
}

func (q quotas) usePods(d *demand.Demand, times int64) {
	for i := range q {
		q[i].free -= q[i].ofPods(d) * times
	}
}

func (q quotas) useJobs(count int64) {
	for i := range q {
		if q[i].measure == jobObjects {
			q[i].free -= count
		}
	}
}

func (q quotas) take(d *demand.Demand) {
	q.usePods(d, 1)
	q.useJobs(1)
}

func (q quotas) never(d *demand.Demand) *cause.Cause {
	for i := range q {
		if amount := q[i].ofJob(d); amount > q[i].hard {
			return q[i].whyNever(amount)
		}
	}
	return nil
}

func (q quotas) lacks(d *demand.Demand) *cause.Cause {
	for i := range q {
		if amount := q[i].ofJob(d); amount > 0 && amount > q[i].free {
			return q[i].whyFull()
		}
	}
	return nil
}

// bound lowers size to the quotas. One with scopes does not bound all jobs.
func (q quotas) bound(size demand.Resources) {
	for _, l := range q {
		if known, ok := size[l.resource]; l.measure == podRequests && len(l.scopes) == 0 && (!ok || l.hard < known) {
			size[l.resource] = l.hard
		}
	}
}
