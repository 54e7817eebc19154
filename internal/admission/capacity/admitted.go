package capacity

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// forecast returns the room on the nodes that the admitted jobs leave. g is nil for the forecast of the jobs' own pods.
func (c *Cache) forecast(g *gate, admitted []*admission.AdmittedJob, parked []*corev1.Pod, now time.Time) *forecast {
	f := &forecast{gate: g, substitutes: map[*demand.Demand][]demand.Pods{}, footprints: make(map[string]*footprint, len(admitted))}
	footprints := make([]footprint, len(admitted))

	// Under one lock, a pod is either in the sums or assumed, and never both or neither.
	c.nodeStore.mu.RLock()
	f.room = c.nodeStore.room(c.matcher, parked)
	for i, job := range admitted {
		footprints[i].bound = c.nodeStore.byJob[job.UUID]
	}
	c.nodeStore.mu.RUnlock()

	var unplaced, others []*admission.AdmittedJob
	for i, job := range admitted {
		f.footprints[job.UUID] = &footprints[i]
		if job.Stage == admission.Unplaced {
			unplaced = append(unplaced, job)
		} else if job.Stage != admission.Ended {
			others = append(others, job)
		}
	}
	// The unplaced go first, since they show which shapes kube-scheduler refuses.
	slices.SortStableFunc(unplaced, func(a, b *admission.AdmittedJob) int { return a.Since.Compare(b.Since) })
	for _, job := range slices.Concat(unplaced, others) {
		f.assumeUnbound(job)
	}
	if g == nil { // the gate allows no pending pods, and reserves no node for one
		f.allowance = allowanceOf(c.cfg)
		f.reserveForOldest(unplaced, now.Add(-c.cfg.BackfillTime))
	}
	return f
}

// room copies the nodes' free capacity, and counts that of parked pods as free.
func (s *nodeStore) room(m *matcher, parked []*corev1.Pod) room {
	r := room{
		matcher: m, nodes: slices.Clone(s.nodes), free: s.free.clone(), most: s.most.clone(),
		reserved: make([]bool, len(s.nodes)), shapes: map[string]*shape{}, suitable: map[string][]bool{},
	}
	for _, pod := range parked {
		if bound, known := s.pods[cache.MetaObjectToName(pod).String()]; known && bound.job == "" {
			r.free.add(bound.row, bound.requests, 1)
		}
	}
	return r
}

// assumeUnbound places the pods of an admitted job that the cache does not show bound.
func (f *forecast) assumeUnbound(job *admission.AdmittedJob) {
	pods, p := f.getPods(job.Demand), f.footprints[job.UUID]
	if len(pods) == 0 {
		return
	}
	unbound, ownIsBound := unboundPods(pods, job.Stage, p.bound)
	// kube-scheduler has refused the job's own pod, which says nothing about the gate's.
	if job.Stage == admission.Unplaced && !ownIsBound && f.gate == nil {
		own := f.shapeOf(&pods[0])
		if _, found := f.find(own); found {
			own.refused = true
		}
	}
	for i, count := range unbound {
		if count > 0 {
			f.assume(p, f.shapeOf(&pods[i]), count)
		}
	}
}

// unboundPods counts the pods that are not bound, for each entry of an admitted job's demand.
func unboundPods(pods []demand.Pods, stage admission.Stage, bound []boundPod) (counts []int, ownIsBound bool) {
	// Until the job's own pod is bound, a terminating pod belongs to an earlier attempt.
	current := func(pod boundPod) bool { return pod.DeletionTimestamp == nil || stage >= admission.Bound }
	counts = make([]int, len(pods))
	for i := range counts {
		counts[i] = pods[i].Count
	}
	counts[0]-- // no further pod may stand for the job's own
	for _, pod := range bound {
		switch {
		case !current(pod):
		case !pod.further:
			ownIsBound = true
		default:
			subtractPod(counts, pods, pod.requests)
		}
	}
	if !ownIsBound {
		counts[0]++
	}
	return counts, ownIsBound
}

// subtractPod takes one off the count of the entry with these requests. If none has them, since a webhook may have changed them, it
// takes one off any entry.
func subtractPod(counts []int, pods []demand.Pods, requests demand.Resources) {
	entry := -1
	for i, count := range counts {
		if count > 0 && (entry < 0 || maps.Equal(pods[i].Requests, requests)) {
			entry = i
		}
	}
	if entry >= 0 {
		counts[entry]--
	}
}
