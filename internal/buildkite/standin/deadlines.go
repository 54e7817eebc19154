package standin

import (
	"container/heap"
	"time"
)

// jobLifetime is how long a job waits for an agent before it expires.
const jobLifetime = 30 * 24 * time.Hour

// fate returns what time alone will do to a job next, and when. Finished stands
// for the loss of its agent. A job that is over has the zero time.
func (s *Server) fate(j *job) (State, time.Time) {
	switch {
	case j.State == Scheduled:
		return Expired, j.CreatedAt().Add(jobLifetime)
	case j.State == Reserved:
		return Scheduled, j.ReservedUntil
	case j.State.acquired():
		lost := j.agent.lastHeard.Add(s.opts.LostAfter)
		timeout := j.StartedAt.Add(j.Spec.Timeout)
		if j.State == Running && j.Spec.Timeout > 0 && timeout.Before(lost) {
			return TimingOut, timeout
		}
		return Finished, lost
	default:
		return j.State, time.Time{}
	}
}

// applyDeadlines lets every job that is due meet its fate, as of when it was due.
func (s *Server) applyDeadlines() {
	now := s.opts.Clock.Now()
	for len(s.deadlines) > 0 && !s.deadlines[0].deadline.After(now) {
		j := s.deadlines[0]
		if state, at := s.fate(j); state == Finished {
			s.end(j, -1, at)
		} else {
			s.move(j, state, at)
		}
	}
}

// updateDeadline must follow any change to what fate reads.
func (s *Server) updateDeadline(j *job) {
	if !j.deadline.IsZero() {
		heap.Remove(&s.deadlines, j.heapIndex)
	}
	_, j.deadline = s.fate(j)
	if !j.deadline.IsZero() {
		heap.Push(&s.deadlines, j)
	}
}

// deadlines is a heap of the jobs that are not over, soonest deadline first.
type deadlines []*job

func (d *deadlines) Len() int           { return len(*d) }
func (d *deadlines) Less(a, b int) bool { return (*d)[a].deadline.Before((*d)[b].deadline) }

func (d *deadlines) Swap(a, b int) {
	jobs := *d
	jobs[a], jobs[b] = jobs[b], jobs[a]
	jobs[a].heapIndex, jobs[b].heapIndex = a, b
}

func (d *deadlines) Push(x any) {
	j := x.(*job)
	j.heapIndex = len(*d)
	*d = append(*d, j)
}

func (d *deadlines) Pop() any {
	last := len(*d) - 1
	j := (*d)[last]
	*d = (*d)[:last]
	return j
}
