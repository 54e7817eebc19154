// Package fakek8s provides a fake clientset for tests of code that has informers.
package fakek8s

import (
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
)

// NewClientset returns a fake clientset whose watches deliver copies. client-go's own delivers the stored object if that was
// created between a list and its watch, and an informer's transform would then modify the store.
func NewClientset() *fake.Clientset {
	k8s := fake.NewClientset()
	k8s.PrependWatchReactor("*", func(action k8stesting.Action) (bool, watch.Interface, error) {
		source, err := k8s.Tracker().Watch(action.GetResource(), action.GetNamespace(), action.(k8stesting.WatchActionImpl).ListOptions)
		if err != nil {
			return true, nil, err
		}
		copies := make(chan watch.Event)
		proxy := watch.NewProxyWatcher(copies)
		go func() {
			<-proxy.StopChan()
			source.Stop()
		}()
		go func() {
			defer close(copies)
			for event := range source.ResultChan() {
				select {
				case copies <- *event.DeepCopy():
				case <-proxy.StopChan():
				}
			}
		}()
		return true, proxy, nil
	})
	return k8s
}
