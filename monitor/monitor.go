// Package monitor finds out what is queued in Buildkite: it polls, pages,
// matches tags and honours a paused queue.
package monitor

import (
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/util/watchdog"
)

// Monitor polls the queues of a client.
type Monitor struct {
	logger   *zap.Logger
	client   *api.Client
	cfg      api.Config
	clock    clock.Clock
	metrics  *metrics.Monitor
	watchdog *watchdog.Watchdog
	pollers  atomic.Pointer[[]*poller] // nil until it runs
}

// An Option changes a [Monitor].
type Option func(*Monitor)

// WithMetrics registers the monitor's metrics.
func WithMetrics(r prometheus.Registerer) Option {
	return func(m *Monitor) { m.metrics = metrics.NewMonitor(r) }
}

// New returns a monitor for jobs that match the configuration's tags.
func New(logger *zap.Logger, client *api.Client, cfg api.Config, opts ...Option) *Monitor {
	m := &Monitor{logger: logger, client: client, cfg: cfg, clock: clock.RealClock{}, metrics: metrics.NewMonitor(nil)}
	for _, opt := range opts {
		opt(m)
	}
	m.watchdog = watchdog.New(m.clock)
	return m
}

// Healthy returns an error if a poll or its handler has hung. An outage of
// Buildkite is not that, since a poll has a timeout.
func (m *Monitor) Healthy() error { return m.watchdog.Check() }

// Run polls until ctx ends, and then returns nil, or until Buildkite gives an
// error that will not pass. A 401 or 403 is not one, since the token can be replaced or given the permission.
//
// A handler that also has the method Update(context.Context, [Update]) gets one
// update per poll and queue. Any other gets a Create for each job that a poll
// sees, and nothing while the queue is paused. A queue's next poll waits for
// the handler; different queues call it concurrently.
func (m *Monitor) Run(ctx context.Context, handler JobHandler) error {
	m.metrics.Up.Set(1)
	defer m.metrics.Up.Set(0)

	updates, ok := handler.(updateHandler)
	if !ok {
		updates = creator{logger: m.logger, handler: handler}
	}
	onStacks := m.client.Source() == "stacks"
	var pollers []*poller
	for _, queue := range m.client.Queues() {
		pollers = append(pollers, m.newPoller(m.client, queue, onStacks))
	}
	m.pollers.Store(&pollers)

	group, ctx := errgroup.WithContext(ctx)
	for _, poller := range pollers {
		group.Go(func() error { return poller.run(ctx, updates) })
		if !onStacks {
			group.Go(func() error {
				poller.followNewest(ctx, m.client, updates)
				return nil
			})
		}
	}
	return group.Wait()
}
