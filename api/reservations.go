package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api/internal/stacks"
	"github.com/slipway-ci/slipway/internal/buildkite/reservation"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// reservations merges the calls that single jobs need, since Buildkite takes only a few a second.
type reservations struct {
	*reservation.Tracker
	renewals, extensions *batcher[struct{}]
}

func newReservations(backend backend, clock clock.PassiveClock, length time.Duration) reservations {
	merged := func(call func(context.Context, []string) error) *batcher[struct{}] {
		return newBatcher(func(ctx context.Context, uuids []string) (map[string]struct{}, error) { return nil, call(ctx, uuids) })
	}
	tracker := reservation.NewTracker(backend.Reserve, clock, length)
	return reservations{Tracker: tracker, renewals: merged(tracker.Renew), extensions: merged(tracker.Extend)}
}

// Reserve reserves the jobs for d, and returns those that are now ours, even if it fails part of the way.
// Without [Client.CanReserve], it returns those that are still scheduled.
func (c *Client) Reserve(ctx context.Context, uuids []string, d time.Duration) ([]string, error) {
	reserved, err := c.reservations.Reserve(ctx, uuids, d)
	if err != nil {
		return reserved, fmt.Errorf("reserving jobs: %w", err)
	}
	return reserved, nil
}

// Renew gives the configuration's whole reservation to those of the jobs whose own is short or a third spent.
// It needs [Client.CanReserve].
func (c *Client) Renew(ctx context.Context, uuids []string) error {
	due := c.reservations.NeedRenewal(uuids) // so that no other job waits for a slow call
	if _, err := c.reservations.renewals.read(ctx, due); err != nil {
		return fmt.Errorf("renewing reservations: %w", err)
	}
	return nil
}

// Release lets every cluster see the jobs again.
func (c *Client) Release(ctx context.Context, uuids []string) error {
	if !c.CanReserve() {
		return nil
	}
	return c.reservations.Release(ctx, uuids)
}

// EnsureReserved returns for how long calls may be made in the name of a job's reservation. It makes a new one
// if that has lapsed or is about to. The error is [ErrJobTaken] if Buildkite gives none.
func (c *Client) EnsureReserved(ctx context.Context, uuid string) (time.Duration, error) {
	if c.reservations.IsShort(uuid) {
		if _, err := c.reservations.extensions.read(ctx, []string{uuid}); err != nil {
			return 0, fmt.Errorf("reserving a job again: %w", err)
		}
	}
	remaining := c.reservations.Remaining(uuid)
	if remaining == 0 {
		return 0, ErrJobTaken
	}
	return timeouts.UsablePart(remaining), nil
}

// IssueToken returns a token with which an agent can acquire one job, or a zero one
// if Buildkite declines or the job cannot be reserved here. It needs [Client.CanReserve].
func (c *Client) IssueToken(ctx context.Context, uuid string) (JobToken, error) {
	usable, err := c.EnsureReserved(ctx, uuid)
	if errors.Is(err, ErrJobTaken) {
		return JobToken{}, nil
	}
	if err != nil {
		return JobToken{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, usable)
	defer cancel()
	tokens, err := c.tokens.read(ctx, []string{uuid})
	if err != nil {
		return JobToken{}, fmt.Errorf("issuing a job acquisition token: %w", err)
	}
	return tokens[uuid], nil
}

// issueTokens works out when each token expires from its job's reservation, as it was before the call.
func (c *Client) issueTokens(ctx context.Context, uuids []string) (map[string]JobToken, error) {
	now, tokens := c.caller.Clock.Now(), map[string]JobToken{}
	lives := make(map[string]time.Duration, len(uuids))
	for _, uuid := range uuids {
		lives[uuid] = min(c.reservations.Remaining(uuid), stacks.TokenLife)
	}
	values, err := c.backend.IssueTokens(ctx, uuids)
	for uuid, value := range values {
		tokens[uuid] = JobToken{Value: value, ExpiresAt: now.Add(lives[uuid])}
	}
	return tokens, err
}
