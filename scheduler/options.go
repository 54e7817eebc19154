package scheduler

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/controller/metering"
	"github.com/slipway-ci/slipway/internal/report/journal"
)

// Option changes the defaults of a worker, a watcher or an informer factory.
type Option func(*options)

type options struct {
	config     api.Config
	buildkite  buildkite
	dynamic    dynamic.Interface // nil if jobs can have nothing but a Job
	clock      clock.WithTicker
	registerer prometheus.Registerer
	journal    *journal.Journal // nil if nobody reads it
	meter      *metering.Meter  // nil if usage is not measured
}

func newOptions(cfg api.Config, opts []Option) options {
	o := options{config: cfg, buildkite: offline{}, clock: clock.RealClock{}}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// WithConfig replaces the whole configuration, its namespace and id included,
// with one that began as [api.DefaultConfig].
func WithConfig(cfg api.Config) Option {
	return func(o *options) { o.config = cfg }
}

// WithNamespace sets the namespace of the Jobs.
func WithNamespace(namespace string) Option {
	return func(o *options) { o.config.Namespace = namespace }
}

// WithBuildkite lets jobs be fetched, failed, checked for cancellation and kept reserved. With
// job acquisition tokens on, a worker that has it needs a watcher too, which brings pods their tokens.
func WithBuildkite(client *api.Client) Option {
	return func(o *options) { o.buildkite = client }
}

// WithDynamicClient is needed for gangs, for steps' own objects, and for Kueue and Volcano.
func WithDynamicClient(client dynamic.Interface) Option {
	return func(o *options) { o.dynamic = client }
}

// WithClock replaces the real clock.
func WithClock(c clock.WithTicker) Option {
	return func(o *options) { o.clock = c }
}

// WithMetrics registers metrics.
func WithMetrics(r prometheus.Registerer) Option {
	return func(o *options) { o.registerer = r }
}

// WithJournal has what happens to jobs noted, for the status API.
func WithJournal(j *journal.Journal) Option {
	return func(o *options) { o.journal = j }
}

// WithMeter lets right-size learn what steps need.
func WithMeter(m *metering.Meter) Option {
	return func(o *options) { o.meter = m }
}

func (o *options) usesJobTokens() bool {
	return o.config.EnableJobAcquisitionTokens && o.buildkite.CanReserve()
}
