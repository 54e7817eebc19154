package scheduler

import (
	"cmp"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/report"
	"github.com/slipway-ci/slipway/internal/report/journal"
)

const (
	// mostPlanNotices is how many of a plan's notices reach the build page.
	mostPlanNotices = 10
	// mostWaitNotices leaves room for those, for reminders, and for the news of the Job and of its cache.
	mostWaitNotices = report.NoticesBeforeJob - mostPlanNotices - report.Reminders - 2
	// mostJobsTold is far more than can be at the heads of the queues at once.
	mostJobsTold = 10_000
	longestWait  = 24 * time.Hour
)

// notice is the last that a job's build page was told before the job had a Job.
type notice struct {
	message string
	at      time.Time
	number  int
}

// Explain says why a job that has no Job waits, if that is news and it is not too soon. It does not block.
// It reports whether the job has now been given that reason.
func (w *Worker) Explain(uuid string, why *cause.Cause) (isTold bool) {
	cached, _ := w.told.Get(uuid)
	last, _ := cached.(notice)
	now := w.clock.Now()
	if last.message == why.Message || now.Sub(last.at) < cause.NoticeGap(last.number) {
		return last.message == why.Message
	}
	w.told.Add(uuid, notice{message: why.Message, at: now, number: last.number + 1}, longestWait)
	w.reporter.Waiting(uuid, nil, why, last.number < mostWaitNotices)
	return true
}

// Remind puts a line on the page of a job that has waited long. It is not logged, since a whole backlog gets one.
func (w *Worker) Remind(uuid, line string) (isTold bool) { return w.reporter.Offer(uuid, line) }

// Announce tells the build page which Job a job's first attempt got, and what its plan has to say.
func (w *Worker) Announce(attempt admission.Attempt, news string) {
	if attempt.Number > 1 {
		return
	}
	plan := attempt.Plan
	var lines []string
	for _, notice := range plan.Notices {
		lines = append(lines, splitNotice(notice)...)
	}
	for _, line := range lines[:min(len(lines), mostPlanNotices)] {
		w.reporter.Post(plan.Job.UUID, line)
	}
	w.reporter.Post(plan.Job.UUID, news+"; waiting for its agent.")
}

// AnnounceCache tells the build page whether a job's cache was a hit or a miss.
func (w *Worker) AnnounceCache(attempt admission.Attempt, news string) {
	if attempt.History.Notices < report.NoticesWithJob {
		w.reporter.Post(attempt.Plan.Job.UUID, news)
	}
}

func (w *Worker) noteAdmission(admitted admission.Admission) {
	for _, attempt := range admitted {
		job, decided := attempt.Plan.Job, cmp.Or(attempt.Decided, w.clock.Now())
		since := cmp.Or(attempt.Seen, decided)
		if attempt.Number == 1 && !job.ScheduledAt.IsZero() && job.ScheduledAt.Before(since) {
			since = job.ScheduledAt
		}
		describe := func() *api.Job { return job }
		w.journal.Enter(job.UUID, attempt.Number, journal.Waiting, since, describe)
		w.journal.Enter(job.UUID, attempt.Number, journal.Admission, decided, describe)
	}
}
