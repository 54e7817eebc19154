package monitor

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
)

// maxSweepPages ends a list that has no end. By default it is ten million jobs.
const maxSweepPages = 10_000

// sweep is one pass over a queue, from its oldest job to its newest. It can
// span many polls, so that no number of other controllers' jobs hides ours.
// Jobs can appear behind the cursor; the next sweep finds those.
type sweep struct {
	cursor string
	pages  int
	// passed holds each page's cursor and last job, to notice a list that goes in circles.
	passed sets.Set[string]
}

func newSweep() sweep {
	return sweep{passed: sets.New[string]()}
}

// advance moves past a page and reports whether the sweep goes on.
func (s *sweep) advance(page api.Page) bool {
	markers := []string{page.Cursor}
	if len(page.Jobs) > 0 {
		markers = append(markers, page.Jobs[len(page.Jobs)-1].UUID)
	}
	circling := page.Cursor == "" || s.passed.HasAny(markers...)
	s.passed.Insert(markers...)
	s.cursor = page.Cursor
	s.pages++
	return page.More && !circling && s.pages < maxSweepPages
}

// seenJobs remembers which jobs have been reported, to tell when they leave.
type seenJobs struct {
	limit int
	// present says of each job whether the current sweep has seen it. The flag
	// is behind a pointer since assigning to a key would keep each sweep's copy of it.
	present map[string]*bool
}

// mark notes that a job is in the queue. A job beyond the limit is not
// remembered, and so never reported gone; reserving it will show that.
func (r *seenJobs) mark(uuid string) {
	if present := r.present[uuid]; present != nil {
		*present = true
	} else if len(r.present) < r.limit {
		r.present[uuid] = new(true)
	}
}

// takeGone ends a sweep: it forgets and returns the jobs that were not marked.
func (r *seenJobs) takeGone() (gone []string) {
	for uuid, present := range r.present {
		if *present {
			*present = false
			continue
		}
		delete(r.present, uuid)
		gone = append(gone, uuid)
	}
	return gone
}
