// Package cluster is the one place in which Slipway sees its Jobs and pods.
//
// It owns the informers' contents, and adds what they lack: the pod or the Job that was just
// deleted, the Job that was just written, and the Job that is expected. All of it changes under
// one lock, so nothing is ever between two of these.
package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// State is one controller's Jobs and pods. It is safe for concurrent use.
type State struct {
	clock clock.WithTicker
	// keepDeletedFor is how long a deleted Job is remembered. Its job may back off for that long before its next attempt.
	keepDeletedFor time.Duration

	mu       sync.RWMutex
	jobs     jobIndex
	pods     podIndex
	expected map[string]*expectation

	subscribers []func(Change)
}

// Change says that something happened to a Job or a pod. State shows it already.
type Change struct {
	IsPod bool
	Op    Op
	// UUID is that of its Buildkite job, or empty for a parked one.
	UUID string
	Gang string
	// MayFreeSlot is false for most updates.
	MayFreeSlot bool
}

// Op is how an object changed.
type Op int

// The changes that an informer tells of.
const (
	Added Op = iota
	Updated
	Deleted
)

// Count adds the change to its counter.
func (op Op) Count(events metrics.WatchEvents) {
	switch op {
	case Added:
		events.Add.Inc()
	case Updated:
		events.Update.Inc()
	case Deleted:
		events.Delete.Inc()
	}
}

// Watch starts the factory's informers of Jobs and pods, and returns once their state is full. It follows them until ctx ends.
func Watch(ctx context.Context, factory informers.SharedInformerFactory, cfg *api.Config, clock clock.WithTicker) (*State, error) {
	s := &State{
		clock:          clock,
		keepDeletedFor: cfg.SharedQueueGiveBackAfter + cfg.SharedQueueFailAfter,
		jobs:           newJobIndex(),
		pods:           newPodIndex(),
		expected:       map[string]*expectation{},
	}
	jobs, err := factory.Batch().V1().Jobs().Informer().AddEventHandler(handler(s, s.onJob))
	if err != nil {
		return nil, fmt.Errorf("watching Jobs: %w", err)
	}
	pods, err := factory.Core().V1().Pods().Informer().AddEventHandler(handler(s, s.onPod))
	if err != nil {
		return nil, fmt.Errorf("watching pods: %w", err)
	}
	factory.Start(ctx.Done())
	if !cache.WaitForCacheSync(ctx.Done(), jobs.HasSynced, pods.HasSynced) {
		return nil, fmt.Errorf("listing Jobs and pods: %w", context.Cause(ctx))
	}
	go s.pruneUntilDone(ctx)
	return s, nil
}

// handler applies each event under the lock, and then tells the subscribers.
func handler[T *batchv1.Job | *corev1.Pod](s *State, apply func(op Op, old, object T) Change) cache.ResourceEventHandler {
	handle := func(op Op, before, event any) {
		object, ok := ObjectOfEvent(event).(T)
		if !ok {
			return
		}
		old, _ := before.(T)
		s.mu.Lock()
		change, subscribers := apply(op, old, object), s.subscribers
		s.mu.Unlock()
		for _, tell := range subscribers {
			tell(change)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { handle(Added, nil, object) },
		UpdateFunc: func(old, object any) { handle(Updated, old, object) },
		DeleteFunc: func(event any) { handle(Deleted, nil, event) },
	}
}

// Subscribe has tell called with each change from now on, and first with an addition of all that there is. It must not block.
func (s *State) Subscribe(tell func(Change)) {
	s.mu.Lock()
	s.subscribers = append(s.subscribers, tell)
	var existing []Change
	for _, entry := range s.jobs.byUID {
		existing = append(existing, Change{UUID: entry.record.UUID, MayFreeSlot: true})
	}
	for _, pod := range s.pods.byUID {
		existing = append(existing, s.podChange(Added, pod))
	}
	s.mu.Unlock()
	for _, change := range existing {
		tell(change)
	}
}

// HasSeen reports whether the state has a Job or a pod at a resource version, or at a later one.
func (s *State) HasSeen(object metav1.Object) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if entry := s.jobs.byUID[object.GetUID()]; entry != nil {
		return !IsOlder(entry.record.Job, object)
	}
	pod := s.pods.byUID[object.GetUID()]
	return pod != nil && !IsOlder(pod, object)
}

func (s *State) pruneUntilDone(ctx context.Context) {
	tick := s.clock.NewTicker(timeouts.PodLag)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
		}
		s.mu.Lock()
		s.jobs.pruneDeleted(s.clock.Now().Add(-s.keepDeletedFor))
		s.pods.pruneDeleted(s.clock.Now().Add(-timeouts.PodLag), func(job types.UID) bool { return s.jobs.byUID[job] != nil })
		s.mu.Unlock()
	}
}
