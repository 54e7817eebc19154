package warmpool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/controller/warmpool/forecast"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/render"
)

const (
	mostLearned = 500
	// learnedMaxAge bounds how long a sidecar runs before its job, and the age of the operator's images, which are not verified.
	learnedMaxAge = 15 * time.Minute
	// forecastInterval is how often the counts are revised while no job comes.
	forecastInterval = 5 * time.Second
	// assumedStartup stands in until a pod has been seen to start. The others bound how far ahead pods are ordered.
	assumedStartup, leastLead, mostLead = 30 * time.Second, 10 * time.Second, 5 * time.Minute
)

func newLearnedPool(shape render.Shape, now time.Time) *shapePool {
	return &shapePool{Name: kubejob.LearnedPool, MaxAge: learnedMaxAge, shape: shape, lastJob: now}
}

// startLearning begins with the pods that the last leader has left. The caller holds the lock.
func (p *Pool) startLearning() {
	now := p.Clock.Now()
	p.forecast = forecast.New(assumedStartup)
	for _, w := range p.parked(now) {
		if w.Pool != kubejob.LearnedPool {
			continue
		}
		if p.shapeOf(w) == nil {
			p.shapes = append(p.shapes, newLearnedPool(render.Shape{Digest: w.Shape}, time.Time{}))
		}
		s := p.shapeOf(w)
		s.has++
		if w.Pod != nil { // the informer's copy of the Job has no pod template
			s.requests = usage.RequestsOf(w.Pod)
		}
		p.forecast.Recall(w.Shape, 1, now)
	}
}

// learn notes a job, unless a listed shape is there for it. The caller holds the lock.
func (p *Pool) learn(c Claimant, now time.Time) {
	i := slices.IndexFunc(p.shapes, func(s *shapePool) bool { return s.serves(c) })
	if p.forecast == nil || c.Obstacle != "" || c.LearningObstacle != "" || (i >= 0 && !p.shapes[i].isLearned()) {
		return
	}
	if i < 0 {
		p.forgetOne()
		i, p.shapes = len(p.shapes), append(p.shapes, newLearnedPool(c.Shape, now))
	}
	s, step := p.shapes[i], usage.StepOf(c.Source)
	s.shape, s.cache, s.images = c.Shape, c.Cache, c.Images
	s.learnedFrom = kubejob.LearnedFrom{Pipeline: step.Pipeline, Step: step.Name}
	build := fmt.Sprint(c.Source.Pipeline, "#", c.Source.BuildNumber)
	p.arrivals = append(p.arrivals, forecast.Arrival{At: now, Shape: c.Shape.Digest, Pipeline: c.Source.Pipeline, Build: build})
}

// forgetOne makes room for a shape, at the cost of the one that came longest ago.
func (p *Pool) forgetOne() {
	unparked := slices.DeleteFunc(slices.Clone(p.shapes), func(s *shapePool) bool { return !s.isLearned() || s.Count > 0 })
	if len(unparked) >= mostLearned {
		oldest := slices.MinFunc(unparked, func(a, b *shapePool) int { return a.lastJob.Compare(b.lastJob) })
		p.shapes = slices.DeleteFunc(p.shapes, func(s *shapePool) bool { return s == oldest })
	}
}

// revise gives each learned shape its count. The forecast is made without the lock, so that no job waits for it.
func (p *Pool) revise() {
	p.mu.Lock()
	arrivals, usual, now := p.arrivals, p.usualStartup(), p.Clock.Now()
	p.arrivals = nil
	p.mu.Unlock()
	if p.forecast == nil || (len(arrivals) == 0 && now.Sub(p.forecastAt) < forecastInterval) {
		return
	}
	p.forecastAt, p.forecast.Lead = now, min(max(usual+quietTime, leastLead), mostLead)
	for _, a := range arrivals {
		p.forecast.Add(a)
	}
	chances := p.forecast.Chances(now)

	p.mu.Lock()
	defer p.mu.Unlock()
	var candidates []forecast.Candidate
	for _, s := range p.shapes {
		if s.isLearned() {
			candidates = append(candidates, forecast.Candidate{
				Shape: s.key(), Chances: p.possible(s, chances[s.key()], now), Saves: cmp.Or(s.startup, usual), Size: s.size(), Parked: s.has,
				IsOverdue: p.forecast.IsOverdue(s.key()),
			})
		}
	}
	counts := forecast.Choose(candidates, limitsOf(p.Config.WarmBudget))
	for _, s := range p.shapes {
		if s.isLearned() {
			s.Count = counts[s.shape.Digest]
		}
	}
}

// usualStartup is the median of the shapes'. The caller holds the lock.
func (p *Pool) usualStartup() time.Duration {
	var known []time.Duration
	for _, s := range p.shapes {
		if s.startup > 0 {
			known = append(known, s.startup)
		}
	}
	if len(known) == 0 {
		return assumedStartup
	}
	slices.Sort(known)
	return known[len(known)/2]
}

// possible leaves out the chances of pods that cannot be made now, so that other shapes get their part of the budget.
func (p *Pool) possible(s *shapePool, chances []float64, now time.Time) []float64 {
	most := len(chances)
	switch {
	case most == 0:
	case !s.shape.CanPark() || now.Before(s.refillAt):
		most = s.has
	case s.cache != nil:
		most = s.has + p.Caches.Spare(s.cache)
	}
	return chances[:min(len(chances), most)]
}

// size counts a request that is missing as a core or a GiB, so that no pod is free.
func (s *shapePool) size() forecast.Size {
	requests := s.requests
	if requests == nil {
		requests = s.shape.Requests
	}
	amount := func(name corev1.ResourceName) float64 { return demand.Quantity(name, requests[name]).AsFloat64Slow() }
	return forecast.Size{Pods: 1, Cores: cmp.Or(amount(corev1.ResourceCPU), 1), Bytes: cmp.Or(amount(corev1.ResourceMemory), 1<<30)}
}

func limitsOf(budget *api.WarmBudget) forecast.Size {
	limits := forecast.Unlimited
	if budget.Pods != nil {
		limits.Pods = float64(*budget.Pods)
	}
	if budget.CPU != nil {
		limits.Cores = budget.CPU.AsApproximateFloat64()
	}
	if budget.Memory != nil {
		limits.Bytes = budget.Memory.AsApproximateFloat64()
	}
	return limits
}
