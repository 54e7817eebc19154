package standintest

import (
	"time"

	"k8s.io/utils/clock"
)

// SkewedClock is the clock of a Buildkite that disagrees with this machine about the time.
type SkewedClock struct {
	clock.RealClock
	Ahead time.Duration // negative for a clock that is behind
}

// Now returns the skewed time.
func (c SkewedClock) Now() time.Time { return time.Now().Add(c.Ahead) }

// Since returns how long ago a skewed time was.
func (c SkewedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
