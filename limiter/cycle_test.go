package limiter

import "testing"

func TestReserveAheadFollowsTheClientLimit(t *testing.T) {
	for qps, want := range map[int]int{10: 100, 200: 200, 100_000: 250} {
		l := &MaxInFlightLimiter{options: newOptions(nil)}
		l.config.K8sClientRateLimiterQPS = qps
		if got := l.reserveAhead(); got != want {
			t.Errorf("at %d requests a second: %d jobs, want %d", qps, got, want)
		}
	}
}
