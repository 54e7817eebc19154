package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// room is one snapshot's copy of the nodes, on which it places pods first-fit.
type room struct {
	matcher      *matcher
	nodes        []*corev1.Node
	free, most   table
	reserved     []bool // by row: kept for a job that has waited long
	reservedRows []int
	regained     []int // each row that has been given room back, in order

	shapes   map[string]*shape
	suitable map[string][]bool // by PlacementKey
}

// shape is what a snapshot knows of the pods that have one ShapeKey.
type shape struct {
	requests demand.Resources
	needs    []need
	suits    []bool // by row

	// No row before next has room, except perhaps those in retry and in room.regained[seen:]. With this cursor, a snapshot searches the
	// nodes only once for each shape.
	next, seen int
	retry      []int

	pending int  // pods that wait for a node
	refused bool // kube-scheduler refuses it for a reason that the forecast does not model
	noNode  *cause.Cause
	// couldHave is how many such pods the first surveyed nodes could take if no job ran.
	surveyed  int
	couldHave int64
}

// need is a request, with that resource's columns.
type need struct {
	amount     int64
	free, most []int64
}

func (r *room) shapeOf(pods *demand.Pods) *shape {
	if s := r.shapes[pods.ShapeKey]; s != nil {
		return s
	}
	if r.suitable[pods.PlacementKey] == nil {
		r.suitable[pods.PlacementKey] = r.matcher.suitable(pods, r.nodes)
	}
	s := &shape{requests: pods.Requests, suits: r.suitable[pods.PlacementKey], seen: len(r.regained)}
	for name, amount := range pods.Requests {
		if amount > 0 {
			s.needs = append(s.needs, need{amount, r.free.column(name), r.most.column(name)})
		}
	}
	r.shapes[pods.ShapeKey] = s
	return s
}

func (r *room) fits(s *shape, row int) bool {
	return s.suits[row] && !r.reserved[row] && !slices.ContainsFunc(s.needs, func(n need) bool { return n.free[row] < n.amount })
}

// find returns a node with room for one pod.
func (r *room) find(s *shape) (row int, found bool) {
	s.retry, s.seen = append(s.retry, r.regained[s.seen:]...), len(r.regained)
	for ; len(s.retry) > 0; s.retry = s.retry[1:] {
		if row := s.retry[0]; row < s.next && r.fits(s, row) {
			return row, true
		}
	}
	for ; s.next < len(r.nodes); s.next++ {
		if r.fits(s, s.next) {
			return s.next, true
		}
	}
	return 0, false
}

// place takes room for as many of count pods as there is room for, and returns their rows.
func (r *room) place(s *shape, count int) (rows []int) {
	for len(rows) < count {
		row, found := r.find(s)
		if !found {
			break
		}
		for _, n := range s.needs {
			n.free[row] -= n.amount
		}
		rows = append(rows, row)
	}
	return rows
}

// use takes room on a node, or with -1 for times gives it back.
func (r *room) use(row int, requests demand.Resources, times int64) {
	r.free.add(row, requests, -times)
	if times < 0 {
		r.regained = append(r.regained, row)
	}
}

// size is what the nodes that are not cordoned could give if no job ran.
func (r *room) size() demand.Resources {
	size := demand.Resources{}
	for name, column := range r.most.columns {
		var sum int64
		for row, amount := range column {
			if node := r.nodes[row]; amount > 0 && node != nil && !node.Spec.Unschedulable {
				sum += amount
			}
		}
		if sum > 0 {
			size[name] = sum
		}
	}
	return size
}
