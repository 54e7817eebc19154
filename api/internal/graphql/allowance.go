package graphql

import (
	"strconv"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// samePeriod is how far apart two replies may put the same reset.
const samePeriod = 5 * time.Second

// allowance is one of Buildkite's limits on complexity points: the user's or
// the organization's.
type allowance struct {
	// header starts the names of the reply headers that describe it.
	header string

	limit     int
	remaining int
	resetAt   time.Time
	// unreported is what may have been spent on queries whose replies had no headers.
	unreported int
}

// renew starts a new period if the last one is over.
func (a *allowance) renew(now time.Time) {
	if !now.Before(a.resetAt) {
		a.remaining, a.unreported, a.resetAt = a.limit, 0, now.Add(period)
	}
}

func (a *allowance) spare(now time.Time, p pace) int {
	a.renew(now)
	ahead := min(a.resetAt.Sub(now).Seconds()/period.Seconds(), 1)
	return a.remaining - a.unreported - int(float64(a.limit)*(p.margin+p.released*ahead))
}

func (a *allowance) delay(now time.Time, cost int, p pace) time.Duration {
	missing := cost - a.spare(now, p)
	// An unused allowance will not grow, so waiting for more points would never end.
	if missing <= 0 || a.remaining == a.limit && cost > a.limit/2 {
		return 0
	}
	perPoint := float64(period) / (float64(a.limit) * p.released)
	return min(time.Duration(float64(missing)*perPoint), a.resetAt.Sub(now))
}

// observe updates the allowance from the reply to a query with this maximum cost.
func (a *allowance) observe(now time.Time, cost int, reply rest.Reply) {
	a.renew(now)
	limit, _ := strconv.Atoi(reply.Header.Get(a.header + "Limit"))
	remaining, err := strconv.Atoi(reply.Header.Get(a.header + "Remaining"))
	if err != nil || limit <= 0 {
		a.unreported += cost
		return
	}
	// The header is in whole seconds; the extra one keeps us from being early.
	resetAt := now.Add(reply.Seconds(a.header+"Reset") + time.Second)
	if limit == a.limit && resetAt.Sub(a.resetAt).Abs() < samePeriod {
		remaining = min(remaining, a.remaining) // replies can overtake each other
	}
	a.limit, a.remaining, a.unreported, a.resetAt = limit, remaining, 0, resetAt
}
