package completion

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/report"
)

const (
	// commonWaitsPerSecond and commonWaitsAtOnce bound the explanations that can be put off.
	commonWaitsPerSecond, commonWaitsAtOnce = 10, 50
	// retriesPerSecond bounds the further tries of those that were.
	retriesPerSecond = 10 * commonWaitsPerSecond
)

// explain stores why the job waits and, if that is news, says it.
func (p *pass) explain(ctx context.Context, why *cause.Cause, stored kubejob.Wait) error {
	// Each explanation is two writes. Those that every job of a burst has would slow the very Jobs that they are about.
	if why.Kind == cause.Starting || why.Kind == cause.Pulling || why.Kind == cause.Unschedulable {
		isAllowed := p.throttle.explanations.AllowN(p.now, 1)
		if !isAllowed {
			p.explainLater()
			return nil
		}
	}
	err := p.patch(ctx, cluster.JobPatch{Annotations: map[string]string{kubejob.WaitAnnotation: kubejob.Encode(stored)}})
	if err == nil && stored.Notices > p.Wait.Notices {
		p.sayWaiting(why)
	}
	return err
}

func (p *pass) sayWaiting(why *cause.Cause) {
	hasRoomOnPage := p.History.Notices+p.Wait.Notices < report.NoticesWithJob
	p.reporter.Waiting(p.UUID, p.Job, why, hasRoomOnPage)
}

func (p *pass) explainLater() {
	p.remember(func(m *memory) {
		m.explainAt = p.throttle.retryAt(m.explainAt, p.now)
		p.lookAgainAt(p.UUID, m.explainAt)
	})
}

type throttle struct{ explanations, retries *rate.Limiter }

func newThrottle() throttle {
	return throttle{rate.NewLimiter(commonWaitsPerSecond, commonWaitsAtOnce), rate.NewLimiter(retriesPerSecond, retriesPerSecond)}
}

// retryAt keeps a time that is yet to come. New ones are given at a fixed rate, so that
// trying costs no more however many jobs have been put off.
func (t throttle) retryAt(last, now time.Time) time.Time {
	if last.After(now) {
		return last
	}
	return now.Add(wait.Jitter(cause.QuietPeriod, 2) + t.retries.ReserveN(now, 1).DelayFrom(now))
}
