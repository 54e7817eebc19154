package stacks

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// scopes are Buildkite's rate limits. Each is counted by itself, per stack.
type scopes struct {
	stack, list, reserve, tokens, show, states, finish, notify *scope
}

func newScopes(clk clock.Clock) scopes {
	return scopes{
		stack:   newScope(clk, 10),
		list:    &scope{clock: clk, limiter: rate.NewLimiter(5, 1)}, // polling never pauses, so it gets no burst
		reserve: &scope{clock: clk, limiter: rate.NewLimiter(6, 2)}, // of 10: one for each poll, and some for renewals
		tokens:  &scope{clock: clk, limiter: rate.NewLimiter(6, 2)}, // its limit is not documented, so it is taken to be that of reserving
		show:    newScope(clk, 1000),
		states:  newScope(clk, 20),
		finish:  newScope(clk, 100),
		notify:  newScope(clk, 200),
	}
}

// scope is the rest.Gate of one rate limit.
type scope struct {
	clock   clock.Clock
	limiter *rate.Limiter

	mu          sync.Mutex
	closedUntil time.Time
}

// Buildkite counts over a sliding second, which can hold a full burst as well
// as a second's refill. Together they stay at 80% of the limit, since calls
// that leave evenly can arrive in a bunch.
func newScope(clk clock.Clock, perSecond int) *scope {
	return &scope{clock: clk, limiter: rate.NewLimiter(rate.Limit(perSecond)/2, perSecond*3/10)}
}

func (s *scope) Enter(ctx context.Context) error {
	s.mu.Lock()
	closedFor := s.closedUntil.Sub(s.clock.Now())
	s.mu.Unlock()
	if err := rest.Sleep(ctx, s.clock, closedFor); err != nil {
		return err
	}

	now := s.clock.Now()
	reservation := s.limiter.ReserveN(now, 1)
	if err := rest.Sleep(ctx, s.clock, reservation.DelayFrom(now)); err != nil {
		reservation.CancelAt(s.clock.Now())
		return err
	}
	return nil
}

// Leave holds back every caller after a 429, not only the one that got it.
func (s *scope) Leave(reply rest.Reply) {
	if reply.Status != http.StatusTooManyRequests {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	until := s.clock.Now().Add(max(reply.Seconds("Retry-After"), reply.Seconds("RateLimit-Reset")))
	if until.After(s.closedUntil) {
		s.closedUntil = until
	}
}
