package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// ClaimHandler is told of each change to a PersistentVolumeClaim, in order.
type ClaimHandler func(Op, *corev1.PersistentVolumeClaim)

// WatchClaims returns once handle has been given every claim that a selector picks, and follows them until ctx ends.
func WatchClaims(ctx context.Context, k8s kubernetes.Interface, namespace, selector string, handle ClaimHandler) error {
	informer := coreinformers.NewFilteredPersistentVolumeClaimInformer(k8s, namespace, 0, cache.Indexers{},
		func(list *metav1.ListOptions) { list.LabelSelector = selector })
	if err := informer.SetTransform(Trim); err != nil {
		return err
	}
	tell := func(op Op, event any) {
		if claim, ok := ObjectOfEvent(event).(*corev1.PersistentVolumeClaim); ok {
			handle(op, claim)
		}
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { tell(Added, object) },
		UpdateFunc: func(_, object any) { tell(Updated, object) },
		DeleteFunc: func(event any) { tell(Deleted, event) },
	})
	if err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return fmt.Errorf("listing PersistentVolumeClaims: %w", context.Cause(ctx))
	}
	return nil
}
