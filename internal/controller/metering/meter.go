// Package metering accounts for each Job once it has been reported, and tells the scheduler what a step needs.
package metering

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/report/history"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

const (
	// tickInterval is how often parked and held pods are counted.
	tickInterval   = 10 * time.Second
	expiryInterval = time.Hour
	// mostRuns is how many jobs' runs can be asked for after their Jobs have gone.
	mostRuns = 5000
)

// Options are what a meter is made of.
type Options struct {
	Config     *api.Config
	Clock      clock.WithTicker
	Registerer prometheus.Registerer
	State      *cluster.State
	History    *history.History
}

// Meter is safe for concurrent use. A nil one measures nothing.
type Meter struct {
	Options
	metrics   *metrics.Usage
	startedAt time.Time
	runs      *lru.Cache      // of usage.Run, by job UUID
	declined  *cache.Expiring // by declinedStep, or by job UUID

	mu        sync.Mutex
	accounted map[types.UID]bool
}

// Start returns a meter that counts parked pods until ctx ends.
func Start(ctx context.Context, o Options) *Meter {
	m := &Meter{
		Options: o, metrics: metrics.NewUsage(o.Registerer), startedAt: o.Clock.Now(),
		runs: lru.New(mostRuns), declined: cache.NewExpiringWithClock(o.Clock), accounted: map[types.UID]bool{},
	}
	go m.run(ctx)
	return m
}

// Account adds a Job that has been reported to the history and the counters, unless that is done.
// isNews is set the first time, unless an earlier leader reported it.
func (m *Meter) Account(job kubejob.Observed) (run usage.Run, isNews bool) {
	if m == nil || !job.IsMetered() {
		return usage.Run{}, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.accounted[job.Job.UID] {
		return usage.Run{}, false
	}
	m.accounted[job.Job.UID] = true

	source := job.Source()
	run = usage.Measure(job, m.Clock.Now())
	run.Tenant = match.Tenant(m.Config, source)
	run.IsJob = lifecycle.HasRunItsJob(job)
	m.runs.Add(job.UUID, run)
	if run.IsJob || run.Seconds > 0 {
		m.History.Record(run)
	}
	isNews = !run.At.Before(m.startedAt)
	if isNews {
		m.count(run, match.TenantLabel(m.Config, source), job.Queue, metrics.Unmeasured)
	}
	return run, isNews
}

// Pasts are what a run can be compared with. A fork's has none.
func (m *Meter) Pasts(run usage.Run) []usage.Past {
	if run.IsFork {
		return nil
	}
	return m.History.Pasts(run.Step)
}

// RunOf describes a job's latest attempt, which may be under way. It returns nil if none is known.
func (m *Meter) RunOf(uuid string) *usage.Run {
	if attempts := m.State.Attempts(uuid); len(attempts) > 0 {
		if last := attempts[len(attempts)-1]; last.IsMetered() && last.Pod != nil {
			return new(usage.Measure(last, m.Clock.Now()))
		}
	}
	found, _ := m.runs.Get(uuid)
	if run, isKnown := found.(usage.Run); isKnown && len(run.Containers) > 0 {
		return &run
	}
	return nil
}

// count puts the requests that have no figures beside them under the part rest.
func (m *Meter) count(run usage.Run, tenant, queue, rest string) {
	totals, labels := run.Totals(), metrics.Payer{Tenant: tenant, Queue: queue, Flavor: run.Flavor}
	for amount, counters := range map[*usage.Amount]metrics.Resource{&totals.CPU: m.metrics.CPU, &totals.Memory: m.metrics.Memory} {
		counters.AddRequested(labels, rest, float64(amount.Requested-amount.Measured))
		counters.AddRequested(labels, metrics.Measured, float64(amount.Measured))
		counters.AddUsed(labels, float64(amount.Used))
	}
	m.metrics.AddCost(labels, totals.Cost(m.Config.PricesOn(run.Flavor)))
}

func (m *Meter) run(ctx context.Context) {
	tick := m.Clock.NewTicker(tickInterval)
	defer tick.Stop()
	var expiredAt time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
		}
		now := m.Clock.Now()
		m.countParked(now)
		m.countHeld(now)
		m.forgetGoneJobs()
		if now.Sub(expiredAt) >= expiryInterval && m.History.IsLoaded() {
			m.History.Expire(now)
			expiredAt = now
		}
	}
}

// countParked charges each pod that is parked now for the whole of the last tick. Over time, that evens out.
func (m *Meter) countParked(now time.Time) {
	for _, job := range m.State.Parked() {
		pod := job.LivePod()
		if pod == nil || pod.Spec.NodeName == "" || job.IsFinished() {
			continue
		}
		run := usage.Run{
			Pipeline: usage.WarmPods, Name: job.Pool, Tenant: usage.WarmPods, Flavor: job.Flavor,
			At: now, Seconds: tickInterval.Seconds(), Requests: usage.RequestsOf(pod),
		}
		m.History.Record(run)
		m.count(run, usage.WarmPods, job.Queue, metrics.Parked)
	}
}

// countHeld charges held pods to their steps in the same way.
func (m *Meter) countHeld(now time.Time) {
	if m.Config.MaxHold == 0 {
		return
	}
	for _, job := range m.State.Unfinished() {
		if !job.IsHeld(now) || !job.IsMetered() {
			continue
		}
		run, source := usage.Measure(job, now), job.Source()
		run.Tenant, run.Requests, run.Containers = match.Tenant(m.Config, source), usage.RequestsOf(job.Pod), nil
		run.At, run.Seconds = now, tickInterval.Seconds()
		m.History.Record(run)
		m.count(run, match.TenantLabel(m.Config, source), job.Queue, metrics.Unmeasured)
	}
}

func (m *Meter) forgetGoneJobs() {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.accounted, func(job types.UID, _ bool) bool { return m.State.UUIDOf(job) == "" })
}
