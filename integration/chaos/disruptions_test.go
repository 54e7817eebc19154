package chaos

import (
	"slices"
	"syscall"
	"time"
)

// A disruption befalls the whole of a stack, or the cluster. strike returns when it is over.
type disruption struct {
	name   string
	strike func(*run, *stack)
}

// disruptions take turns, in an order that the seed shuffles.
var disruptions = []disruption{
	{"kill -9 of the leader", killLeader},
	{"frozen leader", freezeLeader},
	{"API server restart", restartAPIServer},
}

func killLeader(r *run, s *stack) {
	leader := s.leader()
	r.awaitWorstMoment(s)
	leader.signal(syscall.SIGKILL)
	r.awaitSuccessor(s, leader)
}

func freezeLeader(r *run, s *stack) {
	leader := s.leader()
	r.awaitWorstMoment(s)
	from := time.Now()
	leader.signal(syscall.SIGSTOP)
	r.awaitSuccessor(s, leader)
	r.note(func(rec *record) { rec.freezes = append(rec.freezes, freeze{leader.name, from, time.Now()}) })
	leader.signal(syscall.SIGCONT)
}

func restartAPIServer(r *run, s *stack) {
	r.awaitWorstMoment(s)
	r.must(r.cluster.RestartAPIServer(r.ctx))
}

// awaitWorstMoment returns while a stack is between reserving jobs and creating their Jobs, if it has any.
func (r *run) awaitWorstMoment(s *stack) {
	delay := time.Duration(r.random.Int64N(int64(10 * time.Millisecond)))
	for idle := time.After(3 * time.Second); ; {
		select {
		case <-idle:
			return
		case stack := <-r.reservations:
			if stack == s.name {
				pause(r.ctx, delay)
				return
			}
		}
	}
}

// awaitSuccessor waits until another process leads and has created a Job, if any job waits.
func (r *run) awaitSuccessor(s *stack, old *process) {
	r.eventually("another replica takes over", func() bool {
		return slices.ContainsFunc(s.elected(), func(p *process) bool {
			var working bool
			r.note(func(rec *record) { working = rec.createdJobs(p.name) > 0 })
			return p != old && (working || r.countJobs(isWaiting) == 0)
		})
	})
}
