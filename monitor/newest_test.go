package monitor

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const backlog = 5000

// sightings runs a monitor with the default settings, and notes when it first reports each job.
type sightings struct {
	bk      *standintest.Server
	client  *api.Client
	ctx     context.Context
	running sync.WaitGroup
	// fresh gets each job once.
	fresh chan *Job

	mu     sync.Mutex
	first  map[string]time.Time
	paused bool
}

func watch(t *testing.T, org organization, waiting int) *sightings {
	bk, m := org.startWith(t, func(*api.Config) {})
	ctx, cancel := context.WithCancel(t.Context())
	s := &sightings{bk: bk, client: m.client, ctx: ctx, fresh: make(chan *Job, 2*backlog), first: map[string]time.Time{}}
	s.add(waiting)
	s.running.Go(func() {
		defer close(s.fresh)
		if err := m.Run(ctx, updateFunc(s.note)); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		cancel()
		s.running.Wait()
		if n := bk.Throttled(standin.GraphQL); n > 0 {
			t.Errorf("throttled %d times", n)
		}
	})
	return s
}

func (s *sightings) note(update Update) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paused = update.Paused
	for _, job := range update.Seen {
		if s.first[job.UUID].IsZero() {
			s.first[job.UUID] = time.Now()
			s.fresh <- job
		}
	}
}

func (s *sightings) add(n int) (uuids []string) {
	for range n {
		uuids = append(uuids, s.bk.AddJob(standin.JobSpec{Queue: "ci"}))
	}
	return uuids
}

// seesNew adds jobs, wants each seen within 5 seconds, and returns how long the last of them took.
func (s *sightings) seesNew(t *testing.T, n int) (longest time.Duration) {
	t.Helper()
	uuids, added := s.add(n), time.Now()
	time.Sleep(5 * time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, uuid := range uuids {
		if s.first[uuid].IsZero() {
			t.Fatalf("one of %d jobs added at %s was not seen in 5 s", n, added.Format(time.TimeOnly))
		}
		longest = max(longest, s.first[uuid].Sub(added))
	}
	return longest
}

// startJobs makes the calls that start each job, as fast as points allow, and returns how many started.
func (s *sightings) startJobs(slots int) (started func() int) {
	var count int
	for range slots {
		s.running.Go(func() {
			for job := range s.fresh {
				_, fetchErr := s.client.Fetch(s.ctx, job)
				_, reserveErr := s.client.Reserve(s.ctx, []string{job.UUID}, time.Minute)
				s.bk.Cancel(job.UUID) // takes it off the list, as its agent would
				_, statesErr := s.client.States(s.ctx, []string{job.UUID})
				if fetchErr == nil && reserveErr == nil && statesErr == nil {
					s.mu.Lock()
					count++
					s.mu.Unlock()
				}
			}
		})
	}
	return func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		return count
	}
}

func TestGraphQLSeesANewJobBehindABacklog(t *testing.T) {
	for name, tc := range map[string]struct {
		org            string
		waiting, slots int
	}{
		"nothing starts":            {"graphql", backlog, 0},
		"unclustered":               {"unclustered", backlog, 0},
		"starting takes each point": {"graphql", backlog, 300},
		"a short backlog":           {"graphql", 25, 0},
	} {
		simulate(t, name, func(t *testing.T) {
			s := watch(t, all[tc.org], tc.waiting)
			started := s.startJobs(tc.slots)
			var longest time.Duration
			const minutes = 11 // into a third period of the rate limit
			for minute := range minutes {
				before := started()
				for range 6 {
					longest = max(longest, s.seesNew(t, 1))
					time.Sleep(5100 * time.Millisecond)
				}
				if tc.slots > 0 && started() == before {
					t.Errorf("no job started in minute %d", minute)
				}
			}
			t.Logf("the longest wait was %s; %d jobs started a minute", longest, started()/minutes)
		})
	}
}

func TestGraphQLSeesNewJobsBehindAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watch(t, all["graphql"], 0)
		time.Sleep(time.Minute)
		s.add(backlog)
		s.seesNew(t, 1)
		time.Sleep(time.Minute)
		s.seesNew(t, 100)
	})
}

func TestGraphQLStillSweepsTheWholeBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := watch(t, all["graphql"], backlog), time.Now()
		for len(s.fresh) < backlog {
			if time.Since(start) > time.Hour {
				t.Fatalf("only %d jobs were seen", len(s.fresh))
			}
			time.Sleep(time.Second)
		}
		t.Logf("it took %s", time.Since(start))
	})
}

func TestGraphQLReportsAPauseWithTheNewestJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watch(t, all["graphql"], backlog)
		time.Sleep(time.Minute)
		s.bk.PauseQueue("ci", true)
		s.seesNew(t, 1)
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.paused {
			t.Error("a job that joined a paused queue was free to start")
		}
	})
}

func TestGraphQLOutlastsARefusedReadOfTheNewestJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watch(t, all["graphql"], backlog)
		s.bk.SetFault(func(call standintest.Call) standintest.Fault {
			if bytes.Contains(call.Body, []byte(`"first":`)) {
				return standintest.Fault{Status: http.StatusBadRequest}
			}
			return standintest.Fault{}
		})
		time.Sleep(time.Minute)
		s.bk.SetFault(nil)
		time.Sleep(2 * maxPollBackoff)
		s.seesNew(t, 1)
	})
}

func TestGraphQLReadsAShortListOnceAPoll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watch(t, all["graphql"], 1)
		before := s.bk.Calls(standin.GraphQL)
		time.Sleep(time.Minute)
		if calls := s.bk.Calls(standin.GraphQL) - before; calls != 60 {
			t.Errorf("%d calls in a minute, want 60", calls)
		}
	})
}
