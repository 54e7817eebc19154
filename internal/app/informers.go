package app

import (
	"context"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/admission/capacity"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/scheduler"
)

const (
	cacheCheckInterval = 10 * time.Millisecond
	// relistInterval is how long to wait for an object before asking whether it still exists.
	relistInterval = 500 * time.Millisecond
)

// fillCaches starts the informers, which a standby keeps warm.
func (c *controller) fillCaches(ctx context.Context) error {
	var tags []string
	for _, name := range c.cfg.QueueNames() {
		tags = append(tags, "queue="+name)
	}
	factory, err := scheduler.NewInformerFactory(c.k8s, tags, scheduler.WithConfig(c.cfg))
	if err != nil {
		return err
	}
	c.state, err = cluster.Watch(ctx, factory, &c.cfg, clock.RealClock{})
	if err == nil && (c.cfg.Capacity != "" || c.cfg.CapacityGate.IsEnabled()) {
		c.capacity, err = capacity.Start(ctx, c.k8s, &c.cfg)
	}
	return err
}

// catchUp is needed because a cache that has synced can still be any way behind,
// and the last leader's Jobs would then not count against the cap.
func (r *replica) catchUp(ctx context.Context, state *cluster.State) error {
	var group errgroup.Group
	for _, resource := range []schema.GroupVersionResource{
		batchv1.SchemeGroupVersion.WithResource("jobs"), corev1.SchemeGroupVersion.WithResource("pods"),
	} {
		group.Go(func() error {
			return awaitCache(ctx, state.HasSeen, func() (listing, error) { return r.list(ctx, resource) })
		})
	}
	return group.Wait()
}

// listing has the objects that one list found.
type listing map[types.UID]metav1.Object

// list asks for no resource version, which makes it a consistent read.
func (r *replica) list(ctx context.Context, resource schema.GroupVersionResource) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	list, err := r.metadata.Resource(resource).Namespace(r.namespace).List(ctx, metav1.ListOptions{LabelSelector: r.selector})
	if err != nil {
		r.log.Warn("Cannot check that a cache has caught up; will try again", zap.String("resource", resource.Resource), zap.Error(err))
		return nil, err
	}
	listed := listing{}
	for i := range list.Items {
		listed[list.Items[i].UID] = &list.Items[i]
	}
	return listed, nil
}

// awaitCache returns once each object of a first list has been seen, at that
// version or a later one, or has been deleted. Later lists only show deletions,
// so it ends however busy the cluster is.
func awaitCache(ctx context.Context, hasSeen func(metav1.Object) bool, list func() (listing, error)) error {
	var awaited listing
	arrived := func(context.Context) (bool, error) {
		maps.DeleteFunc(awaited, func(_ types.UID, object metav1.Object) bool { return hasSeen(object) })
		return awaited != nil && len(awaited) == 0, nil
	}
	for ctx.Err() == nil {
		if listed, err := list(); err == nil && awaited == nil {
			awaited = listed
		} else if err == nil {
			maps.DeleteFunc(awaited, func(uid types.UID, _ metav1.Object) bool { return listed[uid] == nil })
		}
		if wait.PollUntilContextTimeout(ctx, cacheCheckInterval, relistInterval, true, arrived) == nil {
			return nil
		}
	}
	return fmt.Errorf("waiting for a cache to catch up: %w", context.Cause(ctx))
}
