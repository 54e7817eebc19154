package lifecycle

import (
	"slices"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// routineWaits are those that an ordinary start goes through.
var routineWaits = []cause.Kind{cause.Starting, cause.Pulling, cause.Gathering, cause.Suspended}

// explain says why the job waits, when that has changed. What was said is kept
// on the Job, so that a restart neither repeats it nor resets a timer.
func (d *decision) explain() Action {
	why := d.finding.Cause
	if why == nil {
		return Action{Verb: Wait}
	}
	if slices.Contains(routineWaits, why.Kind) && !d.isDueElseRecheck(d.Job.CreationTimestamp.Add(cause.QuietPeriod)) {
		return Action{Verb: Wait}
	}

	wait := d.Wait
	if wait.Kind != why.Kind {
		wait.Kind, wait.Since = why.Kind, d.Now
		if d.Wait.Kind == cause.Suspended {
			wait.LetInAt = d.Now
		}
	}
	if wait.Told != why.Message && d.isDueElseRecheck(wait.ToldAt.Add(cause.NoticeGap(wait.Notices))) {
		wait.Told, wait.ToldAt = why.Message, d.Now
		wait.Notices++
	}
	if wait == d.Wait {
		return Action{Verb: Wait}
	}
	return Action{Verb: Explain, Cause: why, Wait: wait}
}
