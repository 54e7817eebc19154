package monitor

import (
	"cmp"
	"maps"
	"slices"
)

// mostUnmatchedKept is how many of a queue's unmatched jobs can be asked about. All are counted.
const mostUnmatchedKept = 5000

// unmatched are the jobs of a queue that ask for tags which are not served here.
type unmatched struct {
	seen seenJobs
	jobs map[string]*Job
}

func (u *unmatched) mark(job *Job) {
	u.seen.mark(job.UUID)
	if u.jobs[job.UUID] == nil && len(u.jobs) < min(mostUnmatchedKept, u.seen.limit) {
		kept := *job
		kept.Command, kept.Env = "", nil
		u.jobs[job.UUID] = &kept
	}
}

func (u *unmatched) endSweep() {
	for _, uuid := range u.seen.takeGone() {
		delete(u.jobs, uuid)
	}
}

// Unmatched counts the jobs that are left in Buildkite for their tags, and returns the first few thousand, oldest first.
func (m *Monitor) Unmatched() (count int, jobs []*Job) {
	pollers := m.pollers.Load()
	if pollers == nil {
		return 0, nil
	}
	for _, p := range *pollers {
		p.mu.Lock()
		count += len(p.unmatched.seen.present)
		jobs = slices.AppendSeq(jobs, maps.Values(p.unmatched.jobs))
		p.mu.Unlock()
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Or(a.ScheduledAt.Compare(b.ScheduledAt), cmp.Compare(a.UUID, b.UUID)) })
	return count, jobs
}
