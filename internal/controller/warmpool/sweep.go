package warmpool

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// sweepInterval bounds how long a stale pod keeps its part of the budget and its cache volume. No claim relies on a sweep.
const sweepInterval = 30 * time.Second

// runSweeps has stale pods replaced before a job needs them, until ctx ends.
func (p *Pool) runSweeps(ctx context.Context) {
	tick := p.Clock.NewTicker(sweepInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
			p.markStalePods(ctx)
		}
	}
}

func (p *Pool) markStalePods(ctx context.Context) {
	p.mu.Lock()
	pods := p.parked(p.Clock.Now())
	p.mu.Unlock()
	inputs := p.newInputReader()
	for _, w := range pods {
		images, isIdle := p.getImagesIfIdle(w)
		if !isIdle {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, timeouts.VerifyWarmPod)
		if err := p.verifyPod(ctx, inputs, w, images); errors.Is(err, errStale) {
			p.markStale(w, err)
		}
		cancel()
	}
}

// getImagesIfIdle returns the images to verify, if the pod is ready and is being neither claimed nor removed.
func (p *Pool) getImagesIfIdle(w parked) (_ []render.TaggedImage, isIdle bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.shapeOf(w)
	if s == nil || w.readiness != lifecycle.Ready || p.taken[w.Job.UID] != "" {
		return nil, false
	}
	return s.images, true
}

func (p *Pool) markStale(w parked, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken[w.Job.UID] == "" {
		p.taken[w.Job.UID] = stale
		p.logUnusablePod(w, err)
	}
}

func (p *Pool) logUnusablePod(w parked, err error) {
	p.Log.Info("A warm pod failed verification", zap.String("shape", w.Pool), zap.String("name", w.Job.Name), zap.Error(err))
}
