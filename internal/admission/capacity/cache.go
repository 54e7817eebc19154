// Package capacity knows what room the cluster has for jobs: in the namespace's
// ResourceQuotas and on the nodes. What it says of nodes is a forecast, since
// binding is kube-scheduler's job.
package capacity

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	informers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ci/slipway/api"
)

// occupying selects the pods that take room on a node.
const occupying = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"

// Cache follows the cluster, and gives each decision a snapshot of it.
type Cache struct {
	cfg *api.Config
	// quotas is nil unless the config has capacity, and gate unless it has capacity-gate.
	quotas cache.Store
	gate   *gate
	// These are nil unless nodes are watched.
	nodeStore *nodeStore
	matcher   *matcher

	mu        sync.Mutex
	listeners []func()
}

// feed is an informer and what is done with its objects.
type feed struct {
	informer cache.SharedIndexInformer
	trim     cache.TransformFunc
	// record is given nil for an object that is gone. It reports whether room may have come free.
	record func(key string, object any) bool
}

// Start returns once the cache is full. It is kept so until ctx ends.
func Start(ctx context.Context, k8s kubernetes.Interface, cfg *api.Config) (*Cache, error) {
	if err := checkPermissions(ctx, k8s, cfg); err != nil {
		return nil, err
	}
	c := &Cache{cfg: cfg}
	var feeds []feed
	if cfg.Capacity != "" {
		quotas := informers.NewResourceQuotaInformer(k8s, cfg.Namespace, 0, nil)
		c.quotas, feeds = quotas.GetStore(), []feed{{quotas, trimming(trimQuota), anyChange}}
	}
	if cfg.CapacityGate.IsEnabled() {
		c.gate = newGate(cfg.CapacityGate)
	}
	if forecastsJobPods(cfg) || c.gate != nil {
		feeds = append(feeds, c.nodeFeeds(k8s)...)
	}
	var synced []cache.InformerSynced
	for _, f := range feeds {
		handler, err := c.follow(ctx, f)
		if err != nil {
			return nil, fmt.Errorf("watching the cluster's capacity: %w", err)
		}
		synced = append(synced, handler.HasSynced)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return nil, fmt.Errorf("reading the cluster's capacity: %w", context.Cause(ctx))
	}
	return c, nil
}

// forecastsJobPods reports whether each job's own pods must fit the nodes.
func forecastsJobPods(cfg *api.Config) bool { return cfg.Capacity == "nodes" }

func anyChange(string, any) bool { return true }

func (c *Cache) nodeFeeds(k8s kubernetes.Interface) []feed {
	c.nodeStore, c.matcher = newNodeStore(), newMatcher(c.cfg.Namespace)
	pods := informers.NewFilteredPodInformer(k8s, metav1.NamespaceAll, 0, nil, func(o *metav1.ListOptions) { o.FieldSelector = occupying })
	feeds := []feed{
		{informers.NewNodeInformer(k8s, 0, nil), trimming(trimNode), recording(c.nodeStore.setNode)},
		{pods, trimming(func(pod *corev1.Pod) *podUsage { return podUsageOf(pod, c.cfg.Namespace) }), recording(c.nodeStore.setPod)},
	}
	if !forecastsJobPods(c.cfg) {
		return feeds // the gate's pod has no claims
	}
	claims := informers.NewPersistentVolumeClaimInformer(k8s, c.cfg.Namespace, 0, nil)
	volumes := informers.NewPersistentVolumeInformer(k8s, 0, nil)
	c.matcher.claims, c.matcher.volumes = claims.GetStore(), volumes.GetStore()
	return append(feeds, feed{claims, trimming(trimClaim), anyChange}, feed{volumes, trimming(trimVolume), anyChange})
}

func recording[T any](set func(key string, object *T) bool) func(string, any) bool {
	return func(key string, object any) bool {
		typed, _ := object.(*T)
		return set(key, typed)
	}
}

func (c *Cache) follow(ctx context.Context, f feed) (cache.ResourceEventHandlerRegistration, error) {
	if err := f.informer.SetTransform(f.trim); err != nil {
		return nil, err
	}
	record := func(named, object any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(named); err == nil && f.record(key, object) {
			c.notify()
		}
	}
	handler, err := f.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { record(object, object) },
		UpdateFunc: func(_, object any) { record(object, object) },
		DeleteFunc: func(object any) { record(object, nil) },
	})
	if err == nil {
		go f.informer.RunWithContext(ctx)
	}
	return handler, err
}

// OnChange has f called whenever room may have come free. It must not block.
func (c *Cache) OnChange(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, f)
}

func (c *Cache) notify() {
	c.mu.Lock()
	listeners := c.listeners
	c.mu.Unlock()
	for _, f := range listeners {
		f()
	}
}
