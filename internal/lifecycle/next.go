package lifecycle

import (
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// WindDown is how long a pod gets to end by itself once its job is over. It
// also covers a pod whose status is behind a very short job.
const WindDown = 30 * time.Second

// Next says what to do about an attempt. It does no I/O.
func Next(attempt Attempt, remote RemoteState, now time.Time) Action {
	d := &decision{facts: factsOf(attempt, remote, now), phase: PhaseOf(attempt.Observed, now)}
	action := d.next()
	action.RecheckAt = d.recheckAt
	return action
}

// decision is one call of Next.
type decision struct {
	facts
	phase     Phase
	finding   Finding
	recheckAt time.Time
}

func (d *decision) next() Action {
	switch d.phase {
	case Parked:
		return Action{Verb: Wait} // the warm pool sees to it
	case Reported:
		return d.followUp()
	}

	d.finding = d.examine(d.phase)
	d.recheck(d.finding.RecheckAt)
	d.finding.Cause = d.Memory.Show(d.finding.Cause)
	if why := d.finding.Cause; why != nil && why.Quote != "" {
		return Action{Verb: MaskQuote, Cause: why}
	}

	switch {
	case d.podTrails() && !d.isDueElseRecheck(d.podAwaitedUntil()):
		return Action{Verb: Wait}
	case d.phase == Ended:
		return d.report()
	case d.phase == Stopping:
		return d.hurry()
	case d.eviction() != nil:
		return d.reportEviction()
	}
	return d.advance()
}

// advance is for an attempt that is Creating, Pending, Gated or Launched.
func (d *decision) advance() Action {
	if d.finding.Stop {
		return Action{Verb: Stop, Cause: d.finding.Cause}
	}
	if d.gateAwaitsTokenInVain() {
		return Action{Verb: RevokeToken}
	}
	switch {
	case d.Remote.State.Over():
		return d.endOutlived()
	case d.finding.Open:
		// The gate hears of it only after the Job has it. So no Job is ever taken for
		// one whose agent cannot have started, however far behind a cache is.
		return Action{Verb: OpenGate}
	case d.needsToken():
		return Action{Verb: IssueToken}
	case d.hasSpentToken():
		return Action{Verb: WithdrawToken}
	case d.needsNotifying():
		return Action{Verb: NotifyPod}
	case d.phase == Launched && d.firstSidecarExits() != nil:
		return Action{Verb: TellOfSidecars, Sidecars: d.firstSidecarExits()}
	}
	return d.explain()
}

// endOutlived ends a Job whose job is over without it. A gate cannot see a cancel.
func (d *decision) endOutlived() Action {
	hasLaunched := HasLaunched(d.Observed)
	mayHaveRun := hasLaunched || d.Remote.State == api.JobFinished
	if mayHaveRun && !d.isDueElseRecheck(d.Remote.OverSince.Add(WindDown)) {
		return Action{Verb: Wait}
	}
	why := cause.Newf(cause.Outlived, "The job is %s on Buildkite.", d.Remote.State)
	// Whether a launched pod obeys will show whether its node is alive. A gang's members need the record.
	if hasLaunched || len(d.Siblings) > 0 {
		return Action{Verb: Stop, Cause: why}
	}
	return Action{Verb: RemoveJob, Cause: why}
}

// isDueElseRecheck reports whether a time has come, and if not has the attempt looked at again then.
func (d *decision) isDueElseRecheck(at time.Time) bool {
	d.recheck(at)
	return !d.Now.Before(at)
}

func (d *decision) recheck(at time.Time) {
	if at.After(d.Now) && (d.recheckAt.IsZero() || at.Before(d.recheckAt)) {
		d.recheckAt = at
	}
}

func settle(outcome kubejob.Outcome) Action { return Action{Verb: Settle, Outcome: outcome} }
