package app

import (
	"context"

	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/controller/metering"
	"github.com/slipway-ci/slipway/internal/report/history"
)

// startMeter returns nil if usage is not measured. Call flush as the leader stops.
func (c *controller) startMeter(ctx context.Context) (_ *metering.Meter, flush func()) {
	if !c.cfg.MeasureUsage {
		return nil, func() {}
	}
	options := metering.Options{Config: &c.cfg, Clock: clock.RealClock{}, Registerer: c.registry, State: c.state}
	if c.isLocal { // which leaves nothing behind
		options.History = history.InMemory()
		return metering.Start(ctx, options), func() {}
	}
	options.History = history.New()
	store := &history.Store{
		Log: c.log.Named("history"), Leases: c.k8s.CoordinationV1().Leases(c.cfg.Namespace), Clock: clock.RealClock{},
		History: options.History, Prefix: leasePrefix(c.cfg) + "-usage-",
	}
	go store.Run(ctx)
	return metering.Start(ctx, options), func() { store.Flush(ctx) }
}
