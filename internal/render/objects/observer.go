package objects

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

const ownerIndex = "owner"

// Watched lists the kinds whose state matters under a config.
func Watched(cfg *api.Config) (watched []*Kind) {
	for _, name := range cfg.AllowedResources {
		if kind := KindNamed(name); kind != nil && kind.Watched() {
			watched = append(watched, kind)
		}
	}
	if len(cfg.Kueue.Queues) > 0 {
		watched = append(watched, WorkloadKind)
	}
	if len(cfg.Volcano.Queues) > 0 {
		watched = append(watched, PodGroupKind)
	}
	return watched
}

// Observer knows the state of the objects that Jobs own. Its zero value knows of none.
type Observer struct {
	caches []cache.Indexer
}

// observed is all that is cached of an object.
type observed struct {
	metav1.ObjectMeta
	state lifecycle.Object
}

// Observe calls changed with each owner of an object that changes, until ctx
// ends. It does not wait for its caches: an object that is not there yet is not ready.
func (c Client) Observe(ctx context.Context, watched []*Kind, changed func(owner types.UID)) (Observer, error) {
	var o Observer
	var informers []cache.SharedIndexInformer
	notify := func(event any) { o.tell(cluster.ObjectOfEvent(event), changed) }
	for _, kind := range watched {
		selectOurs := func(list *metav1.ListOptions) {
			if kind != WorkloadKind { // which has none of our labels
				list.LabelSelector = kubejob.GroupLabel
			}
		}
		indexes := cache.Indexers{ownerIndex: ownersOf}
		informer := dynamicinformer.NewFilteredDynamicInformer(c.Dynamic, kind.Resource, c.Namespace, 0, indexes, selectOurs).Informer()
		if err := informer.SetTransform(kind.reduce); err != nil {
			return o, err
		}
		handler := cache.ResourceEventHandlerFuncs{AddFunc: notify, UpdateFunc: func(_, event any) { notify(event) }, DeleteFunc: notify}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return o, err
		}
		o.caches, informers = append(o.caches, informer.GetIndexer()), append(informers, informer)
	}
	for _, informer := range informers {
		go informer.RunWithContext(ctx)
	}
	return o, nil
}

// tell names an object's owners, and theirs: a JobSet has a Workload of its own.
func (o Observer) tell(object metav1.Object, changed func(owner types.UID)) {
	if object == nil {
		return
	}
	for _, owner := range object.GetOwnerReferences() {
		changed(owner.UID)
		for _, objects := range o.caches {
			cached, _, _ := objects.GetByKey(object.GetNamespace() + "/" + owner.Name) // nil if it is not there
			if parent := cluster.ObjectOfEvent(cached); parent != nil && parent.GetUID() == owner.UID {
				o.tell(parent, changed)
			}
		}
	}
}

func (k *Kind) reduce(object any) (any, error) {
	u, ok := object.(*unstructured.Unstructured)
	if !ok {
		return object, nil
	}
	state := k.examine(u)
	state.Kind, state.Name = k.Name, u.GetName()
	if state.Refusal != "" || state.Failure != "" {
		state.Literals = redact.Literals(u.Object)
	}
	meta := metav1.ObjectMeta{
		Namespace: u.GetNamespace(), Name: u.GetName(), UID: u.GetUID(),
		ResourceVersion: u.GetResourceVersion(), OwnerReferences: u.GetOwnerReferences(),
	}
	return &observed{meta, state}, nil
}

func ownersOf(object any) (uids []string, err error) {
	for _, owner := range cluster.ObjectOfEvent(object).GetOwnerReferences() {
		uids = append(uids, string(owner.UID))
	}
	return uids, nil
}

// Of returns the state of the watched objects that a Job owns, in no order. What
// Kueue says of one of them is part of its state.
func (o Observer) Of(job types.UID) (states []lifecycle.Object) {
	for _, objects := range o.caches {
		for _, found := range cluster.ByIndex[*observed](objects, ownerIndex, string(job)) {
			state := found.state
			for _, own := range o.Of(found.UID) {
				state.Waiting, state.Eviction = cmp.Or(state.Waiting, own.Waiting), cmp.Or(state.Eviction, own.Eviction)
				state.Failure = cmp.Or(state.Failure, own.Failure)
			}
			states = append(states, state)
		}
	}
	return states
}
