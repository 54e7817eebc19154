package lifecycle

import (
	"cmp"
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// Finding is what is in an attempt's way.
type Finding struct {
	// Cause is why the job waits, or must be stopped. Once the attempt has ended, it is
	// what cut the job short, should Buildkite say that something did.
	Cause *cause.Cause
	// Stop is set when there is no point in waiting any longer.
	Stop bool
	// Open is set when the gate is shut, and all that it waits for is there.
	Open bool
	// Disturbed is set once it has ended, if Cause is more than that the agent exited, and a worker did not pass.
	Disturbed bool
	// RecheckAt, unless zero, is when time alone will change the finding.
	RecheckAt time.Time
}

// Examine diagnoses one attempt.
func Examine(attempt Attempt, remote RemoteState, now time.Time) Finding {
	return factsOf(attempt, remote, now).examine(progressOf(attempt.Observed, now))
}

func (f facts) examine(phase Phase) Finding {
	switch phase {
	case Ended:
		return f.aftermath()
	case Stopping:
		return f.stopping()
	case Launched:
		return f.withOwnDeadline(f.launched())
	}
	if why := cmp.Or(f.deactivation(), f.brokenGang(), f.failedObject()); why != nil {
		return Finding{Cause: why, Stop: true}
	}
	if o := f.obstacle(); o.cause != nil {
		return f.judge(o)
	}
	return Finding{Open: true}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
