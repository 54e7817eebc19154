package local

import (
	"fmt"
	"iter"
	"slices"
	"uuid"

	"github.com/slipway-ci/slipway/internal/pipeline"
)

type status int

const (
	pending status = iota
	running
	stopped // a block step that nobody unblocks
	passed
	failed
	skipped // counts as passed
	blocked // by a failure before it; counts as failed
)

func (s status) over() bool { return s >= passed }
func (s status) good() bool { return s == passed || s == skipped }

// node is a step and how far it has got.
type node struct {
	*pipeline.Step
	pipeline *pipeline.Pipeline
	status   status

	graph    *graph
	parent   *node
	children []*node // of a group, in order
	uploads  []*node // the steps that its jobs uploaded

	uuid string
	// whySkipped is empty for a step that nobody needs to hear of.
	whySkipped string
	// outcome is the worst of its jobs' so far.
	outcome        outcome
	unfinishedJobs int

	dependencyState
}

// graph holds a build's steps. Its root is a group that is always running.
type graph struct {
	root  *node
	byKey map[string]*node
	build pipeline.Build

	// isIndexed is false if steps or dependencies have changed since buildIndex.
	isIndexed bool
	// workQueue holds the nodes whose status advance has to recompute.
	workQueue []*node
}

func newGraph(build pipeline.Build) *graph {
	return &graph{root: &node{Step: &pipeline.Step{Kind: pipeline.Group}, status: running}, byKey: map[string]*node{}, build: build}
}

// add puts a pipeline's steps right after the step that uploaded them, or at the
// start if none did. With replace, they take the place of all that has not started.
func (g *graph) add(p *pipeline.Pipeline, uploader *node, replace bool) error {
	parent, at := g.root, 0
	if uploader != nil {
		parent = uploader.parent
		at = slices.Index(parent.children, uploader) + 1
	}
	build := &pipeline.Build{Env: merged(p.Env, g.build.Env), Changed: g.build.Changed}
	added := &node{children: g.newNodes(p, p.Steps, parent, build)}
	for n := range added.descendants() {
		if other := g.byKey[n.Key]; other != nil && (!replace || other.status != pending) {
			return fmt.Errorf("%s: the build already has a step with the key %q; give each step its own", n.Path, n.Key)
		}
	}
	g.isIndexed = false
	if replace {
		for n := range g.root.descendants() {
			if n.status == pending {
				n.status, n.whySkipped = skipped, "an upload has replaced it"
			}
		}
	}
	for n := range added.descendants() {
		if n.Key != "" {
			g.byKey[n.Key] = n
		}
	}
	parent.children = slices.Insert(parent.children, at, added.children...)
	if uploader != nil {
		uploader.uploads = append(uploader.uploads, added.children...)
	}
	return nil
}

func (g *graph) newNodes(p *pipeline.Pipeline, steps []pipeline.Step, parent *node, build *pipeline.Build) []*node {
	nodes := make([]*node, len(steps))
	for i := range steps {
		n := &node{Step: &steps[i], pipeline: p, graph: g, parent: parent, uuid: uuid.New().String()}
		n.children = g.newNodes(p, n.Steps, n, build)
		if why := whySkip(n.Step, build); why != "" {
			n.skip(why)
		}
		nodes[i] = n
	}
	return nodes
}

func whySkip(step *pipeline.Step, build *pipeline.Build) string {
	switch {
	case step.Skip:
		return "it has skip"
	case step.Matrix != nil && len(step.Matrix) == 0:
		return "its matrix has no combination"
	}
	return step.WhyNot(build)
}

// skip skips a step and all the steps in it.
func (n *node) skip(why string) {
	n.status, n.whySkipped = skipped, why
	for child := range n.descendants() {
		child.status, child.whySkipped = skipped, why
	}
}

// keepOnly skips all steps but one, with the steps in it and, if asked, all that it waits for.
func (g *graph) keepOnly(step *pipeline.Step, withDependencies bool) error {
	all := slices.Collect(g.root.descendants())
	chosen := all[slices.IndexFunc(all, func(n *node) bool { return n.Step == step })]
	switch {
	case step.Kind == pipeline.Trigger:
		return fmt.Errorf("--step: %q is a trigger, which a local run skips; name a command step", step.Name())
	case chosen.status == skipped:
		return fmt.Errorf("--step: this build skips %q, since %s; see slipway local --help for the flags that describe it",
			step.Name(), chosen.whySkipped)
	}
	isKept, isWhole := map[*node]bool{}, map[*node]bool{}
	keptChildCounts := map[*node]int{} // by group: how many leading children a barrier has kept
	g.buildIndex()
	var keep func(n *node, whole bool)
	keep = func(n *node, whole bool) {
		if n == nil || n == g.root || isWhole[n] || (isKept[n] && !whole) {
			return
		}
		isKept[n], isWhole[n] = true, whole
		keep(n.parent, false)
		for i := 0; whole && i < len(n.children); i++ {
			keep(n.children[i], true)
		}
		if !withDependencies {
			return
		}
		for _, need := range g.needs(n) {
			keep(need.node, true)
		}
		for n.needsAllPreceding() && keptChildCounts[n.parent] < n.siblingIndex {
			keptChildCounts[n.parent]++
			keep(n.parent.children[keptChildCounts[n.parent]-1], true)
		}
	}
	keep(chosen, true)
	g.isIndexed = false
	for _, n := range all {
		if !isKept[n] {
			n.status, n.whySkipped = skipped, ""
		}
	}
	if !withDependencies {
		g.forgetMissingKeys()
	}
	return nil
}

// forgetMissingKeys drops each depends_on that only an upload could meet, and returns those keys.
func (g *graph) forgetMissingKeys() (keys []string) {
	g.isIndexed = false
	for n := range g.root.descendants() {
		n.DependsOn = slices.DeleteFunc(n.DependsOn, func(d pipeline.Dependency) bool {
			if g.byKey[d.Key] == nil && n.status == pending {
				keys = append(keys, d.Key)
			}
			return g.byKey[d.Key] == nil
		})
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// secrets are the keys of those that its jobs get, by their variables.
func (n *node) secrets() map[string]string {
	if n.Kind != pipeline.Command {
		return nil
	}
	return merged(n.pipeline.Secrets, n.Secrets)
}

// descendants yields the steps below n in the order in which they are written.
func (n *node) descendants() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, child := range n.children {
			if !yield(child) {
				return
			}
			for grandchild := range child.descendants() {
				if !yield(grandchild) {
					return
				}
			}
		}
	}
}

// outcome is how a step went, from the best to the worst.
type outcome int

const (
	neutral outcome = iota
	allPassed
	softFailed
	hardFailed
	errored
)

// String is Buildkite's word for it.
func (o outcome) String() string {
	return [...]string{"neutral", "passed", "soft_failed", "hard_failed", "errored"}[o]
}

func (o outcome) good() bool { return o <= softFailed }

// jobEnded ends a command step with the last of its jobs.
func (n *node) jobEnded(o outcome) {
	n.outcome = max(n.outcome, o)
	n.unfinishedJobs--
	if n.unfinishedJobs == 0 {
		if n.outcome.good() {
			n.setStatus(passed)
		} else {
			n.setStatus(failed)
		}
	}
}
