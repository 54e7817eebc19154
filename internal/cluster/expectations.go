package cluster

import (
	"time"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// expectation stands in for a Job from the decision to create it until it is seen.
// That of a job goes by its UUID, and that of a warm pod by its Job's name.
type expectation struct {
	queue string
	pool  string // of a warm pod, which takes no slot
	// expiresAt is zero while the Job is being created.
	expiresAt time.Time
}

// Expect counts a job as in flight until a new Job of it is seen.
func (s *State) Expect(uuid, queue string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expected[uuid] = &expectation{queue: queue}
}

// ExpectParked counts a Job among a pool's until it is seen, or should have been. Call it before creating the Job.
func (s *State) ExpectParked(name, pool string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expected[name] = &expectation{pool: pool, expiresAt: s.clock.Now().Add(timeouts.CacheLag)}
}

// ExpectSoon starts the time in which a job's Job has to be seen, now that it may have been created.
func (s *State) ExpectSoon(uuid string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.expected[uuid]; e != nil {
		e.expiresAt = s.clock.Now().Add(timeouts.CacheLag)
	}
}

// Unexpect says that a Job is not coming. It takes a job's UUID, or a parked Job's name.
func (s *State) Unexpect(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.expected, key)
}

// Expects reports whether a job's Job is yet to be seen.
func (s *State) Expects(uuid string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.expected[uuid] != nil
}

// ExpectedParked is how many of a pool's Jobs are yet to be seen.
func (s *State) ExpectedParked(pool string) (n int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, e := range s.expected {
		if e.pool == pool && s.clock.Now().Before(e.expiresAt) {
			n++
		}
	}
	return n
}

// Expire returns the jobs whose Jobs are overdue. One that was deleted during a gap in the watch never
// appears, and would hold its slot for good. The caller asks the API server, and calls ExpectSoon or Unexpect.
func (s *State) Expire() (uuids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, e := range s.expected {
		switch {
		case e.expiresAt.IsZero() || s.clock.Now().Before(e.expiresAt):
		case e.pool != "":
			delete(s.expected, key)
		default:
			e.expiresAt = time.Time{}
			uuids = append(uuids, key)
		}
	}
	return uuids
}

// InFlight is the jobs that have an unfinished Job or are expected to, as of one instant.
type InFlight struct {
	Count   int
	ByQueue map[string]int
	// Jobs and Expected, which has UUIDs, are set only if they were asked for.
	Jobs     []kubejob.Observed
	Expected []string
}

// InFlight counts the jobs in flight, and if asked lists them too.
func (s *State) InFlight(list bool) InFlight {
	s.mu.RLock()
	defer s.mu.RUnlock()
	f := InFlight{Count: len(s.jobs.unfinished), ByQueue: map[string]int{}}
	for _, entries := range s.jobs.unfinished {
		f.ByQueue[entries[0].record.Queue]++
	}
	for uuid, e := range s.expected {
		if e.pool != "" || s.jobs.unfinished[uuid] != nil {
			continue
		}
		f.Count++
		f.ByQueue[e.queue]++
		if list {
			f.Expected = append(f.Expected, uuid)
		}
	}
	if list {
		f.Jobs = s.unfinished()
	}
	return f
}
