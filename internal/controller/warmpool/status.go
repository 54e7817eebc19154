package warmpool

import (
	"time"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/status"
)

// Describe returns the pods, once the pool has been started, and what they have been worth if the config has any.
func (p *Pool) Describe() (starts *usage.WarmStarts, pods []status.WarmPod) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.parked(p.Clock.Now()) {
		isReady := w.readiness == lifecycle.Ready
		pods = append(pods, status.WarmPod{
			Name: w.Job.Name, Shape: w.Pool, Pipeline: w.LearnedFrom.Pipeline, Step: w.LearnedFrom.Step,
			Ready: isReady, Since: w.Job.CreationTimestamp.Time,
		})
	}
	if p.Config.HasWarmPods() {
		starts = new(p.starts)
	}
	return starts, pods
}

// CountJobs adds to those of which the warm starts are a share.
func (p *Pool) CountJobs(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.starts.Jobs += n
}

func (p *Pool) countHit(w parked) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.starts.Warm++
	p.starts.SavedSeconds += w.startup().Seconds()
	p.metrics.Hits.WithLabelValues(w.Pool).Inc()
	p.metrics.SavedSeconds.WithLabelValues(w.Pool).Add(w.startup().Seconds())
}

// count brings the figures up to date with the pods that are kept. The caller holds the lock.
func (p *Pool) count(kept []parked, now time.Time) {
	elapsed := max(now.Sub(p.reconciledAt).Seconds(), 0)
	ready, starting := map[string]float64{}, map[string]float64{}
	for _, w := range kept {
		if w.Pod != nil && w.Pod.Spec.NodeName != "" { // from when it costs, as the meter has it
			idle := usage.Run{Seconds: elapsed, Requests: usage.RequestsOf(w.Pod)}.Totals()
			p.starts.AddIdle(idle, p.Config.PricesOn(w.Flavor))
		}
		if w.readiness != lifecycle.Ready {
			starting[w.Pool]++
			continue
		}
		ready[w.Pool]++
		p.metrics.IdleSeconds.WithLabelValues(w.Pool).Add(elapsed)
	}
	for _, s := range p.shapes {
		p.metrics.Pods.WithLabelValues(s.Name, "ready").Set(ready[s.Name])
		p.metrics.Pods.WithLabelValues(s.Name, "starting").Set(starting[s.Name])
	}
}
