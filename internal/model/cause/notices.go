package cause

import (
	"math"
	"time"
)

// QuietPeriod is how long an ordinary wait may last without comment.
const QuietPeriod = 3 * time.Second

// NoticeGap is the least time between two reasons for waiting on one build page. It grows by half with each that was given.
func NoticeGap(given int) time.Duration {
	const first, longest = time.Second, 10 * time.Minute
	return time.Duration(min(float64(first)*math.Pow(1.5, float64(given)), float64(longest)))
}
