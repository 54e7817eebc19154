package limiter

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/util/slot"
)

// dispatch hands on each admission whose jobs were all reserved. If Buildkite has not answered, the others keep their places.
func (l *MaxInFlightLimiter) dispatch(ctx context.Context, admissions []admission.Admission, reserved sets.Set[string], isAnswered bool) {
	if len(admissions) == 0 {
		return
	}
	l.change(func() {
		for _, admitted := range admissions {
			uuids := admitted.UUIDs()
			isOurs := reserved.HasAll(uuids...) && !slices.ContainsFunc(uuids, l.state.BarsAttempt)
			switch refusal := admitted[0].Plan.Refusal; {
			case isOurs && refusal != nil:
				l.beginRefusal(ctx, admitted, refusal)
			case isOurs:
				l.beginLaunch(ctx, admitted)
			case !isAnswered:
				l.metrics.UnreservedJobs.Add(float64(len(uuids)))
			case len(uuids) == 1: // it is cancelled, or another cluster's
				l.excludeFor(uuids[0], retryInterval)
			default:
				l.giveUpGang(ctx, uuids, reserved)
			}
		}
	})
}

// beginLaunch counts an admission's jobs as in flight from now on. The caller holds the lock.
func (l *MaxInFlightLimiter) beginLaunch(ctx context.Context, admitted admission.Admission) {
	if gang := admitted[0].Plan.Group.Gang; gang != nil {
		delete(l.brokenGangs, gang.Name)
	}
	for _, attempt := range admitted {
		job := attempt.Plan.Job
		e := l.enter(job.UUID, launching)
		l.state.Expect(job.UUID, job.Queue)
		l.metrics.Admitted.Inc()
		if l.usage != nil {
			e.admitted = expectedJob(attempt, l.clock.Now())
			l.metrics.Tenants.Waits.WithLabelValues(attempt.Tenant.Label).Observe(l.clock.Since(attempt.Seen).Seconds())
		}
	}
	go l.launch(ctx, admitted)
}

func (l *MaxInFlightLimiter) launch(ctx context.Context, admitted admission.Admission) {
	l.creating <- struct{}{}
	held := &creationSlot{limiter: l, uuids: admitted.UUIDs()}
	withJob, err := l.scheduler.Launch(slot.NewContext(ctx, held), admitted)
	if !held.isReleased {
		<-l.creating
	}

	refusal, isRefused := errors.AsType[*cause.Cause](err)
	if !isRefused {
		l.logFailure(ctx, admitted, err)
	}
	l.change(func() {
		for i, attempt := range admitted {
			l.endLaunch(attempt, i < withJob, err)
		}
		if isRefused && withJob < len(admitted) { // the executor sees to those that have a Job
			l.beginRefusal(ctx, admitted[withJob:], refusal)
		}
	})
}

// endLaunch keeps a job in flight for as long as a Job of it may turn up. The caller holds the lock.
func (l *MaxInFlightLimiter) endLaunch(attempt admission.Attempt, mayHaveJob bool, err error) {
	uuid := attempt.Plan.Job.UUID
	if err == nil {
		l.metrics.EndToEnd.Observe(l.clock.Since(attempt.Seen).Seconds())
	} else {
		l.metrics.Errors.WithLabelValues("other").Inc()
	}
	charge := l.entries[uuid].admitted
	l.enter(uuid, launched).admitted = charge
	if mayHaveJob {
		l.state.ExpectSoon(uuid)
	} else {
		l.state.Unexpect(uuid)
	}
}

func (l *MaxInFlightLimiter) logFailure(ctx context.Context, admitted admission.Admission, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	for _, uuid := range admitted.UUIDs() {
		l.log.Warn("Cannot start a job; it will be offered again", zap.String("job", uuid), zap.Error(err))
	}
}

// confirmExpectation asks about a Job that is overdue in the cache.
func (l *MaxInFlightLimiter) confirmExpectation(ctx context.Context, uuid string) {
	l.mu.Lock()
	asked := l.entries[uuid]
	l.mu.Unlock()
	exists, err := l.scheduler.HasUnfinishedJob(ctx, uuid)
	l.change(func() {
		switch {
		case l.entries[uuid] != asked || asked == nil || asked.state != launched: // it was seen meanwhile
		case err == nil && !exists:
			l.state.Unexpect(uuid)
		default:
			l.state.ExpectSoon(uuid)
		}
	})
}

// preempt has a victim's Job stopped. It counts as leaving meanwhile.
func (l *MaxInFlightLimiter) preempt(ctx context.Context, victim admission.Victim, job *batchv1.Job) {
	err := l.scheduler.Stop(ctx, job, victim.Cause)
	if err == nil {
		l.log.Info("Preempted a job", zap.String("job", victim.UUID), zap.String("message", victim.Cause.Message))
		l.metrics.Tenants.Preemptions.WithLabelValues(victim.Tenant.Label).Inc()
		return
	}
	if ctx.Err() == nil && !apierrors.IsConflict(err) {
		l.log.Warn("Cannot preempt a job; will decide again", zap.String("job", victim.UUID), zap.Error(err))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.usage.known, job.UID) // with no wake-up, so that an outage is not hammered
}
