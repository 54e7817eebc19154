package capacity

import (
	"math"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// couldTake is how many pods a node would have room for if no job ran.
func (s *shape) couldTake(row int) int64 {
	if !s.suits[row] {
		return 0
	}
	pods := int64(math.MaxInt32)
	for _, n := range s.needs {
		if n.most[row] < n.amount {
			return 0
		}
		pods = min(pods, n.most[row]/n.amount)
	}
	return pods
}

// shortfall is the largest fraction of any of the shape's requests that a node lacks now.
func (s *shape) shortfall(row int) (part float64) {
	for _, n := range s.needs {
		part = max(part, float64(n.amount-n.free[row])/float64(n.amount))
	}
	return part
}

// couldEverFit reports whether the nodes that exist could take each entry of a demand.
func (r *room) couldEverFit(pods []demand.Pods) bool {
	for i := range pods {
		s, count := r.shapeOf(&pods[i]), int64(pods[i].Count)
		for ; s.surveyed < len(r.nodes) && s.couldHave < count; s.surveyed++ {
			s.couldHave += s.couldTake(s.surveyed)
		}
		if s.couldHave < count {
			return false
		}
	}
	return true
}

// reserve places the pods of a demand that fit now, and reserves whole nodes for the rest.
func (r *room) reserve(pods []demand.Pods) {
	for i := range pods {
		s, count := r.shapeOf(&pods[i]), pods[i].Count
		rows := r.place(s, count)
		r.reserveNodes(s, count-len(rows), rows)
	}
}

// reserveNodes reserves the nodes that are closest to having room for count more pods. placed lists the rows on which the same job
// already has pods.
func (r *room) reserveNodes(s *shape, count int, placed []int) {
	own := map[int]int64{}
	for _, row := range placed {
		own[row]++
	}
	for left := int64(count); left > 0; {
		closest, least := -1, math.Inf(1)
		for row := range r.nodes {
			if r.reserved[row] || !s.suits[row] {
				continue
			}
			if part := s.shortfall(row); part < least && s.couldTake(row) > own[row] {
				closest, least = row, part
			}
		}
		if closest < 0 {
			return
		}
		r.reserved[closest], r.reservedRows = true, append(r.reservedRows, closest)
		left -= s.couldTake(closest) - own[closest]
	}
}

// wouldTakeReserved reports whether a pending pod could be bound to a reserved node. kube-scheduler knows nothing of these
// reservations, so such a pod may not be left pending.
func (r *room) wouldTakeReserved(s *shape) bool {
	return slices.ContainsFunc(r.reservedRows, func(row int) bool { return s.couldTake(row) > 0 })
}

// reserveForOldest reserves nodes for one job: the oldest that was admitted before overdue, and that some node could take.
func (f *forecast) reserveForOldest(unplaced []*admission.AdmittedJob, overdue time.Time) {
	hopeless := map[*shape]bool{}
	for _, job := range unplaced {
		if !job.Since.Before(overdue) || job.Leaving {
			continue
		}
		for _, a := range f.footprints[job.UUID].assumed {
			if a.noRoom > 0 && !hopeless[a.shape] {
				f.reserveNodes(a.shape, a.noRoom, a.rows)
				hopeless[a.shape] = len(f.reservedRows) == 0
			}
		}
		if len(f.reservedRows) > 0 {
			return
		}
	}
}
