package chaos

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// landingTime is how long after a thaw a write that was under way may take to be seen.
const landingTime = 10 * time.Second

// theCapHolds counts each stack's unfinished Jobs, all but the late writes.
func theCapHolds(r *record, breach report) {
	late := r.lateWrites()
	unfinished := map[string]sets.Set[string]{}
	for stack := range r.limits {
		unfinished[stack] = sets.New[string]()
	}
	for i, c := range r.changes {
		switch counted, limit := unfinished[c.stack], r.limits[c.stack].maxInFlight; {
		case c.ended:
			counted.Delete(c.name)
		case !late.Has(i) && counted.Insert(c.name).Len() > limit:
			breach("%s, from %s, made %d unfinished Jobs with a cap of %d", c.name, c.writer, counted.Len(), limit)
		}
	}
}

// lateWrites finds the changes that may have been under way when a leader froze:
// its last Jobs, for jobs that were reserved by then, and no more than it can create at once.
// Earlier ones can be seen after the freeze too, when the record lags.
func (r *record) lateWrites() sets.Set[int] {
	late, jobs := sets.New[int](), r.jobsByUUID()
	for _, f := range r.freezes {
		found := 0
		for i, c := range slices.Backward(r.changes) {
			landed := !c.ended && c.writer == f.process && c.at.After(f.from) && c.at.Before(f.until.Add(landingTime))
			limits := r.limits[c.stack]
			wasReserved := stateAt(jobs[c.job], f.from) == standin.Reserved
			if landed && wasReserved && found < min(limits.creationConcurrency, limits.maxInFlight) {
				late.Insert(i)
				found++
			}
		}
	}
	return late
}

func stateAt(job standin.Job, at time.Time) standin.State {
	for _, transition := range slices.Backward(job.Transitions) {
		if !transition.At.After(at) {
			return transition.State
		}
	}
	return ""
}
