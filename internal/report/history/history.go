// Package history keeps what each step has used. It is in memory, and a [Store] copies it to Leases in batches.
//
// Only advice and right-size depend on it, so whatever cannot be read is dropped.
package history

import (
	"slices"
	"sync"
	"time"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

const (
	// Kept is how long a run is remembered.
	Kept = 30 * day
	day  = 24 * time.Hour

	mostSteps = 10_000
	// mostContainers is how many of a step's have a past.
	mostContainers = 8
	// mostWaiting bounds the runs that wait for the history to be loaded.
	mostWaiting = 10_000
)

// These stand for the steps of a pipeline that have no entry of their own.
const (
	// forks would otherwise teach a step its size, or push it out with steps that they make up.
	forks      = "pull requests from forks"
	otherSteps = "other steps"
)

// History is safe for concurrent use.
type History struct {
	// loaded is closed once what was stored is here.
	loaded chan struct{}

	mu      sync.Mutex
	steps   map[usage.Step]*entry
	shards  []*shard
	waiting []usage.Run
}

// entry is one step. It is stored, so its keys never change.
type entry struct {
	usage.Step
	LastRun time.Time    `json:"lastRun"`
	Pasts   []usage.Past `json:"pasts,omitempty"`
	Days    []dayTotals  `json:"days"`

	shard *shard
	// storedThrough is when an earlier leader last saved it, or zero.
	storedThrough time.Time
}

// dayTotals are a step's on one day in UTC, for one tenant and flavor.
type dayTotals struct {
	Day    time.Time `json:"day"`
	Tenant string    `json:"tenant"`
	Flavor string    `json:"flavor,omitempty"`
	usage.Totals
}

// New returns a history that puts runs aside until it is loaded.
func New() *History {
	return &History{loaded: make(chan struct{}), steps: map[usage.Step]*entry{}}
}

// InMemory returns a history that is never stored.
func InMemory() *History {
	h := New()
	h.load(nil, time.Time{})
	return h
}

// Loaded is closed once the history has what was stored.
func (h *History) Loaded() <-chan struct{} { return h.loaded }

// IsLoaded reports whether it has.
func (h *History) IsLoaded() bool {
	select {
	case <-h.loaded:
		return true
	default:
		return false
	}
}

// Record adds a run, unless an earlier leader has stored it. So a new leader can record every Job that is
// still there, and loses nothing with the last leader's unsaved batch.
func (h *History) Record(run usage.Run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.IsLoaded() {
		h.record(run)
	} else if len(h.waiting) < mostWaiting {
		h.waiting = append(h.waiting, run)
	}
}

// The caller of each function below holds the lock, unless it is exported.

func (h *History) record(run usage.Run) {
	step := run.Step
	if run.IsFork {
		step.Name = forks
	}
	if known := h.steps[step]; known != nil && !run.At.After(known.storedThrough) {
		return
	}
	e := h.touch(step, run.At)
	e.addDay(dayTotals{Day: run.At.UTC().Truncate(day), Tenant: run.Tenant, Flavor: run.Flavor, Totals: run.Totals()})
	for _, c := range run.Containers {
		isSlipways := c.Name == kubejob.AgentContainer || c.Name == kubejob.CopyAgentContainer
		if !run.IsFork && !isSlipways && (c.OutOfMemory || (run.IsJob && c.Role == usage.Command)) {
			e.addPoint(c, run.At)
		}
	}
	h.makeRoom()
}

// touch returns a step's entry, to be changed.
func (h *History) touch(step usage.Step, at time.Time) *entry {
	e := h.steps[step]
	if e == nil {
		e = &entry{Step: step}
		h.add(e, h.shardWithRoom(0))
	}
	if at.After(e.LastRun) {
		e.LastRun = at
	}
	e.shard.isDirty = true
	return e
}

func (h *History) add(e *entry, to *shard) {
	h.steps[e.Step], e.shard = e, to
	to.entries.Insert(e)
}

func (h *History) remove(e *entry) {
	delete(h.steps, e.Step)
	e.shard.entries.Delete(e)
	e.shard.isDirty = true
}

func (e *entry) addDay(more dayTotals) {
	i := slices.IndexFunc(e.Days, func(d dayTotals) bool {
		return d.Day.Equal(more.Day) && d.Tenant == more.Tenant && d.Flavor == more.Flavor
	})
	if i < 0 {
		e.Days = append(e.Days, more)
	} else {
		e.Days[i].Add(more.Totals)
	}
}

func (e *entry) addPoint(c usage.Container, at time.Time) {
	i := slices.IndexFunc(e.Pasts, func(p usage.Past) bool { return p.Container == c.Name })
	if i >= 0 {
		e.Pasts[i] = e.Pasts[i].With(c, at)
		return
	}
	e.Pasts = append(e.Pasts, usage.Past{Container: c.Name}.With(c, at))
	e.Pasts = e.Pasts[max(len(e.Pasts)-mostContainers, 0):]
}

// makeRoom takes steps from the pipeline that has most, so that one whose labels never repeat costs no other its history.
// What they cost stays with their pipeline.
func (h *History) makeRoom() {
	for len(h.steps) > mostSteps {
		counts := map[string]int{}
		for step := range h.steps {
			counts[step.Pipeline]++
		}
		var victim *entry
		for _, e := range h.steps {
			if victim == nil || e.goesBefore(victim, counts) {
				victim = e
			}
		}
		h.remove(victim)
		if victim.Name != otherSteps {
			rest := h.touch(usage.Step{Pipeline: victim.Pipeline, Name: otherSteps}, victim.LastRun)
			for _, totals := range victim.Days {
				rest.addDay(totals)
			}
		}
	}
}

func (e *entry) goesBefore(other *entry, stepsOf map[string]int) bool {
	switch {
	case stepsOf[e.Pipeline] != stepsOf[other.Pipeline]:
		return stepsOf[e.Pipeline] > stepsOf[other.Pipeline]
	case (e.Name == otherSteps) != (other.Name == otherSteps):
		return other.Name == otherSteps
	}
	return e.LastRun.Before(other.LastRun)
}

// Expire drops what is older than [Kept].
func (h *History) Expire(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	oldest := now.Add(-Kept).UTC().Truncate(day)
	for _, e := range h.steps {
		days := len(e.Days)
		e.Days = slices.DeleteFunc(e.Days, func(d dayTotals) bool { return d.Day.Before(oldest) })
		if len(e.Days) == days {
			continue // every point is from one of its days
		}
		for i, past := range e.Pasts {
			// A raised limit lasts as long as its step, though a sidecar gets no points while it has enough.
			isOld := func(p usage.Point) bool { return p.At.Before(oldest) && (past.RanOutAt == 0 || p != past.Last()) }
			e.Pasts[i].Points = slices.DeleteFunc(slices.Clone(past.Points), isOld)
		}
		e.Pasts = slices.DeleteFunc(e.Pasts, func(p usage.Past) bool { return len(p.Points) == 0 })
		e.shard.isDirty = true
		if len(e.Days) == 0 {
			h.remove(e)
		}
	}
}

// Pasts returns those of a step's containers.
func (h *History) Pasts(step usage.Step) []usage.Past {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e := h.steps[step]; e != nil {
		return slices.Clone(e.Pasts)
	}
	return nil
}
