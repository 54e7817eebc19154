package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// The informers here only add detail, so nobody waits for them to fill.

const onlyIndex = "by"

// eventSelectors pick the Events that say what no status does: why a pod was
// refused, why a volume will not mount, which image is being pulled. Events have
// no labels, and one selector cannot say "or".
var eventSelectors = []string{"type=Warning,reason!=FailedScheduling,source!=slipway", "reason=Pulling,source!=slipway"}

// Events are a namespace's warnings and image pulls.
type Events []cache.Indexer

// WatchEvents calls changed with the subject of each new Event, until ctx ends.
func WatchEvents(ctx context.Context, k8s kubernetes.Interface, namespace string, changed func(subject types.UID)) (Events, error) {
	var events Events
	for _, selector := range eventSelectors {
		informer := coreinformers.NewFilteredEventInformer(k8s, namespace, 0, cache.Indexers{},
			func(list *metav1.ListOptions) { list.FieldSelector = selector })
		subject := func(e *corev1.Event) string { return string(e.InvolvedObject.UID) }
		if err := runIndexed(ctx, informer, subject, func(uid string) { changed(types.UID(uid)) }); err != nil {
			return nil, err
		}
		events = append(events, informer.GetIndexer())
	}
	return events, nil
}

// About returns the Events of a Job or a pod, in no order.
func (e Events) About(subject types.UID) (events []*corev1.Event) {
	for _, index := range e {
		events = append(events, ByIndex[*corev1.Event](index, onlyIndex, string(subject))...)
	}
	return events
}

// DependentPods are the pods of the objects that go with jobs. Its zero value knows of none.
type DependentPods struct{ index cache.Indexer }

// WatchDependentPods calls changed with the UUID of the job whose object's pod changes, until ctx ends.
func WatchDependentPods(ctx context.Context, k8s kubernetes.Interface, namespace string, changed func(uuid string)) (DependentPods, error) {
	informer := coreinformers.NewFilteredPodInformer(k8s, namespace, 0, cache.Indexers{},
		func(list *metav1.ListOptions) { list.LabelSelector = kubejob.GroupLabel })
	owner := func(pod *corev1.Pod) string { return pod.Labels[kubejob.OwnedByLabel] }
	return DependentPods{informer.GetIndexer()}, runIndexed(ctx, informer, owner, changed)
}

// Of returns the pods of one Job's objects.
func (d DependentPods) Of(job *kubejob.Record) (pods []*corev1.Pod) {
	if d.index == nil {
		return nil
	}
	for _, pod := range ByIndex[*corev1.Pod](d.index, onlyIndex, job.UUID) {
		if pod.Labels[kubejob.GroupLabel] == job.Group.ID {
			pods = append(pods, pod)
		}
	}
	return pods
}

// runIndexed runs an informer that has one index, and calls changed with the key of each object that is added or updated.
func runIndexed[T metav1.Object](ctx context.Context, informer cache.SharedIndexInformer, key func(T) string, changed func(string)) error {
	keyOf := func(object any) string {
		if typed, ok := object.(T); ok {
			return key(typed)
		}
		return ""
	}
	err := informer.AddIndexers(cache.Indexers{onlyIndex: func(object any) ([]string, error) { return []string{keyOf(object)}, nil }})
	if err != nil {
		return err
	}
	if err := informer.SetTransform(Trim); err != nil {
		return err
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(keyOf(object)) },
		UpdateFunc: func(_, object any) { changed(keyOf(object)) },
	})
	if err == nil {
		go informer.RunWithContext(ctx)
	}
	return err
}

// ByIndex returns the objects of a cache that have a key in one of its indexes.
func ByIndex[T metav1.Object](objects cache.Indexer, index, key string) []T {
	found, _ := objects.ByIndex(index, key) // fails only for an index that was not added
	typed := make([]T, 0, len(found))
	for _, object := range found {
		if t, ok := object.(T); ok {
			typed = append(typed, t)
		}
	}
	return typed
}

// ObjectOfEvent is the object behind whatever an informer passed to a handler, or nil.
func ObjectOfEvent(event any) metav1.Object {
	if tombstone, ok := event.(cache.DeletedFinalStateUnknown); ok {
		event = tombstone.Obj
	}
	object, _ := event.(metav1.Object)
	return object
}
