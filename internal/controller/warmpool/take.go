package warmpool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// takeVerified sets aside the oldest pod that is equivalent to a new one for the job, or records the miss.
func (p *Pool) takeVerified(ctx context.Context, c Claimant) (*shapePool, *parked) {
	s, w := p.take(c)
	if w == nil {
		return nil, nil
	}
	images := c.Images
	if !s.isLearned() { // the operator named every image of a listed pod
		images = slices.DeleteFunc(slices.Clone(images), func(image render.TaggedImage) bool { return !image.StatesAlways })
	}
	ctx, cancel := context.WithTimeout(ctx, timeouts.VerifyWarmPod)
	defer cancel()
	inputs := p.newInputReader()
	for {
		err := p.verifyPod(ctx, inputs, *w, images)
		if err == nil {
			return s, w
		}
		p.logUnusablePod(*w, err)
		missReason, removalReason := classifyVerifyError(err, s.isLearned())
		p.release(*w, removalReason)
		if missReason != unverified { // which the next pod would be too
			p.mu.Lock()
			w = p.takeOldest(s, p.Clock.Now())
			p.mu.Unlock()
		}
		if missReason == unverified || w == nil {
			p.metrics.Misses.WithLabelValues(s.Name, missReason).Inc()
			return nil, nil
		}
	}
}

// classifyVerifyError returns an empty removalReason for a pod that is to be kept.
func classifyVerifyError(err error, isLearned bool) (missReason, removalReason string) {
	switch {
	case errors.Is(err, errStale):
		return stale, stale
	case errors.Is(err, errNotReady):
		return "lost", failed
	case isLearned:
		return unverified, unverified
	}
	return unverified, "" // it can still serve a job that does not state imagePullPolicy: Always
}

// take sets aside the oldest ready pod of a job's shape, or notes the miss.
func (p *Pool) take(c Claimant) (*shapePool, *parked) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.Clock.Now()
	p.learn(c, now)
	var matched *shapePool
	for _, s := range p.shapes {
		if !s.serves(c) {
			continue
		}
		matched = s
		s.noteJob(now)
		if w := p.takeOldest(s, now); w != nil {
			return s, w
		}
	}
	p.noteMiss(matched, c)
	return nil, nil
}

// takeOldest sets aside the oldest ready pod of s, if it has one. The caller holds the lock.
func (p *Pool) takeOldest(s *shapePool, now time.Time) *parked {
	for _, w := range p.parked(now) {
		if p.taken[w.Job.UID] == "" && s.owns(w) && w.readiness == lifecycle.Ready && s.flaw(w, now) == "" {
			p.taken[w.Job.UID] = claiming
			return &w
		}
	}
	return nil
}

// release leaves a pod to be removed for a reason or, given none, puts it back.
func (p *Pool) release(w parked, reason string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken[w.Job.UID] = reason
}
