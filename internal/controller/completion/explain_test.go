package completion

import (
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

func TestExplanationsThatWerePutOffAreRetriedAtAFixedRate(t *testing.T) {
	const jobs = 100 * retriesPerSecond
	throttle, now := newThrottle(), time.Now()
	perSecond := map[time.Duration]int{}
	for range jobs {
		at := throttle.retryAt(time.Time{}, now)
		if again := throttle.retryAt(at, now); !again.Equal(at) {
			t.Fatalf("a job's time moved by %v", again.Sub(at))
		}
		perSecond[at.Sub(now).Truncate(time.Second)]++
	}
	for at, n := range perSecond {
		if n > 2*retriesPerSecond || at < cause.QuietPeriod || at > 100*time.Second+3*cause.QuietPeriod {
			t.Errorf("%d retries after %v", n, at)
		}
	}
}
