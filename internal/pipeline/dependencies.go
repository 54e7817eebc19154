package pipeline

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// All yields the steps of some documents as they are written, each group before its own.
func All(documents ...*Pipeline) iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		for _, document := range documents {
			if !walk(document.Steps, yield) {
				return
			}
		}
	}
}

func walk(steps []Step, yield func(*Step) bool) bool {
	for i := range steps {
		if !yield(&steps[i]) || !walk(steps[i].Steps, yield) {
			return false
		}
	}
	return true
}

// FindStep returns the step with a key, or else the one with that label.
func FindStep(documents []*Pipeline, key string) (*Step, error) {
	var labelled []*Step
	var names []string
	for step := range All(documents...) {
		switch {
		case step.Key == key:
			return step, nil
		case step.Label == key:
			labelled = append(labelled, step)
		case step.Key != "" || step.Label != "":
			names = append(names, cmp.Or(step.Key, step.Label))
		}
	}
	switch {
	case len(labelled) == 1:
		return labelled[0], nil
	case len(labelled) > 1:
		return nil, fmt.Errorf("--step: %d steps have the label %q; give one a key", len(labelled), key)
	case len(names) == 0:
		return nil, fmt.Errorf("--step: no step has a key or a label; add key: %s to one", key)
	}
	return nil, fmt.Errorf("--step: no step has the key or label %q; the nearest is %q", key, decode.Nearest(key, names))
}

// IsBarrier reports whether the step waits for all above it, and holds back those below.
func (s *Step) IsBarrier() bool { return s.Kind == Wait || (s.Kind == Block && !s.IsInput) }

// CheckDependencies finds each depends_on that is part of a cycle in every build. Its doubts are those that name no step, which an
// upload may yet add, and the cycles that only some builds have.
func CheckDependencies(documents []*Pipeline) (doubts, cycles decode.Problems) {
	byKey := map[string]*Step{}
	for step := range All(documents...) {
		if step.Key != "" {
			byKey[step.Key] = step
		}
	}
	keys := slices.Sorted(maps.Keys(byKey))
	for step := range All(documents...) {
		for _, d := range step.DependsOn {
			if byKey[d.Key] == nil && d.Key != "" && len(doubts) < mostMissing {
				doubts = append(doubts, step.source.locate(".depends_on").Problemf("%s", describeMissing(d.Key, keys)))
			}
		}
	}
	cycles = cyclesOf(documents, byKey, func(step *Step) bool { return !step.IsSet() })
	if len(cycles) > 0 {
		return doubts, cycles
	}
	for _, cycle := range cyclesOf(documents, byKey, func(*Step) bool { return true }) {
		cycle.Message = "in a build that skips none of them, " + cycle.Message
		doubts = append(doubts, cycle)
	}
	return doubts, nil
}

func cyclesOf(documents []*Pipeline, byKey map[string]*Step, runs func(*Step) bool) decode.Problems {
	g := orderGraph{byKey: byKey, runs: runs, before: map[moment][]moment{}, visited: map[moment]bool{}, onPath: map[moment]int{}}
	for _, document := range documents {
		g.link(document.Steps, nil)
	}
	for step := range All(documents...) {
		g.visit(moment{step, true})
	}
	return g.cycles
}

// mostMissing is as many as anyone will read. Each costs a search of the keys.
const mostMissing = 100

func describeMissing(key string, keys []string) string {
	text := fmt.Sprintf("no step has the key %.100q, so the build fails unless an upload adds it", key)
	if nearest, isNear := decode.Suggest(key, keys); isNear {
		text += fmt.Sprintf("; the nearest is %.100q", nearest)
	}
	return text
}

// moment is the start of a step, or its end.
type moment struct {
	step  *Step
	isEnd bool
}

// orderGraph says what comes before what.
type orderGraph struct {
	byKey  map[string]*Step
	runs   func(*Step) bool
	before map[moment][]moment

	visited map[moment]bool
	path    []moment
	onPath  map[moment]int // its index there, from 1
	cycles  decode.Problems
}

func (g *orderGraph) link(steps []Step, group *Step) {
	var sinceBarrier, lastBarrier []moment
	for i := range steps {
		step := &steps[i]
		if step.Skip || !g.runs(step) {
			continue
		}
		start, end := moment{step, false}, moment{step, true}
		g.before[end] = append(g.before[end], start)
		if group != nil {
			g.before[start] = append(g.before[start], moment{group, false})
			g.before[moment{group, true}] = append(g.before[moment{group, true}], end)
		}
		for _, d := range step.DependsOn {
			if other := g.byKey[d.Key]; other != nil {
				g.before[start] = append(g.before[start], moment{other, true})
			}
		}
		isImplicit := len(step.DependsOn) == 0 && !step.Independent
		switch {
		case step.IsBarrier() && isImplicit:
			g.before[start] = append(g.before[start], sinceBarrier...)
			sinceBarrier = nil
		case isImplicit:
			g.before[start] = append(g.before[start], lastBarrier...)
		}
		if step.IsBarrier() {
			lastBarrier = []moment{end}
		}
		sinceBarrier = append(sinceBarrier, end)
		g.link(step.Steps, step)
	}
}

func (g *orderGraph) visit(m moment) {
	if i := g.onPath[m]; i > 0 {
		g.report(g.path[i-1:])
	}
	if g.visited[m] {
		return
	}
	g.visited[m], g.path = true, append(g.path, m)
	g.onPath[m] = len(g.path)
	for _, earlier := range g.before[m] {
		g.visit(earlier)
	}
	g.path = g.path[:len(g.path)-1]
	delete(g.onPath, m)
}

// report blames the first step of a cycle that has a depends_on. Every cycle has one.
func (g *orderGraph) report(cycle []moment) {
	if len(g.cycles) == mostMissing {
		return
	}
	first := slices.IndexFunc(cycle, func(m moment) bool { return !m.isEnd && len(m.step.DependsOn) > 0 })
	var names []string
	for _, m := range slices.Concat(cycle[first:], cycle[:first]) {
		name := fmt.Sprintf("%.40q", m.step.Name())
		if m.step.Kind == Wait {
			name = "a wait"
		}
		if !m.isEnd || m.step.Kind == Group {
			names = append(names, name)
		}
	}
	at := cycle[first].step.source.locate(".depends_on")
	g.cycles = append(g.cycles, at.Problemf("these steps wait for each other, so none can start: %.300s; remove one dependency",
		strings.Join(append(slices.Compact(names), names[0]), " needs ")))
}
