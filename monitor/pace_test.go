package monitor

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api"
)

// longList is a queue whose pages take as long as the client's rate limit makes them.
type longList struct {
	mu    sync.Mutex
	jobs  []string
	polls int
	read  int
	seen  map[string]bool
	gone  map[string]bool
}

func (l *longList) ListJobs(_ context.Context, _, cursor string) (api.Page, error) {
	const pageSize = 1000
	time.Sleep(busyInterval)
	l.mu.Lock()
	defer l.mu.Unlock()
	from, found := slices.BinarySearch(l.jobs, cursor)
	if found {
		from++
	}
	to := min(from+pageSize, len(l.jobs))
	page := api.Page{Cursor: cursor, More: to < len(l.jobs)}
	for _, uuid := range l.jobs[from:to] {
		page.Jobs, page.Cursor = append(page.Jobs, &Job{UUID: uuid}), uuid
	}
	l.read += len(page.Jobs)
	return page, nil
}

func (l *longList) Update(_ context.Context, update Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.polls++
	for _, job := range update.Seen {
		l.seen[job.UUID] = true
	}
	for _, uuid := range update.Gone {
		l.gone[uuid] = true
	}
}

// after lets time pass, and then looks at or changes the list.
func (l *longList) after(d time.Duration, f func()) {
	time.Sleep(d)
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func pollLongList(t *testing.T, cfg api.Config, jobs int, test func(*testing.T, *longList)) {
	synctest.Test(t, func(t *testing.T) {
		l := &longList{seen: map[string]bool{}, gone: map[string]bool{}}
		for i := range jobs {
			l.jobs = append(l.jobs, strconv.Itoa(100_000+i))
		}
		ctx, cancel := context.WithCancel(t.Context())
		var polling sync.WaitGroup
		polling.Go(func() { _ = New(zap.NewNop(), nil, cfg).newPoller(l, api.Queue{}, true).run(ctx, l) })
		test(t, l)
		cancel()
		polling.Wait()
	})
}

func TestDeepBacklog(t *testing.T) {
	const jobs = 50_000
	pollLongList(t, api.Config{}, jobs, func(t *testing.T, l *longList) {
		time.Sleep(11 * time.Second) // the first sweep
		// Whether a sweep is resting or under way.
		for i := range 12 {
			last := "z" + strconv.Itoa(10+i)
			l.after(0, func() { l.jobs = append(l.jobs, last) })
			l.after(2*time.Second, func() {
				if !l.seen[last] {
					t.Errorf("a job at the end was not seen in 2 s, on try %d", i)
				}
			})
		}
		l.after(0, func() {
			if l.read > 3*jobs {
				t.Errorf("%d jobs were read in %d polls", l.read, l.polls)
			}
			l.jobs[0] = "0-early"
		})
		l.after(time.Minute, func() {
			if !l.seen["0-early"] || !l.gone["100000"] || len(l.gone) != 1 {
				t.Errorf("an early job was seen: %t; gone: %v", l.seen["0-early"], l.gone)
			}
		})
	})
}

func TestPace(t *testing.T) {
	// Each count is of a minute, give or take the poll at its edge.
	pollsIn := func(t *testing.T, l *longList, when string, want int) {
		t.Helper()
		l.after(0, func() { l.polls = 0 })
		l.after(time.Minute, func() {
			if l.polls < want-1 || l.polls > want+1 {
				t.Errorf("%d polls a minute %s, want %d", l.polls, when, want)
			}
		})
	}
	pollLongList(t, api.Config{}, 0, func(t *testing.T, l *longList) {
		time.Sleep(busyFor)
		pollsIn(t, l, "when idle", 60)
		l.after(0, func() { l.jobs = []string{"a"} })
		l.after(2*time.Second, func() { l.jobs = nil })
		pollsIn(t, l, "after a job", 300)
	})
	pollLongList(t, api.Config{PollInterval: 3 * time.Second}, 1, func(t *testing.T, l *longList) {
		pollsIn(t, l, "with poll-interval", 20)
	})
}
