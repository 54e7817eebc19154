package local

import "github.com/slipway-ci/slipway/internal/pipeline"

// dependencyState lets a change of one node's status requeue only the nodes that it can affect,
// so that a whole build takes time in proportion to its steps and dependencies.
type dependencyState struct {
	rank         int // the node's index among all steps, in written order
	siblingIndex int // its index in parent.children
	// precedingBarrier is the nearest wait or block above the node in its group that is not skipped.
	precedingBarrier *node
	// unfinishedNeedCount is how many of graph.needs are not over. Each of those lists the node in its dependents.
	unfinishedNeedCount int
	dependents          []*node
	finishedPrefix      finishedPrefix // of a group
}

// finishedPrefix summarizes the longest prefix of a group's children in which every step is over.
// It replaces an edge from each wait to each step above it.
type finishedPrefix struct {
	length                       int
	hasFailure, hasFailedBarrier bool
}

// buildIndex recomputes the dependencyState of every node, and queues them all.
func (g *graph) buildIndex() {
	g.isIndexed, g.workQueue = true, []*node{g.root}
	for n := range g.root.descendants() {
		g.workQueue = append(g.workQueue, n)
	}
	nodes := g.workQueue
	for rank, n := range nodes {
		n.dependencyState = dependencyState{rank: rank}
	}
	for _, group := range nodes {
		var barrier *node
		for i, child := range group.children {
			child.siblingIndex, child.precedingBarrier = i, barrier
			if child.IsBarrier() && child.status != skipped {
				barrier = child
			}
		}
		group.extendFinishedPrefix()
	}
	for _, n := range nodes {
		if n.status != pending {
			continue
		}
		for _, need := range g.needs(n) {
			switch {
			case need.node == nil:
				n.unfinishedNeedCount++
			case !need.status.over():
				n.unfinishedNeedCount++
				need.dependents = append(need.dependents, n)
			}
		}
	}
}

// setStatus changes the status of n, and queues the nodes that this can affect. A blocked group blocks its pending children.
func (n *node) setStatus(s status) {
	g := n.graph
	n.status = s
	for _, child := range n.children {
		if s == blocked && child.status == pending {
			child.setStatus(blocked)
		}
	}
	switch {
	case !g.isIndexed: // buildIndex queues every node
	case s == running && n.Kind == pipeline.Group:
		g.workQueue = append(append(g.workQueue, n), n.children...)
	case s.over():
		for _, dependent := range n.dependents {
			dependent.unfinishedNeedCount--
			if dependent.unfinishedNeedCount == 0 {
				g.workQueue = append(g.workQueue, dependent)
			}
		}
		n.dependents = nil
		if group := n.parent; group.finishedPrefix.length == n.siblingIndex {
			group.extendFinishedPrefix()
			g.workQueue = append(g.workQueue, group)
			if length := group.finishedPrefix.length; length < len(group.children) {
				g.workQueue = append(g.workQueue, group.children[length])
			}
		}
	}
}

func (n *node) extendFinishedPrefix() {
	prefix := &n.finishedPrefix
	for ; prefix.length < len(n.children) && n.children[prefix.length].status.over(); prefix.length++ {
		if child := n.children[prefix.length]; !child.status.good() {
			prefix.hasFailure = true
			prefix.hasFailedBarrier = prefix.hasFailedBarrier || child.IsBarrier()
		}
	}
}
