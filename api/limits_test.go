package api

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

func TestStacksIsNeverThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newSimulation(t, sourceStacks, standin.Options{})
		f.cfg.PaginationPageSize = 1
		client, ctx := f.connect(), t.Context()
		var callers sync.WaitGroup
		for _, uuid := range f.addJobs(300) {
			callers.Go(func() {
				job, uuids := &Job{UUID: uuid}, []string{uuid}
				_, listErr := client.ListJobs(ctx, standin.DefaultQueue, "")
				_, reserveErr := client.Reserve(ctx, uuids, time.Minute)
				notifyErr := client.Notify(ctx, []Notification{{JobUUID: uuid, Detail: "soon"}})
				failErr := client.Fail(ctx, job, "no", -1)
				if listErr != nil || reserveErr != nil || notifyErr != nil || failErr != nil {
					t.Error(listErr, reserveErr, notifyErr, failErr)
				}
			})
		}
		callers.Wait()
		endpoints := []standin.Endpoint{standin.StackList, standin.StackReserve, standin.StackGetStates, standin.StackNotify, standin.StackFinish}
		for _, endpoint := range endpoints {
			if n := f.bk.Throttled(endpoint); n > 0 {
				t.Errorf("%s was throttled %d times", endpoint, n)
			}
		}
	})
}

func TestStacksObeysA429BeyondOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const retryAfter = 30 * time.Second
		f := newSimulation(t, sourceStacks, standin.Options{})
		client := f.connect()
		var calls []time.Time
		f.bk.SetFault(func(standintest.Call) standintest.Fault {
			calls = append(calls, time.Now())
			return standintest.Fault{Status: http.StatusTooManyRequests, RetryAfter: retryAfter}
		})
		for range 2 {
			if _, err := client.ListJobs(t.Context(), standin.DefaultQueue, ""); !IsTransient(err) {
				t.Fatalf("ListJobs() = %v, want a transient error", err)
			}
		}
		for i := 1; i < len(calls); i++ {
			if gap := calls[i].Sub(calls[i-1]); gap < retryAfter {
				t.Errorf("call %d came %s after a 429, want %s", i, gap, retryAfter)
			}
		}
	})
}

func TestGraphQLKeepsDispatchingWithinItsBudget(t *testing.T) {
	const minutes = 11 // into a third period
	for name, tc := range map[string]struct {
		limits      standin.Limits
		controllers int
		load        load
	}{
		"25 slots":             {controllers: 1, load: load{slots: 25, podStart: 10 * time.Second, runTime: 50 * time.Second}},
		"instant jobs":         {controllers: 1, load: load{slots: 25}},
		"slow pods, many":      {controllers: 1, load: load{slots: 1000, podStart: 4 * time.Minute}},
		"a shared user":        {controllers: 2, load: load{slots: 25, podStart: 10 * time.Second}},
		"a small organization": {controllers: 1, load: load{slots: 25}, limits: standin.Limits{OrgComplexity: 2000}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newSimulation(t, sourceGraphQL, standin.Options{Limits: tc.limits})
				f.addJobs(5000)
				ctx, cancel := context.WithTimeout(t.Context(), minutes*time.Minute)
				defer cancel()
				c := &controllers{fixture: f, load: tc.load, begin: time.Now(), listed: map[string]bool{}, perMinute: make([]int, minutes)}
				for range tc.controllers {
					c.start(ctx, f.connect())
				}
				c.running.Wait()

				t.Logf("jobs started each minute: %v; longest gap between polls: %s", c.perMinute, c.longestPollGap)
				if n := f.bk.Throttled(standin.GraphQL); n > 0 {
					t.Errorf("throttled %d times", n)
				}
				if slices.Min(c.perMinute) == 0 {
					t.Errorf("dispatch stalled; jobs started each minute: %v", c.perMinute)
				}
				if c.longestPollGap > time.Minute {
					t.Errorf("a pause could go unseen for %s", c.longestPollGap)
				}
			})
		})
	}
}

type load struct {
	slots             int
	podStart, runTime time.Duration
}

// controllers make the calls that Slipway does, in simulated time.
type controllers struct {
	*fixture
	load
	begin   time.Time
	running sync.WaitGroup

	mu             sync.Mutex
	listed         map[string]bool
	perMinute      []int
	longestPollGap time.Duration
}

func (c *controllers) start(ctx context.Context, client *Client) {
	waiting := make(chan *Job, 5000)
	starting := map[string]bool{}
	c.running.Go(func() { c.poll(ctx, client, waiting) })
	c.running.Go(func() {
		for pass(ctx, 5*time.Second) {
			c.mu.Lock()
			uuids := slices.Collect(maps.Keys(starting))
			c.mu.Unlock()
			_, err := client.States(ctx, uuids)
			c.check(ctx, err)
		}
	})
	for range c.slots {
		c.running.Go(func() {
			for job := range waiting {
				c.runJob(ctx, client, job, starting)
			}
		})
	}
}

func (c *controllers) poll(ctx context.Context, client *Client, waiting chan<- *Job) {
	defer close(waiting)
	var cursor string
	for last := time.Now(); pass(ctx, time.Second); last = time.Now() {
		page, err := client.ListJobs(ctx, standin.DefaultQueue, cursor)
		c.check(ctx, err)
		cursor = page.Cursor
		if !page.More {
			cursor = ""
		}
		c.mu.Lock()
		c.longestPollGap = max(c.longestPollGap, time.Since(last))
		for _, job := range page.Jobs {
			if !c.listed[job.UUID] {
				c.listed[job.UUID] = true
				waiting <- job
			}
		}
		c.mu.Unlock()
	}
}

func (c *controllers) runJob(ctx context.Context, client *Client, job *Job, starting map[string]bool) {
	uuids := []string{job.UUID}
	_, fetchErr := client.Fetch(ctx, job)
	_, reserveErr := client.Reserve(ctx, uuids, time.Minute)
	if !c.check(ctx, fetchErr) || !c.check(ctx, reserveErr) {
		return
	}
	c.mu.Lock()
	c.perMinute[min(int(time.Since(c.begin).Minutes()), len(c.perMinute)-1)]++
	starting[job.UUID] = true
	c.mu.Unlock()

	pass(ctx, c.podStart)
	c.bk.Cancel(job.UUID) // takes it off the list, as its agent would
	c.mu.Lock()
	delete(starting, job.UUID)
	c.mu.Unlock()

	pass(ctx, c.runTime)
	_, err := client.States(ctx, uuids)
	c.check(ctx, err)
}

func (c *controllers) check(ctx context.Context, err error) bool {
	if err != nil && ctx.Err() == nil {
		c.Error(err)
	}
	return err == nil
}

// pass lets simulated time go by, and reports whether the run goes on.
func pass(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
