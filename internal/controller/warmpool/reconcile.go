package warmpool

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const (
	reconcileInterval = time.Second
	// expiryLag is how long after its age limit Kubernetes ends a parked Job, and
	// again before it deletes it. That is for when no controller is left to.
	expiryLag = time.Minute
)

// run ends early if the config has no warm pods, once an earlier config's pods are gone.
func (p *Pool) run(ctx context.Context) {
	tick := p.Clock.NewTicker(reconcileInterval)
	defer tick.Stop()
	for p.Config.HasWarmPods() || len(p.state.Parked()) > 0 {
		p.reconcile(ctx)
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
		}
	}
}

func (p *Pool) reconcile(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Create)
	defer cancel()
	p.renderExamples(ctx)
	p.revise()
	removals, lacking := p.plan()
	for _, r := range removals {
		p.remove(ctx, r)
	}
	inputs := p.newInputReader()
	for s, n := range lacking {
		for n > 0 && p.park(ctx, s, inputs) {
			n--
		}
	}
}

// plan decides which pods go, and how many each shape gets.
func (p *Pool) plan() (removals []removal, lacking map[*shapePool]int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.Clock.Now()
	// Read first, so that a Job which arrives meanwhile is counted twice, and never not at all.
	expected := map[*shapePool]int{}
	for _, s := range p.shapes {
		if s.Count > 0 {
			expected[s] = p.state.ExpectedParked(s.key())
		}
	}
	byShape, removals := p.sortByShape(p.parked(now))
	needs := p.needs(now)

	var kept []parked
	for _, s := range p.shapes {
		var flawed []removal
		byShape[s], flawed = s.sift(byShape[s], now)
		kept, removals = append(kept, byShape[s]...), append(removals, flawed...)
		p.review(s, byShape[s], flawed, now)
		if !slices.ContainsFunc(needs, func(n need) bool { return n.job == s.gaveWayTo && !n.inVain }) {
			s.gaveWayTo = ""
		}
	}
	p.count(kept, now)
	removals = append(removals, p.giveWay(kept, needs, now)...)

	for _, r := range removals {
		p.taken[r.Job.UID] = r.reason
	}
	lacking = map[*shapePool]int{}
	for _, s := range p.shapes {
		s.has = len(byShape[s]) + expected[s]
		lacking[s] = s.lacking(s.has, now)
	}
	p.reconciledAt = now
	return removals, lacking
}

// sortByShape sorts the pool by shape, and sets aside what belongs on none.
func (p *Pool) sortByShape(pool []parked) (byShape map[*shapePool][]parked, removals []removal) {
	maps.DeleteFunc(p.taken, func(uid types.UID, why string) bool {
		return why != claiming && !slices.ContainsFunc(pool, func(w parked) bool { return w.Job.UID == uid })
	})
	byShape = map[*shapePool][]parked{}
	for _, w := range pool {
		s := p.shapeOf(w)
		switch why := p.taken[w.Job.UID]; {
		case why == claiming:
		case why != "": // If it was claimed after all, the deletion's precondition saves it.
			removals = append(removals, removal{w, why})
		case s == nil:
			removals = append(removals, removal{w, outdated})
		default:
			byShape[s] = append(byShape[s], w)
		}
	}
	return byShape, removals
}

func (p *Pool) shapeOf(w parked) *shapePool {
	if i := slices.IndexFunc(p.shapes, func(s *shapePool) bool { return s.owns(w) }); i >= 0 {
		return p.shapes[i]
	}
	return nil
}

// review notes what a shape's pods request and how long they take to start, and says what ails them.
func (p *Pool) review(s *shapePool, kept []parked, removals []removal, now time.Time) {
	var ready int
	var trouble *cause.Cause
	for _, w := range kept {
		if w.Pod != nil {
			s.requests, s.podInputs = usage.RequestsOf(w.Pod), listInputs(&w.Pod.Spec)
		}
		if w.readiness == lifecycle.Ready {
			ready++
			s.startup = w.startup()
		} else if w.obstacle != nil && w.obstacle.Kind != cause.Starting {
			trouble = w.obstacle
		}
	}
	if i := slices.IndexFunc(removals, removal.wasNeverUsable); i >= 0 {
		trouble = cmp.Or(removals[i].obstacle, cause.Newf(cause.Starting, "A pod reached its max-age before it had started."))
		s.backOff(now)
	}
	if trouble != nil {
		p.complain(s, trouble)
	} else if ready == s.Count && ready > 0 {
		s.complaint = ""
	}
}

func (p *Pool) giveWay(pool []parked, needs []need, now time.Time) (removals []removal) {
	if now.Sub(p.gaveWayAt) < giveWayInterval {
		return nil
	}
	chosen := yielding(pool, needs)
	for _, w := range pool {
		if n, ok := chosen[w.Job.UID]; ok {
			p.shapeOf(w).gaveWayTo, p.gaveWayAt, p.helpedAt[n.job] = n.job, now, now
			removals = append(removals, removal{w, gaveWay})
		}
	}
	return removals
}

// complain logs why a shape is short, unless that was its last complaint. The caller holds the lock.
func (p *Pool) complain(s *shapePool, why error) {
	if s.complaint != why.Error() {
		s.complaint = why.Error()
		p.Log.Warn("Warm pods are not ready", zap.String("shape", s.Name), zap.Error(why))
	}
}

// fault notes a failure to make or to use one of a shape's pods.
func (p *Pool) fault(s *shapePool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.complain(s, err)
	s.backOff(p.Clock.Now())
}
