package completion

import (
	"context"
	"math"
	"time"

	"go.uber.org/zap"
	batchapply "k8s.io/client-go/applyconfigurations/batch/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

func (p *pass) askBuildkite(ctx context.Context) error {
	askedAt := p.Clock.Now()
	states, err := p.Buildkite.States(ctx, []string{p.UUID})
	if err != nil {
		return err
	}
	p.remember(func(m *memory) { m.remote = m.remote.With(states[p.UUID], askedAt) })
	p.askedIn = p.phase
	return nil
}

// findWhoseFault puts a fault of the installation on the Job as its cause, which has the job sent back.
func (p *pass) findWhoseFault(ctx context.Context, why *cause.Cause) error {
	fault, err := p.attributor.BehindAttempt(ctx, p.Observed, why)
	if err != nil {
		return err
	}
	if fault != nil {
		return p.patch(ctx, cluster.JobPatch{Annotations: map[string]string{kubejob.CauseAnnotation: kubejob.Encode(fault)}})
	}
	p.remember(func(m *memory) { m.IsOwnFault = true })
	return nil
}

// sendBack returns the job to Buildkite's queue. If its reservation cannot be ended, that lapses.
func (p *pass) sendBack(ctx context.Context, why *cause.Cause) {
	if why != nil {
		p.sayWaiting(why)
	}
	if why != nil && why.Kind == cause.InstallationFault {
		p.Faults.Report(why, p.Unit())
	}
	ctx, cancel := context.WithTimeout(ctx, timeouts.Release)
	defer cancel()
	if err := p.Buildkite.Release(ctx, []string{p.UUID}); err != nil {
		p.Log.Warn("Cannot shorten a reservation", zap.String("job", p.UUID), zap.Error(err))
	}
}

func (p *pass) fail(ctx context.Context, why *cause.Cause) error {
	withLog := *why
	withLog.Log = p.memories.get(p.Job.UID).lastLines
	if withLog.Log == "" {
		withLog.Log = p.lastLines(ctx, why.Container)
	}
	hadPod := p.Pod != nil || p.Job.Status.Failed > 0
	if err := p.reporter.Fail(ctx, p.Source(), p.Job, &withLog, p.metrics.FailuresFor(why.Kind, hadPod)); err != nil {
		return err
	}
	p.metrics.CountEnding(hadPod, p.StoppedFor != nil)
	return nil
}

func (p *pass) interrupt(ctx context.Context, why *cause.Cause) error {
	if err := p.reporter.Interrupted(ctx, p.Record, why); err != nil {
		return err
	}
	p.metrics.Interruptions.WithLabelValues(string(why.Kind)).Inc()
	return nil
}

func (p *pass) retry(ctx context.Context, why *cause.Cause) error {
	// When only the command's process is killed for its memory, the job ends with an exit status of its own.
	rule := api.RetryRule{Limit: p.Config.RetryLimit, AnyFailure: why.Kind == cause.OutOfMemory}
	retried, err := p.Buildkite.Retry(ctx, p.UUID, rule)
	switch {
	case api.IsTransient(err):
		return err
	case err != nil:
		p.Log.Warn("Cannot retry a job on Buildkite", zap.String("job", p.UUID), zap.Error(err))
	case retried:
		p.reporter.Waiting(p.UUID, p.Job, cause.Newf(cause.Replacing, "Slipway has retried this job."), true)
	}
	return nil
}

// settle records the Job's outcome. The limiter takes that of a Replace as its order, so only then is the replacement announced.
func (p *pass) settle(ctx context.Context, action lifecycle.Action) error {
	patch, reported := p.outcomePatch(action.Outcome), *p.Record
	if p.Outcome == "" && p.IsMetered() {
		reported.Outcome, reported.ReportedAt = action.Outcome, p.Clock.Now()
		patch.Annotations[kubejob.ReportedAtAnnotation] = kubejob.FormatTime(reported.ReportedAt)
	}
	err := p.patch(ctx, patch)
	if err != nil && !p.Deleted {
		return err
	}

	// With a short job-ttl, the Job can be gone before it is looked at again.
	job := p.Observed
	job.Record = &reported
	p.account(job)

	switch {
	case p.Deleted: // so it may have taken no write, and no change will follow
		p.State.SetOutcome(p.Job.UID, action.Outcome)
		p.enqueue(p.UUID)
	case action.Outcome == kubejob.Retrying:
		p.metrics.Replacements.WithLabelValues(string(action.Cause.Kind)).Inc()
		p.sayWaiting(replacementFor(action))
	}
	return nil
}

func replacementFor(action lifecycle.Action) *cause.Cause {
	if action.Verb == lifecycle.DeclineSize {
		return cause.Newf(cause.Replacing, "Starting another pod, with the step's own size in place of the learned one. %s", action.Cause.Message)
	}
	return cause.Newf(cause.Replacing, "Starting another pod, since nothing has run yet. %s", action.Cause.Message)
}

// account counts a Job that has been reported, once, and says what its job used.
func (e *Executor) account(job kubejob.Observed) {
	if run, isNews := e.Meter.Account(job); isNews && run.IsJob {
		e.reporter.Ended(job.UUID, run, e.Meter.Pasts(run))
	}
}

// outcomePatch lets a Job expire only when nothing is left to do, since until then it is the only record that something was.
func (e *Executor) outcomePatch(outcome kubejob.Outcome) cluster.JobPatch {
	patch := cluster.JobPatch{Annotations: map[string]string{kubejob.OutcomeAnnotation: string(outcome)}}
	ttl := e.Config.JobTTL
	if outcome == kubejob.Returned { // the next attempt here needs its history
		ttl = max(ttl, e.Config.SharedQueueGiveBackAfter+e.Config.SharedQueueFailAfter)
	}
	if outcome.IsFinal() {
		patch.Spec = batchapply.JobSpec().WithTTLSecondsAfterFinished(int32(min(ttl/time.Second, math.MaxInt32)))
	}
	return patch
}
