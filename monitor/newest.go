package monitor

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// sweepGrace is how late a sweep may be in reaching the end of the list, before that end is read by itself.
const sweepGrace = time.Second

type newestLister interface {
	ListNewestJobs(ctx context.Context, queue, cursor string) (api.Page, error)
}

// listEnd is what is known of the newest end of a list.
type listEnd struct {
	// cursor marks the newest job that has been read.
	cursor string
	// sweptAt is when a sweep last got that far.
	sweptAt time.Time
	// sweepFails is set while the sweep's own reads fail.
	sweepFails bool
}

// followNewest polls the newest end of a list that is too long to sweep on each poll, until ctx ends.
// It runs beside the sweep, which on GraphQL spends most of its time waiting for points.
func (p *poller) followNewest(ctx context.Context, lister newestLister, handler updateHandler) {
	interval := p.pace.fixed
	delay, backoff := interval, pollBackoff(interval)
	for rest.Sleep(ctx, p.clock, delay) == nil {
		err := p.pollNewest(ctx, lister, handler)
		if err == nil || ctx.Err() != nil {
			delay, backoff = interval, pollBackoff(interval)
			continue
		}
		// The sweep finds the same jobs later, so no error here stops the controller.
		p.logger.Warn("Cannot read the newest jobs; will try again", zap.Error(err))
		delay = backoff.Step()
	}
}

// pollNewest does nothing while the sweep keeps up. It also does nothing during an outage, so that afterwards the oldest jobs are seen
// first.
func (p *poller) pollNewest(ctx context.Context, lister newestLister, handler updateHandler) error {
	defer p.watchdog.Begin()()
	p.mu.Lock()
	end := p.end
	p.mu.Unlock()
	if end.sweepFails || p.clock.Since(end.sweptAt) <= p.pace.fixed+sweepGrace {
		return nil
	}

	start := p.clock.Now()
	readCtx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	page, err := lister.ListNewestJobs(readCtx, p.queue, end.cursor)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	update := Update{Queue: p.queue}
	p.mu.Lock()
	p.end.cursor = page.Cursor // empty after an error, since it may be the cursor that Buildkite refuses
	if err == nil {
		p.add(page, &update)
	}
	p.mu.Unlock()
	p.report(ctx, handler, update, start, err)
	return err
}
