package app

import (
	"cmp"
	"os"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/internal/controller/completion"
	"github.com/slipway-ci/slipway/internal/controller/metering"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/report/journal"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/util/version"
	"github.com/slipway-ci/slipway/limiter"
	"github.com/slipway-ci/slipway/monitor"
	"github.com/slipway-ci/slipway/scheduler"
)

// leader is a controller that dispatches, and the parts that know what it is doing.
type leader struct {
	*controller
	limiter *limiter.MaxInFlightLimiter
	monitor *monitor.Monitor
	worker  *scheduler.Worker
	watcher *completion.Executor
	journal *journal.Journal
	meter   *metering.Meter // nil if usage is not measured
}

func (l leader) describe() *status.State {
	s := &status.State{
		Config: &l.cfg, Organization: l.linkedOrganization(), Journal: l.journal, FlightNow: l.watcher.InFlightNow,
		QueuePositions: l.limiter.QueuePositions(), Flight: l.watcher.InFlight(), Tenants: l.tenants(),
	}
	if l.meter != nil {
		s.History, s.RunOf = l.meter.History, l.meter.RunOf
	}
	slices.SortFunc(s.Flight, func(a, b status.Job) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.UUID, b.UUID)) })
	host, _ := os.Hostname() // which in a pod is its name
	s.Overview = status.Overview{
		Time: time.Now(), Version: version.String(), Leader: host,
		Buildkite: l.contact.connection(l.buildkite.Source(), l.cfg.PollInterval),
		Waiting:   len(s.QueuePositions), InFlight: len(s.Flight), MaxInFlight: l.cfg.MaxInFlight,
		Queues: l.queues(s), Failures: map[cause.Kind]int{},
	}
	s.Unmatched, s.Left = l.monitor.Unmatched()
	s.WarmStarts, s.Warm = l.worker.WarmPods()
	s.Caches, s.CacheVolumes = l.worker.CacheVolumes()
	for _, f := range l.worker.Faults().List() {
		s.Faults = append(s.Faults, status.Fault{Part: f.Cause.Part.String(), Message: f.Cause.Message, Since: f.Since, NextProbe: f.NextProbe})
	}
	for _, failure := range l.journal.Failures() {
		s.Failures[failure.Cause.Kind]++
	}
	return s
}

func (l leader) queues(s *status.State) (queues []status.Queue) {
	waiting, inFlight := map[string]int{}, map[string]int{}
	for _, position := range s.QueuePositions {
		waiting[position.Job.Queue]++
	}
	for _, job := range s.Flight {
		inFlight[job.Queue]++
	}
	for _, q := range l.buildkite.Queues() {
		queues = append(queues, status.Queue{
			Name: q.Key, Paused: l.limiter.Paused(q.Key),
			Waiting: waiting[q.Key], InFlight: inFlight[q.Key], MaxInFlight: l.cfg.QueueNamed(q.Key).MaxInFlight,
		})
	}
	return queues
}

func (l leader) tenants() (tenants []status.Tenant) {
	for _, load := range l.limiter.Tenants() {
		tenant := status.Tenant{Name: load.Name, Waiting: load.Waiting}
		for _, name := range load.Usage.Names() {
			usage := status.Usage{Resource: string(name), Used: demand.Quantity(name, load.Usage[name]).AsFloat64Slow()}
			if quota, limited := load.Quota[name]; limited {
				usage.Quota = new(demand.Quantity(name, quota).AsFloat64Slow())
			}
			tenant.Resources = append(tenant.Resources, usage)
		}
		tenants = append(tenants, tenant)
	}
	slices.SortFunc(tenants, func(a, b status.Tenant) int { return cmp.Compare(a.Name, b.Name) })
	return tenants
}

func (c *controller) linkedOrganization() string {
	if c.isLocal {
		return ""
	}
	return c.organization
}
