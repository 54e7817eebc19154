package limiter

import (
	"context"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// mostRefusals is how many jobs are failed at once. They wait for no slot and for no creation of a Job, nor those for them.
const mostRefusals = 250

// The caller of each function in this file holds the lock.

func (l *MaxInFlightLimiter) beginRefusal(ctx context.Context, admitted admission.Admission, why *cause.Cause) {
	for _, uuid := range admitted.UUIDs() {
		l.noteRefusedMember(uuid)
		l.enter(uuid, refusing)
	}
	go func() {
		l.logFailure(ctx, admitted, l.scheduler.Refuse(ctx, admitted, why))
		l.change(func() {
			for _, uuid := range admitted.UUIDs() {
				l.enter(uuid, idle)
			}
		})
	}()
}

// putOffRefusals sets aside the jobs that are to be failed while too many already are, so that valid jobs get past them.
func (l *MaxInFlightLimiter) putOffRefusals(admissions []admission.Admission) []admission.Admission {
	if len(admissions) == 0 {
		return nil
	}
	underWay := l.count(refusing)
	var now []admission.Admission
	for _, admitted := range admissions {
		switch {
		case admitted[0].Plan.Refusal == nil:
			now = append(now, admitted)
		case underWay < mostRefusals:
			now = append(now, admitted)
			underWay += len(admitted)
		default:
			l.putOff(admitted)
		}
	}
	return now
}

func (l *MaxInFlightLimiter) putOff(admitted admission.Admission) {
	requeueAt := l.clock.Now().Add(timeouts.Reserve)
	for _, attempt := range admitted {
		l.exclude(attempt.Listed.UUID, exclusion{requeueAt: requeueAt, listed: attempt.Listed, why: attempt.Plan.Refusal})
	}
}

// suitsAnotherCluster holds once for a job that only this cluster cannot run. When it
// comes back, no other cluster has taken it, and it is failed.
func (l *MaxInFlightLimiter) suitsAnotherCluster(attempt admission.Attempt) bool {
	refusal := attempt.Plan.Refusal
	if !l.config.SharedQueue || refusal == nil || (refusal.Kind != cause.NotOffered && refusal.Kind != cause.QuotaExceeded) {
		return false
	}
	e := l.entries[attempt.Plan.Job.UUID]
	return e == nil || !e.wasLeftForOthers
}

func (l *MaxInFlightLimiter) leaveForOthers(attempt admission.Attempt) {
	uuid, refusal := attempt.Plan.Job.UUID, attempt.Plan.Refusal
	why := cause.Newf(cause.GivenBack, "Left for another cluster for up to %v. %s", l.config.SharedQueueFailAfter, refusal.Message)
	requeueAt := l.clock.Now().Add(l.config.SharedQueueFailAfter)
	l.exclude(uuid, exclusion{requeueAt: requeueAt, listed: attempt.Listed, why: why, isUntold: true})
	l.entries[uuid].wasLeftForOthers = true
}
