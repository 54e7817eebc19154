package limiter

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission/capacity"
)

// Option changes a limiter's defaults.
type Option func(*options)

type options struct {
	config     api.Config
	buildkite  reserver
	clock      clock.WithTicker
	registerer prometheus.Registerer
	capacity   *capacity.Cache // nil if nothing is known of the cluster's room
}

type reserver interface {
	Reserve(ctx context.Context, uuids []string, d time.Duration) (reserved []string, err error)
	Release(ctx context.Context, uuids []string) error
}

func newOptions(opts []Option) options {
	o := options{config: api.DefaultConfig(), clock: clock.RealClock{}}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// WithConfig sets the limiter's bounds, other than its cap, from a configuration
// that began as [api.DefaultConfig].
func WithConfig(cfg api.Config) Option {
	return func(o *options) { o.config = cfg }
}

// WithBuildkite has each job reserved before it is handed on.
func WithBuildkite(client *api.Client) Option {
	return func(o *options) { o.buildkite = client }
}

// WithClock replaces the real clock.
func WithClock(c clock.WithTicker) Option {
	return func(o *options) { o.clock = c }
}

// WithMetrics registers the limiter's metrics.
func WithMetrics(r prometheus.Registerer) Option {
	return func(o *options) { o.registerer = r }
}

// WithCapacity has jobs admitted only as the cluster has room.
func WithCapacity(cache *capacity.Cache) Option {
	return func(o *options) { o.capacity = cache }
}
