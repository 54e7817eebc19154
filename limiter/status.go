package limiter

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

var queuePaused = cause.Newf(cause.Held, "Waiting: its queue is paused in Buildkite.")

// InFlight is the number of jobs that have an unfinished Job, or are about to.
func (l *MaxInFlightLimiter) InFlight() int { return l.load().InFlight }

func (l *MaxInFlightLimiter) load() metrics.Load {
	l.mu.Lock()
	defer l.mu.Unlock()
	load := metrics.Load{MaxInFlight: l.MaxInFlight, Waiting: l.backlog.Len()}
	if l.state != nil {
		load.InFlight, load.WithJob = l.state.InFlight(false).Count, l.state.JobsWithAJob()
	}
	return load
}

// QueuePositions works out the position of every waiting job, and why it waits.
// It sorts without the lock, so that looking at a deep backlog holds up no cycle for long.
func (l *MaxInFlightLimiter) QueuePositions() []admission.QueuePosition {
	return admission.QueuePositions(l.waiters())
}

func (l *MaxInFlightLimiter) waiters() (queued []admission.Waiter, excluded []admission.QueuePosition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if job := e.listed; job != nil {
			position := admission.QueuePosition{Job: job, Tenant: l.policy.TenantOf(job).Name, Since: job.ScheduledAt, Cause: e.why}
			excluded = append(excluded, position)
		}
	}
	return l.backlog.Waiters(func(place *admission.Entry) *cause.Cause {
		if l.paused[place.Queue] {
			return queuePaused
		}
		return l.nominationOf(place.Job.UUID).waitsFor
	}), excluded
}

// Paused reports whether the last poll found a queue paused.
func (l *MaxInFlightLimiter) Paused(queue string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.paused[queue]
}

// Tenants describes the tenants of the config, and any other that has jobs.
func (l *MaxInFlightLimiter) Tenants() (loads []metrics.TenantLoad) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.usage == nil || l.state == nil {
		return nil
	}
	waiting, used := l.backlog.Waiting(), l.usage.byTenant
	for _, e := range l.entries {
		if e.listed != nil {
			waiting[l.policy.TenantOf(e.listed)]++
		}
	}
	for t := range sets.KeySet(waiting).Union(sets.KeySet(used)).Insert(l.policy.Named()...) {
		load := metrics.TenantLoad{
			Name: t.Name, Label: t.Label, Waiting: waiting[t],
			Quota: maps.Clone(t.Nominal), Usage: demand.Resources{admission.Slots: 0}, Borrowed: demand.Resources{},
		}
		load.Usage.Add(used[t], 1)
		for name, nominal := range t.Nominal {
			load.Usage[name] = used[t][name] // which is there even if it is zero
			load.Borrowed[name] = max(load.Usage[name]-nominal, 0)
		}
		if t.MaxInFlight > 0 {
			load.Quota[admission.Slots] = int64(t.MaxInFlight)
		}
		loads = append(loads, load)
	}
	return loads
}
