package capacity

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// nodeStore keeps each node's free capacity up to date, so that a snapshot only has to copy it.
//
// A node's name has a row for as long as the node or any pod on it is known, since their events come in any order.
type nodeStore struct {
	mu     sync.RWMutex
	rows   map[string]int
	vacant []int
	nodes  []*corev1.Node // by row; nil if there is no such node
	free   table          // allocatable less all pods
	most   table          // allocatable less the pods that never leave

	pods  map[string]boundPod   // by namespace/name
	byJob map[string][]boundPod // snapshots share these slices, so they are replaced and not changed
}

type boundPod struct {
	*podUsage
	row int
}

func newNodeStore() *nodeStore {
	return &nodeStore{rows: map[string]int{}, free: newTable(), most: newTable(), pods: map[string]boundPod{}, byJob: map[string][]boundPod{}}
}

// setNode records a node, or with nil its absence, and reports whether that changed anything.
func (s *nodeStore) setNode(name string, node *corev1.Node) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	row := s.rowOf(name)
	defer s.vacateIfUnused(name)
	if sameNode(s.nodes[row], node) {
		return false
	}
	s.countNode(row, -1)
	s.nodes[row] = node
	s.countNode(row, 1)
	return true
}

func sameNode(a, b *corev1.Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	return maps.Equal(a.Labels, b.Labels) && equality.Semantic.DeepEqual(a.Spec, b.Spec) &&
		equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
}

func (s *nodeStore) countNode(row int, times int64) {
	if node := s.nodes[row]; node != nil {
		allocatable := demand.Amounts(node.Status.Allocatable)
		s.free.add(row, allocatable, times)
		s.most.add(row, allocatable, times)
	}
}

// setPod records a pod, or with nil its absence, and reports whether room may have
// come free. That includes a job's pod being bound, which ends what was assumed of it.
func (s *nodeStore) setPod(key string, pod *podUsage) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, known := s.pods[key]
	if known {
		s.removePod(key, old)
		defer s.vacateIfUnused(old.node)
	}
	if pod == nil || pod.node == "" {
		return known
	}
	s.addPod(key, boundPod{pod, s.rowOf(pod.node)})
	if !known {
		return pod.job != ""
	}
	return old.node != pod.node || old.job != pod.job || !maps.Equal(old.requests, pod.requests)
}

func (s *nodeStore) addPod(key string, pod boundPod) {
	s.pods[key] = pod
	s.countPod(pod, 1)
	if pod.job != "" {
		s.byJob[pod.job] = append(slices.Clip(s.byJob[pod.job]), pod)
	}
}

func (s *nodeStore) removePod(key string, pod boundPod) {
	delete(s.pods, key)
	s.countPod(pod, -1)
	if rest := slices.DeleteFunc(slices.Clone(s.byJob[pod.job]), func(p boundPod) bool { return p == pod }); len(rest) > 0 {
		s.byJob[pod.job] = rest
	} else {
		delete(s.byJob, pod.job)
	}
}

func (s *nodeStore) countPod(pod boundPod, times int64) {
	s.free.add(pod.row, pod.requests, -times)
	if pod.resident {
		s.most.add(pod.row, pod.requests, -times)
	}
}

func (s *nodeStore) rowOf(name string) int {
	if row, known := s.rows[name]; known {
		return row
	}
	row := len(s.nodes)
	if last := len(s.vacant) - 1; last >= 0 {
		row, s.vacant = s.vacant[last], s.vacant[:last]
	} else {
		s.nodes = append(s.nodes, nil)
		s.free.addRow()
		s.most.addRow()
	}
	s.rows[name] = row
	return row
}

func (s *nodeStore) vacateIfUnused(name string) {
	// Every pod requests one of pods, so with no node that column counts them.
	if row := s.rows[name]; s.nodes[row] == nil && s.free.column(corev1.ResourcePods)[row] == 0 {
		delete(s.rows, name)
		s.vacant = append(s.vacant, row)
	}
}
