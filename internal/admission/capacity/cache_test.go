package capacity

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

func forbidden(action k8stesting.Action) error {
	return apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no rule"))
}

func forbid(action k8stesting.Action) (bool, runtime.Object, error) {
	return true, nil, forbidden(action)
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	for resource, fix := range map[string]string{
		"resourcequotas": "'s Role", "persistentvolumeclaims": "'s Role", "nodes": "ClusterRole", "pods": "ClusterRole",
		"persistentvolumes": "ClusterRole",
	} {
		unlisted, unwatched := fake.NewSimpleClientset(), fake.NewSimpleClientset()
		unlisted.PrependReactor("list", resource, forbid)
		unwatched.PrependWatchReactor(resource, func(a k8stesting.Action) (bool, watch.Interface, error) { return true, nil, forbidden(a) })
		for _, k8s := range []*fake.Clientset{unlisted, unwatched} {
			_, err := Start(t.Context(), k8s, config("nodes", 0))
			if text := fmt.Sprint(err); !strings.Contains(text, "list and watch "+resource+" ") || !strings.Contains(text, fix) {
				t.Errorf("without %s: %v", resource, err)
			}
		}
	}
}

func TestQuotasAloneStayInTheNamespace(t *testing.T) {
	k8s := fake.NewSimpleClientset()
	_, err := Start(t.Context(), k8s, config("quotas", 0))
	must(t, err)
	for _, action := range k8s.Actions() {
		if action.GetNamespace() != "ci" || action.GetResource().Resource != "resourcequotas" {
			t.Errorf("it made the call %v", action)
		}
	}
}

// startWatched returns once every informer watches, since the fake drops what happens before that.
func startWatched(t *testing.T) (*Cache, k8stesting.ObjectTracker) {
	const resources, watchesOfEach = 5, 2 // one is to check the permission
	var watches sync.WaitGroup
	watches.Add(resources * watchesOfEach)
	k8s := fake.NewSimpleClientset()
	k8s.PrependWatchReactor("*", func(a k8stesting.Action) (bool, watch.Interface, error) {
		defer watches.Done()
		events, err := k8s.Tracker().Watch(a.GetResource(), a.GetNamespace())
		return true, events, err
	})
	c, err := Start(t.Context(), k8s, config("nodes", 0))
	must(t, err)
	watches.Wait()
	return c, k8s.Tracker()
}

func TestEachChangeIsFollowedAndAnnounced(t *testing.T) {
	c, cluster := startWatched(t)
	var room atomic.Int64
	var inTurn sync.Mutex // each informer calls from its own goroutine, and an older count must not land last
	c.OnChange(func() {
		inTurn.Lock()
		defer inTurn.Unlock()
		room.Store(int64(admitted(c.Snapshot(nil, nil, now), job(1, "claims: [cache]"))))
	})
	becomes := func(want int64, errs ...error) {
		t.Helper()
		must(t, errors.Join(errs...))
		reached := func(context.Context) (bool, error) { return room.Load() == want, nil }
		if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, reached) != nil {
			t.Fatalf("there is room for %d, want %d", room.Load(), want)
		}
	}
	nodes, pods := corev1.SchemeGroupVersion.WithResource("nodes"), corev1.SchemeGroupVersion.WithResource("pods")
	becomes(5, cluster.Add(pod("p", "a", 3, ofJob("j"))), cluster.Add(node("a", 8)))
	becomes(6, cluster.Update(pods, pod("p", "a", 2, ofJob("j")), "ci"))
	becomes(0, cluster.Update(nodes, node("a", 8, "spec: {unschedulable: true}"), ""))
	becomes(4, cluster.Add(node("b", 4)))
	becomes(10, cluster.Update(nodes, node("a", 8), ""))
	becomes(4, cluster.Delete(nodes, "", "a"))
	becomes(13, cluster.Add(node("c", 9, "metadata: {labels: {zone: c}}")))
	becomes(19, cluster.Add(node("a", 8)))
	becomes(21, cluster.Delete(pods, "ci", "p"))
	becomes(13, cluster.Delete(nodes, "", "a"))
	becomes(14, cluster.Add(node("d", 1)))
	const affinity = "metadata: {name: disk}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [" +
		"matchExpressions: [{key: zone, operator: Exists}]]}}}"
	becomes(9, cluster.Add(parse[corev1.PersistentVolumeClaim]("metadata: {namespace: ci, name: cache}, spec: {volumeName: disk}")),
		cluster.Add(parse[corev1.PersistentVolume](affinity)))
	becomes(2, cluster.Add(quota("spec: {hard: {pods: 2}}")))
	if rows := len(c.nodeStore.nodes); rows != 3 {
		t.Errorf("%d rows for at most 3 nodes at once", rows)
	}
}

func BenchmarkDecision(b *testing.B) {
	const nodes, shapes, pools = 5000, 36, 12
	var demands []*demand.Demand
	for i := range shapes {
		demands = append(demands, job(1+i/pools*2, fmt.Sprintf("nodeSelector: {pool: p%d}", i%pools)))
	}
	cluster, inFlight := objects{quota("spec: {hard: {cpu: 1M, limits.cpu: 1M, pods: 1M}}")}, admittedJobs{}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		cluster = append(cluster, node(name, 4, fmt.Sprintf("metadata: {labels: {pool: p%d}}", i%pools)))
		if i%10 == 0 {
			inFlight = append(inFlight, admittedJob(name, admission.Podless, demands[i%pools]))
		} else {
			cluster = append(cluster, pod(name, name, 3, ofJob(name)))
			inFlight = append(inFlight, admittedJob(name, admission.Started, demands[i%shapes]))
		}
	}
	c := start(b, config("nodes", 10), cluster...)
	for b.Loop() {
		snapshot, taken := c.Snapshot(inFlight, nil, now), 0
		snapshot.Size()
		for i := range 2000 {
			if d := demands[i%shapes]; snapshot.Never(d) == nil && snapshot.Lacks(d) == nil && taken < 500 {
				snapshot.Take(d)
				taken++
			}
		}
	}
}
