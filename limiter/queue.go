package limiter

import (
	"context"
	"hash/crc32"
	"maps"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// The caller of each function in this file holds the lock.

const (
	// firstBackoff follows the first Job of a job that is sent back. It doubles with each, up to a number of times.
	firstBackoff   = 2 * time.Second
	doublings      = 7
	faultDoublings = 5
)

func (l *MaxInFlightLimiter) enqueue(jobs ...*api.Job) {
	now := l.clock.Now()
	for _, job := range jobs {
		if !l.mayQueue(job.UUID) {
			continue
		}
		if backoff := l.backoffOf(job); now.Before(backoff.requeueAt) {
			l.exclude(job.UUID, backoff)
		} else {
			l.backlog.Add(job, now)
		}
	}
	l.backlog.Trim(l.config.WorkQueueLimit)
}

// mayQueue is false for a job that is out of its queue for a reason, or has an attempt under way.
func (l *MaxInFlightLimiter) mayQueue(uuid string) bool {
	if e := l.entries[uuid]; e != nil && e.state != idle && e.state != nominated && e.state != launched {
		return false
	}
	return l.state == nil || !l.state.BarsAttempt(uuid)
}

// lastAttempt has no Record if the job has had no Job here, as far as is known.
func (l *MaxInFlightLimiter) lastAttempt(uuid string) kubejob.Observed {
	if l.state != nil {
		if attempts := l.state.Attempts(uuid); len(attempts) > 0 {
			return attempts[len(attempts)-1]
		}
	}
	return kubejob.Observed{}
}

// backoffOf is zero unless a job's last Job was sent back.
func (l *MaxInFlightLimiter) backoffOf(job *api.Job) exclusion {
	last := l.lastAttempt(job.UUID)
	// A suspended Job cannot be ended and kept, so only its deletion tells that it was sent back.
	if last.Record == nil || last.SentBackFor() == "" || (last.Outcome != kubejob.Returned && !last.Deleted) {
		return exclusion{}
	}
	return exclusion{requeueAt: l.backoffEnd(last), listed: job, why: last.StoppedFor}
}

// backoffEnd is until when a job stays out of its queue after this Job of it was sent back.
func (l *MaxInFlightLimiter) backoffEnd(job kubejob.Observed) time.Time {
	endedAt := job.QuietSince
	if job.IsFinished() {
		endedAt = job.FinishedAt()
	}
	switch job.SentBackFor() {
	case cause.Preempted, cause.CacheUnavailable, cause.CacheUnusable:
		return endedAt
	case cause.Unplaced:
		return endedAt.Add(withJitter(firstBackoff<<min(job.History.Unplaced, doublings), job.Group))
	case cause.Regrouping:
		return endedAt.Add(withJitter(firstBackoff<<min(job.History.Regroupings, doublings), job.Group))
	case cause.InstallationFault: // so that other jobs probe the fault, in case that this one is its cause
		return endedAt.Add(firstBackoff << min(job.History.Faults, faultDoublings))
	}
	return endedAt.Add(l.config.SharedQueueGiveBackAfter) // it is the other clusters' turn
}

// withJitter adds up to 100% to a backoff, so that gangs released at the same time do not collide again.
// It adds the same for every Job of a group.
func withJitter(backoff time.Duration, group kubejob.Group) time.Duration {
	percent := crc32.ChecksumIEEE([]byte(group.ID)) % 100
	return backoff + backoff*time.Duration(percent)/100
}

// requeue tells inadmissible jobs why they are, and ends each state whose time is up.
func (l *MaxInFlightLimiter) requeue(ctx context.Context) {
	now := l.clock.Now()
	var returning []*api.Job
	for uuid, e := range l.entries {
		if e.isUntold {
			e.isUntold = !l.scheduler.Explain(uuid, e.why)
		}
		switch {
		case e.state == inadmissible && l.isAdmissibleAgain(e.exclusion):
			l.enter(uuid, idle)
			if e.listed != nil {
				returning = append(returning, e.listed)
			}
		case e.state == launched && !l.state.Expects(uuid):
			l.enter(uuid, idle)
		case e.state == idle && !e.wasLeftForOthers && now.After(e.forgetAt):
			delete(l.entries, uuid)
		}
	}
	l.enqueue(returning...)
	maps.DeleteFunc(l.brokenGangs, func(_ string, forgetAt time.Time) bool { return now.After(forgetAt) })
	for _, uuid := range l.state.Expire() {
		go l.confirmExpectation(ctx, uuid)
	}
}

func (l *MaxInFlightLimiter) isAdmissibleAgain(e exclusion) bool {
	if e.unit != "" {
		return l.scheduler.Faults().Releases(e.why.Part, e.unit)
	}
	return !l.clock.Now().Before(e.requeueAt)
}

// queueRetries puts the jobs that the executor has marked for another attempt at the head of their queues.
func (l *MaxInFlightLimiter) queueRetries(unsettled []kubejob.Observed) {
	for _, job := range unsettled {
		if job.Outcome == kubejob.Retrying && !l.state.HasSuccessor(job) && l.mayQueue(job.UUID) {
			l.backlog.AddRetry(job.Source(), l.clock.Now())
		}
	}
}
