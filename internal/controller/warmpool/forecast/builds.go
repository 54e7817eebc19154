package forecast

import (
	"maps"
	"slices"
	"time"

	"k8s.io/utils/lru"
)

const (
	// slack is how much earlier or later than in an earlier build a job may come.
	slack = 20 * time.Second
	// overAfter is how long a build has had no job when it counts as over.
	overAfter = 30 * time.Minute
	// A pipeline's order is trusted from leastPast builds on, and taken from its last mostPast.
	leastPast, mostPast = 2, 16
	// A shape that none of a pipeline's last recentBuilds had is no longer predicted from the earlier ones.
	recentBuilds = 4

	mostOpen, mostPipelines, mostSteps = 2000, 2000, 200
)

// step is one job of a build.
type step struct {
	shape string
	// ordinal counts the build's earlier jobs of the shape, and so finds the same job in another build.
	ordinal int
	// offset is from the build's first job.
	offset time.Duration
}

type build struct {
	pipeline      string
	began, lastAt time.Time
	steps         []step
	jobsOf        map[string]int
}

// builds are those under way, and each pipeline's last.
type builds struct {
	open map[string]*build
	past *lru.Cache // of [][]step, by pipeline
}

func newBuilds() builds { return builds{open: map[string]*build{}, past: lru.New(mostPipelines)} }

func (bs builds) pastOf(pipeline string) [][]step {
	found, _ := bs.past.Get(pipeline)
	past, _ := found.([][]step)
	return past
}

func (bs builds) knows(pipeline string) bool { return len(bs.pastOf(pipeline)) >= leastPast }

// add returns how far into its build a job came, or 0 if it is one too many to follow.
func (bs builds) add(a Arrival) (offset time.Duration) {
	b := bs.open[a.Build]
	if b == nil && len(bs.open) < mostOpen {
		b = &build{pipeline: a.Pipeline, began: a.At, jobsOf: map[string]int{}}
		bs.open[a.Build] = b
	}
	if b == nil || len(b.steps) == mostSteps {
		return 0
	}
	offset, b.lastAt = a.At.Sub(b.began), a.At
	b.steps = append(b.steps, step{a.Shape, b.jobsOf[a.Shape], offset})
	b.jobsOf[a.Shape]++
	return offset
}

func (bs builds) closeQuiet(now time.Time) {
	var over []*build
	maps.DeleteFunc(bs.open, func(_ string, b *build) bool {
		isOver := now.Sub(b.lastAt) >= overAfter
		if isOver {
			over = append(over, b)
		}
		return isOver
	})
	slices.SortFunc(over, func(a, b *build) int { return a.began.Compare(b.began) })
	for _, b := range over {
		past := append(bs.pastOf(b.pipeline), b.steps)
		bs.past.Add(b.pipeline, past[max(len(past)-mostPast, 0):])
	}
}

// replay has each open build go on as its pipeline's earlier builds did.
func (bs builds) replay(expected demand, now time.Time, horizon time.Duration) {
	for _, b := range bs.open {
		past := bs.pastOf(b.pipeline)
		if len(past) < leastPast {
			continue
		}
		recentShapes := map[string]bool{}
		for _, steps := range past[max(len(past)-recentBuilds, 0):] {
			for _, s := range steps {
				recentShapes[s.shape] = true
			}
		}
		var sequels [][]step
		for _, earlier := range past {
			if coming, isPossible := b.sequel(earlier, now, horizon); isPossible {
				sequels = append(sequels, slices.DeleteFunc(coming, func(s step) bool { return !recentShapes[s.shape] }))
			}
		}
		for replay := 0; replay < replays && len(sequels) > 0; replay++ {
			for _, s := range sequels[replay%len(sequels)] {
				expected.add(s.shape, replay, 1)
			}
		}
	}
}

// sequel returns the jobs that come within the horizon if b goes on as an earlier build did. That is not possible once one is overdue.
func (b *build) sequel(earlier []step, now time.Time, horizon time.Duration) (coming []step, isPossible bool) {
	latest := b.steps[len(b.steps)-1]
	i := slices.IndexFunc(earlier, func(s step) bool { return s.shape == latest.shape && s.ordinal == latest.ordinal })
	if i < 0 {
		return nil, false
	}
	reached := earlier[i].offset + now.Sub(b.lastAt)
	for _, s := range earlier[i+1:] {
		switch {
		case s.offset > reached+horizon:
			return coming, true
		case s.ordinal < b.jobsOf[s.shape]: // it has come
		case s.offset < reached-slack:
			return nil, false
		default:
			coming = append(coming, s)
		}
	}
	return coming, true
}
