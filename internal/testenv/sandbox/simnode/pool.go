// Package simnode simulates nodes for a real control plane. Their pods report
// what a kubelet would and play their part with Buildkite, but run nothing.
package simnode

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// PoolKey is the label and the taint of a simulated node. Its value is the pool.
const PoolKey = "sandbox.slipway.dev/simulated"

// maxCalls keeps a burst of pods from swamping the API server.
const maxCalls = 32

// Options describe a pool of nodes.
type Options struct {
	// Pool is a DNS label that no other running pool has.
	Pool string
	// Nodes is how many there are; by default, one.
	Nodes int
	// Capacity is each node's, over defaults that fit 10,000 small pods.
	Capacity corev1.ResourceList
	// Untainted lets any pod land here, not only those given to Place.
	Untainted bool

	// Prepare stands for what comes before a pod's containers start, such as
	// pulling images. It must return when ctx ends, as it does if the pod is
	// deleted. By default containers start at once.
	Prepare func(ctx context.Context, pod *corev1.Pod)
	// Hold stands for a pod's work, and returns its exit status. It must return
	// when ctx ends, as it does if the job is cancelled or the pod deleted. By
	// default the work succeeds at once.
	Hold func(ctx context.Context, pod *corev1.Pod) int
	// Message gives a container its termination message, once the work is done. By default it has none.
	Message func(pod *corev1.Pod, container string) string
	// CancelPoll is how often a held job asks whether it is cancelled; by
	// default, every second.
	CancelPoll time.Duration
}

// A Pool is a set of running simulated nodes.
type Pool struct {
	client    kubernetes.Interface
	buildkite *rest.Client
	options   Options
	nodes     map[string]*corev1.Node

	// Only the informer's handlers use pods, and they run one at a time.
	pods    map[types.UID]*runningPod
	calls   chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// A runningPod is how the informer's handlers reach a pod.
type runningPod struct {
	stop context.CancelFunc
	// touched gets the pod as it changes, once it has been told of a ticket.
	touched chan *corev1.Pod
}

// Start registers a pool's nodes, and runs them until Stop or until ctx ends.
func Start(ctx context.Context, client kubernetes.Interface, options Options) (*Pool, error) {
	options.Nodes = cmp.Or(options.Nodes, 1)
	options.CancelPoll = cmp.Or(options.CancelPoll, time.Second)
	if options.Hold == nil {
		options.Hold = func(context.Context, *corev1.Pod) int { return 0 }
	}
	p := &Pool{
		client: client, buildkite: rest.NewClient(rest.Options{}), options: options,
		nodes: map[string]*corev1.Node{},
		pods:  map[types.UID]*runningPod{},
		calls: make(chan struct{}, maxCalls),
	}
	ctx, p.cancel = context.WithCancel(ctx)
	if err := p.start(ctx); err != nil {
		_ = p.Stop(context.WithoutCancel(ctx))
		return nil, fmt.Errorf("starting simulated nodes: %w", err)
	}
	return p, nil
}

// Place makes a pod land on this pool and nowhere else.
func (p *Pool) Place(spec *corev1.PodSpec) {
	if spec.NodeSelector == nil {
		spec.NodeSelector = map[string]string{}
	}
	spec.NodeSelector[PoolKey] = p.options.Pool
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: PoolKey, Value: p.options.Pool})
}

// Stop removes the nodes, as if their machines had vanished: pods that are
// still there report nothing more.
func (p *Pool) Stop(ctx context.Context) error {
	p.cancel()
	p.running.Wait()
	for name := range p.nodes {
		if err := p.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
			return fmt.Errorf("removing simulated node %s: %w", name, err)
		}
	}
	return nil
}

func (p *Pool) start(ctx context.Context) error {
	for i := range p.options.Nodes {
		node, err := p.register(ctx, fmt.Sprint(p.options.Pool, "-", i))
		if err != nil {
			return err
		}
		p.nodes[node.Name] = node
		p.running.Go(func() { p.heartbeat(ctx, node) })
	}
	informer := coreinformers.NewFilteredPodInformer(p.client, metav1.NamespaceAll, 0, nil,
		func(list *metav1.ListOptions) { list.FieldSelector = "spec.nodeName!=" })
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { p.observe(ctx, obj.(*corev1.Pod)) },
		UpdateFunc: func(old, current any) {
			// After a gap in the watch, a name may belong to a new pod.
			if old.(*corev1.Pod).UID != current.(*corev1.Pod).UID {
				p.forget(old)
			}
			p.observe(ctx, current.(*corev1.Pod))
		},
		DeleteFunc: p.forget,
	}); err != nil {
		return err
	}
	p.running.Go(func() { informer.RunWithContext(ctx) })
	return nil
}

func (p *Pool) observe(ctx context.Context, pod *corev1.Pod) {
	if p.nodes[pod.Spec.NodeName] == nil {
		return
	}
	r := p.pods[pod.UID]
	if r == nil {
		wanted, stop := context.WithCancel(ctx)
		r = &runningPod{stop: stop, touched: make(chan *corev1.Pod, 1)}
		p.pods[pod.UID] = r
		p.running.Go(func() { p.runPod(ctx, wanted, pod, r.touched) })
	}
	if isMarkedUnready(pod) {
		p.running.Go(func() { p.reportPodReady(ctx, pod) })
	}
	if pod.DeletionTimestamp != nil {
		r.stop()
	} else if pod.Annotations[kubejob.TicketAnnotation] != "" && len(r.touched) == 0 {
		r.touched <- pod
	}
}

func (p *Pool) forget(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	if pod, ok := obj.(*corev1.Pod); ok && p.pods[pod.UID] != nil {
		p.pods[pod.UID].stop()
		delete(p.pods, pod.UID)
	}
}
