package completion

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/controller/fault"
	"github.com/slipway-ci/slipway/internal/lifecycle"
)

// reconcile does all that can be done now about the attempts at one job.
func (e *Executor) reconcile(ctx context.Context, uuid string) error {
	for _, job := range e.State.Attempts(uuid) {
		if err := e.advance(ctx, job.Job.UID); err != nil {
			return err
		}
	}
	// Last, so that the loss is on the Job before the pod that shows it is gone.
	return e.removeAbandonedPods(ctx, uuid)
}

// pass is the state of one call of advance.
type pass struct {
	*Executor
	lifecycle.Attempt
	now   time.Time
	phase lifecycle.Phase
	// askedIn is the phase in which this pass has asked Buildkite, if it has.
	askedIn lifecycle.Phase
	lane    *semaphore.Weighted // the one that it is in, if any
}

// advance carries out one attempt's actions until it has to wait. It does no verb twice,
// since the effect of some shows only with the next change, which brings another pass.
func (e *Executor) advance(ctx context.Context, job types.UID) error {
	p := &pass{Executor: e}
	defer p.leaveLane()
	e.memories.update(job, (*memory).retryMasking)
	var done []lifecycle.Verb
	for {
		action := p.decide(job)
		if action.Verb == lifecycle.Wait || slices.Contains(done, action.Verb) {
			return nil
		}
		if lane := e.lanes.of(action.Verb); lane != p.lane {
			waited, err := p.enterLane(ctx, lane)
			if err != nil {
				return err
			}
			if waited {
				continue // the attempt may have moved on meanwhile
			}
		}
		if err := e.bounded(ctx, func(ctx context.Context) error { return p.carryOut(ctx, action) }); err != nil {
			return err
		}
		done = append(done, action.Verb)
	}
}

// decide reads the attempt afresh, and asks what to do about it.
func (p *pass) decide(uid types.UID) lifecycle.Action {
	job, isKnown := p.State.Job(uid)
	if !isKnown {
		return lifecycle.Action{Verb: lifecycle.Wait}
	}
	p.now = p.Clock.Now()
	p.phase = lifecycle.PhaseOf(job, p.now)
	p.memories.update(uid, func(m *memory) {
		m.FirstSeen = m.FirstSeen.With(job, p.now)
		if !lifecycle.HasLaunched(job) {
			m.UnlaunchedAt = p.now
		}
	})
	remembered := p.memories.get(uid)
	p.Attempt = p.gather(job, remembered.Memory)
	remote := remembered.remote
	remote.IsFresh = p.askedIn == p.phase
	p.noteProgress(remote)

	action := lifecycle.Next(p.Attempt, remote, p.now)
	p.lookAgainAt(job.UUID, action.RecheckAt)
	return action
}

// noteProgress keeps the journal and the accounts, and lets an attempt that probes a fault clear it.
func (p *pass) noteProgress(remote lifecycle.RemoteState) {
	p.keepJournal(p.Observed, remote, p.now)
	switch {
	case p.phase == lifecycle.Reported:
		p.account(p.Observed)
	case remote.HasRun() && lifecycle.MayHaveAcquired(p.Observed):
		p.Faults.Reached(fault.Acquired, p.Unit())
	case p.Pod != nil && !p.IsFinished():
		p.Faults.Reached(fault.HasPod, p.Unit())
	}
}

func (p *pass) enterLane(ctx context.Context, lane *semaphore.Weighted) (waited bool, err error) {
	p.leaveLane()
	waited = !lane.TryAcquire(1)
	if waited {
		err = lane.Acquire(ctx, 1)
	}
	if err == nil {
		p.lane = lane
	}
	return waited, err
}

func (p *pass) leaveLane() {
	if p.lane != nil {
		p.lane.Release(1)
		p.lane = nil
	}
}

// carryOut does the verb and then records the outcome, so that a crash between the two only repeats the verb.
func (p *pass) carryOut(ctx context.Context, action lifecycle.Action) error {
	if err := p.do(ctx, action); err != nil || action.Outcome == "" {
		return err
	}
	return p.settle(ctx, action)
}

func (p *pass) do(ctx context.Context, action lifecycle.Action) error {
	switch why := action.Cause; action.Verb {
	case lifecycle.AskBuildkite:
		return p.askBuildkite(ctx)
	case lifecycle.MaskQuote:
		p.maskQuote(ctx, why.Quote)
		return nil
	case lifecycle.FindWhoseFault:
		return p.findWhoseFault(ctx, why)

	case lifecycle.Explain:
		return p.explain(ctx, why, action.Wait)
	case lifecycle.OpenGate:
		return p.openGate(ctx)
	case lifecycle.IssueToken:
		p.issueToken(ctx)
		return nil
	case lifecycle.WithdrawToken:
		return p.withdrawToken(ctx)
	case lifecycle.RevokeToken:
		return p.revokeToken(ctx)
	case lifecycle.NotifyPod:
		return p.notifyPod(ctx)

	case lifecycle.TellOfSidecars:
		return p.tellOfSidecars(ctx, action.Sidecars)
	case lifecycle.Hold:
		return p.hold(ctx, action.HeldUntil)

	case lifecycle.Stop:
		return p.stop(ctx, why)
	case lifecycle.Expire:
		return p.expire(ctx)
	case lifecycle.DeletePod:
		return p.deletePod(ctx, p.Pod, action.GraceSeconds)
	case lifecycle.RemoveJob:
		return p.removeJob(ctx, why)
	case lifecycle.RemoveLeftovers:
		return p.removeLeftovers(ctx, why)
	case lifecycle.RemoveSidecars:
		return p.removeSidecars(ctx, why)
	case lifecycle.CleanUp:
		return p.cleanUp(ctx, why)

	case lifecycle.Settle, lifecycle.Replace: // their outcome is all that they do
		return nil
	case lifecycle.DeclineSize:
		p.Meter.Decline(p.Record, why)
		return nil
	case lifecycle.SendBack:
		p.sendBack(ctx, why)
		return nil
	case lifecycle.Fail:
		return p.fail(ctx, why)
	case lifecycle.Interrupt:
		return p.interrupt(ctx, why)
	case lifecycle.Retry:
		return p.retry(ctx, why)
	}
	return errors.New("there is no way to " + string(action.Verb))
}
