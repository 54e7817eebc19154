package rest

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
)

// Backoff returns delays that double from first to limit. Each is up to 50% longer, so that callers that failed together spread out.
// Its Step method changes it, so give each series of retries its own copy.
func Backoff(first, limit time.Duration) wait.Backoff {
	return wait.Backoff{Duration: first, Cap: limit, Factor: 2, Jitter: 0.5, Steps: math.MaxInt32}
}

// Sleep waits for d on the clock, or until ctx ends.
func Sleep(ctx context.Context, clk clock.Clock, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := clk.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C():
	case <-ctx.Done():
	}
	return ctx.Err()
}
