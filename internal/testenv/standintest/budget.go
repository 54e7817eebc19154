package standintest

import (
	"strconv"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

const budgetPeriod = 5 * time.Minute

// budget is an allowance of GraphQL complexity. Its period begins with the
// first query after the last one ended.
type budget struct {
	limit   int
	spent   int
	resetAt time.Time
}

func (b *budget) refresh(now time.Time) {
	if !now.Before(b.resetAt) {
		b.spent, b.resetAt = 0, now.Add(budgetPeriod)
	}
}

func (b *budget) describe(header map[string]string, prefix string, now time.Time) {
	header[prefix+"-Limit"] = strconv.Itoa(b.limit)
	header[prefix+"-Remaining"] = strconv.Itoa(max(0, b.limit-b.spent))
	header[prefix+"-Reset"] = strconv.Itoa(standin.WholeSeconds(b.resetAt.Sub(now)))
}
