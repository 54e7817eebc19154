package capacity

import (
	"math"
	"slices"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// forecast predicts whether a job's pods will find nodes. It also admits a limited number that will not, because an autoscaler adds
// nodes only for pods that it sees pending.
type forecast struct {
	room
	allowance
	gate        *gate                            // nil if the forecast is for the jobs' own pods
	substitutes map[*demand.Demand][]demand.Pods // memoizes gate.substitutePods
	pendingJobs int
	footprints  map[string]*footprint // of the admitted jobs, by UUID
}

// allowance limits the pods and jobs that may be left pending.
type allowance struct {
	podsPerShape int
	// jobs limits pending jobs of all shapes together. The first job of a shape has the higher limit firstJobs, so that shapes for which
	// no node will ever come cannot stop another shape from growing the cluster.
	jobs, firstJobs int
}

func allowanceOf(cfg *api.Config) allowance {
	if cfg.MaxInFlight <= 0 {
		return allowance{cfg.PendingPodsPerShape, math.MaxInt, math.MaxInt}
	}
	return allowance{cfg.PendingPodsPerShape, max(1, cfg.MaxInFlight/2), max(1, cfg.MaxInFlight*3/4)}
}

// footprint is what one job uses of the nodes and of the allowance.
type footprint struct {
	bound   []boundPod
	assumed []assumption
}

// assumption is some pods of one shape that the cache does not show bound.
type assumption struct {
	shape   *shape
	rows    []int // of those that there is room for
	noRoom  int   // how many there is no room for
	pending int   // how many count against the allowance
}

func (p *footprint) pending() bool {
	return slices.ContainsFunc(p.assumed, func(a assumption) bool { return a.pending > 0 })
}

// assume places count pods on nodes, and counts those that do not fit against the allowance.
func (f *forecast) assume(p *footprint, s *shape, count int) {
	a := assumption{shape: s, rows: f.place(s, count), pending: count}
	a.noRoom = count - len(a.rows)
	if !s.refused {
		a.pending = a.noRoom
	}
	if a.pending > 0 && !p.pending() {
		f.pendingJobs++
	}
	s.pending += a.pending
	p.assumed = append(p.assumed, a)
}

// count adds a footprint to the forecast if times is 1, and removes it if times is -1.
func (f *forecast) count(p *footprint, times int) {
	for _, pod := range p.bound {
		f.use(pod.row, pod.requests, int64(times))
	}
	for _, a := range p.assumed {
		a.shape.pending += a.pending * times
		for _, row := range a.rows {
			f.use(row, a.shape.requests, int64(times))
		}
	}
	if p.pending() {
		f.pendingJobs += times
	}
}

// getPods returns the pods that the forecast places for d.
func (f *forecast) getPods(d *demand.Demand) []demand.Pods {
	if f.gate == nil {
		return d.Pods
	}
	if f.substitutes[d] == nil {
		f.substitutes[d] = f.gate.substitutePods(d)
	}
	return f.substitutes[d]
}

func (f *forecast) take(d *demand.Demand) *footprint {
	p, pods := &footprint{}, f.getPods(d)
	for i := range pods {
		f.assume(p, f.shapeOf(&pods[i]), pods[i].Count)
	}
	return p
}

func (f *forecast) lacks(d *demand.Demand) *cause.Cause {
	// Placing them is the only way to learn whether a job's pods fit beside each other.
	p := f.take(d)
	f.count(p, -1)
	for _, a := range p.assumed {
		switch {
		case a.pending == 0:
		case f.wouldTakeReserved(a.shape):
			return roomIsReserved
		case f.gate != nil:
			return f.gate.waitCause
		case !f.allows(a.shape, p.pendingOf(a.shape)):
			return a.shape.whyNoNode()
		}
	}
	return nil
}

func (p *footprint) pendingOf(s *shape) (pods int) {
	for _, a := range p.assumed {
		if a.shape == s {
			pods += a.pending
		}
	}
	return pods
}

// allows reports whether the allowance has room for more pending pods of a shape. A job with more pods than the whole allowance may
// use all of it, since otherwise no autoscaler would ever see that job.
func (f *forecast) allows(s *shape, pods int) bool {
	hasSlot := f.pendingJobs < f.jobs || (s.pending == 0 && f.pendingJobs < f.firstJobs)
	return hasSlot && f.podsPerShape > 0 && s.pending+min(pods, f.podsPerShape) <= f.podsPerShape
}
