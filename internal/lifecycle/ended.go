package lifecycle

import (
	"fmt"
	"slices"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// report asks Buildkite what became of a job whose agent has ended, and acts on
// the answer. The pod cannot tell: the agent exits 0 after most failures to acquire.
func (d *decision) report() Action {
	why := d.finding.Cause
	switch {
	case d.needsCleanUp():
		return Action{Verb: CleanUp, Cause: d.untoldFailures()}
	case d.awaitsWorkers():
		return Action{Verb: Wait}
	case !d.Remote.IsFresh:
		return Action{Verb: AskBuildkite}
	case !d.Remote.State.Waiting() && d.finalSidecarNews() != nil:
		return Action{Verb: TellOfSidecars, Sidecars: d.finalSidecarNews()}
	case !d.Remote.State.Waiting() && d.startsHolding():
		return Action{Verb: Hold, HeldUntil: d.holdEnd()}
	case !d.Remote.State.Waiting():
		wasCutShort := MayHaveAcquired(d.Observed) && (d.finding.Disturbed || d.Remote.State.Acquired())
		return d.reportTaken(why, wasCutShort)
	case d.Deleted && d.HasSuccessor:
		return settle(kubejob.Closed)
	case d.SentBackFor() != "":
		return Action{Verb: SendBack, Cause: requeuedFor(why), Outcome: kubejob.Returned}
	case why.Kind.IsPlatformFault() && !d.HasGate:
		// Its reservation is not ours. When that lapses, the job is offered again.
		return settle(kubejob.Closed)
	case d.Deleted:
		return Action{Verb: SendBack, Cause: requeuedFor(why), Outcome: kubejob.Closed}
	case why.Kind.IsAboutCache():
		return Action{Verb: Stop, Cause: why} // which has it sent back, at no cost of an attempt
	case d.Metering.MayOweToItsSize(why):
		return Action{Verb: DeclineSize, Cause: why, Outcome: kubejob.Retrying}
	case d.deservesAnotherPod():
		return Action{Verb: Replace, Cause: why, Outcome: kubejob.Retrying}
	case !d.Memory.IsOwnFault:
		return Action{Verb: FindWhoseFault, Cause: why}
	}
	return Action{Verb: Fail, Cause: d.withLosses(why), Outcome: kubejob.Failed}
}

// awaitsWorkers holds while a worker outlives the agent, for a short time. Only its end tells what it used, and whether it passed.
func (d *decision) awaitsWorkers() bool {
	matters := d.IsMetered() || d.Hold > 0 || d.sidecars() != nil
	agentExitedAt := d.Memory.FirstSeen.AgentExit
	if !matters || d.PodGone || agentExitedAt.IsZero() || !MayHaveAcquired(d.Observed) || !d.hasRunningWorker() {
		return false
	}
	return !d.isDueElseRecheck(agentExitedAt.Add(figuresGrace))
}

// needsCleanUp holds until a Job's dependents and its ticket are gone. Those of a deleted Job go with it.
func (d *decision) needsCleanUp() bool {
	hasAny := d.Group.ID != "" || d.AwaitsToken || d.IsClaimed()
	return hasAny && !d.Deleted && !d.Memory.IsCleanedUp
}

// untoldFailures are those of its dependents that the build page has not shown yet, and never could once they are deleted.
func (d *decision) untoldFailures() *cause.Cause {
	if why := d.failedDependents(); why != nil && MayHaveAcquired(d.Observed) && why.Message != d.Wait.Told {
		return why
	}
	return nil
}

func (d *decision) deservesAnotherPod() bool {
	if d.IsClaimed() {
		return true // whatever a warm pod met, a new one may not
	}
	return d.finding.Cause.Kind.IsPlatformFault() && d.History.Losses+1 < d.Config.MaxAttempts
}

func (d *decision) withLosses(why *cause.Cause) *cause.Cause {
	counted := *why
	if pods := d.History.Losses + 1; pods > 1 && why.Kind.IsPlatformFault() {
		counted.Message = fmt.Sprintf("None of %d pods got as far as taking the job. The last: %s", pods, why.Message)
	}
	return &counted
}

func requeuedFor(why *cause.Cause) *cause.Cause {
	if why.Kind == cause.InstallationFault || why.Kind == cause.GivenBack {
		return why // which say so themselves
	}
	if why.Kind.IsAboutCache() {
		return cause.Newf(why.Kind, "%s The job gets another pod, without that volume.", why.Message)
	}
	return cause.Newf(why.Kind, "Back in line, since nothing has run yet. %s", why.Message)
}

// reportTaken adds the cause that an agent cannot see to a job that ours may have had.
func (d *decision) reportTaken(why *cause.Cause, wasCutShort bool) Action {
	switch {
	case !wasCutShort:
		return settle(kubejob.Closed)
	case slices.Contains(d.Config.RetryOn, string(why.Kind)):
		return Action{Verb: Interrupt, Cause: why, Outcome: kubejob.Interrupted}
	}
	return Action{Verb: Interrupt, Cause: why, Outcome: kubejob.Closed}
}

// reportEviction deals with a pod that went with the suspension of its Job. If it has not
// taken the job by the time that it is gone, the next pod will, and nobody need know.
func (d *decision) reportEviction() Action {
	switch {
	case !d.Remote.IsFresh:
		return Action{Verb: AskBuildkite}
	case d.Remote.State.Waiting():
		return Action{Verb: Wait}
	}
	return d.reportTaken(d.eviction(), d.Remote.HasRun()) // and the Job is removed next, with its objects
}
