package local

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slipway-ci/slipway/internal/pipeline"
)

// advance moves every step as far as it can go without a job ending, and returns
// the command and block steps that are to start now, in the order in which they are written.
func (g *graph) advance() (start []*node) {
	if !g.isIndexed {
		g.buildIndex()
	}
	for len(g.workQueue) > 0 {
		n := g.workQueue[0]
		g.workQueue = g.workQueue[1:]
		next := g.next(n)
		if next == n.status {
			continue
		}
		n.setStatus(next)
		if next == running && n.Kind != pipeline.Group {
			n.unfinishedJobs = max(n.Parallelism, 1) * max(len(n.Matrix), 1)
			start = append(start, n)
		}
	}
	slices.SortFunc(start, func(a, b *node) int { return cmp.Compare(a.rank, b.rank) })
	return start
}

func (g *graph) next(n *node) status {
	switch {
	case n == g.root:
		return running
	case n.status == running && n.Kind == pipeline.Group && n.finishedPrefix.length == len(n.children):
		if n.finishedPrefix.hasFailure {
			return failed
		}
		return passed
	case n.status == pending && n.parent.status == running:
		v := g.evaluateDependencies(n)
		switch {
		case v != passed || n.Kind == pipeline.Wait:
			return v
		case n.Kind == pipeline.Trigger: // only now, so that the steps which depend on it keep their order
			n.whySkipped = "a local run triggers no build of " + n.Triggers
			return skipped
		}
		return running
	default:
		return n.status
	}
}

// need is a step that must be over before another starts.
type need struct {
	*node        // nil for a key that no step has, yet
	mayFail bool // otherwise it must have passed, too
}

// evaluateDependencies returns pending until all that n waits for is over, and then passed or blocked.
func (g *graph) evaluateDependencies(n *node) status {
	preceding := n.parent.finishedPrefix
	switch {
	case n.unfinishedNeedCount > 0, n.needsAllPreceding() && preceding.length < n.siblingIndex:
		return pending
	case n.needsAllPreceding() && (preceding.hasFailedBarrier || preceding.hasFailure && !n.ContinueOnFailure),
		slices.ContainsFunc(g.needs(n), func(need need) bool { return !need.status.good() && !need.mayFail }):
		return blocked
	}
	return passed
}

// needsAllPreceding reports whether n waits for every step above it in its group: a wait does, and so does a block with no depends_on.
func (n *node) needsAllPreceding() bool {
	return n.Kind == pipeline.Wait || n.IsBarrier() && len(n.DependsOn) == 0 && !n.Independent
}

// needs follows Buildkite: a step needs those of its depends_on, or else the nearest wait or block above it.
// The result excludes the steps that needsAllPreceding stands for.
func (g *graph) needs(n *node) (needs []need) {
	if n.precedingBarrier != nil && !n.needsAllPreceding() && len(n.DependsOn) == 0 && !n.Independent {
		return []need{{n.precedingBarrier, false}}
	}
	for _, d := range n.DependsOn {
		for _, other := range g.byKey[d.Key].withUploads(n) {
			needs = append(needs, need{other, d.AllowFailure || n.AllowDependencyFailure})
		}
	}
	return needs
}

// withUploads is what it means to depend on n: n and all that it uploaded,
// unless the dependent is itself among those.
func (n *node) withUploads(dependent *node) []*node {
	all := []*node{n}
	for i := 0; n != nil && i < len(all); i++ {
		all = append(all, all[i].uploads...)
	}
	for d := dependent; d != nil; d = d.parent {
		if slices.Contains(all, d) {
			return all[:1]
		}
	}
	return all
}

// stuck explains why steps are still pending when no job is left to run, or
// returns nil if none is.
func (g *graph) stuck() error {
	var waiting *node
	for n := range g.root.descendants() {
		if n.status == stopped {
			return nil // which may be all that the others wait for
		}
	}
	for n := range g.root.descendants() {
		if n.status != pending {
			continue
		}
		for _, d := range n.DependsOn {
			if g.byKey[d.Key] == nil {
				return fmt.Errorf("step %q depends on %q, but no step has that key", n.Name(), d.Key)
			}
			if waiting == nil {
				waiting = n
			}
		}
	}
	if waiting != nil {
		return fmt.Errorf("step %q can never start: its depends_on leads into a circle of steps that wait for each other", waiting.Name())
	}
	return nil
}
