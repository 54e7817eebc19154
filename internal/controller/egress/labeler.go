// Package egress decides which pods of forks the chart's egress policy selects.
//
// A NetworkPolicy can only allow, so that policy blocks metadata endpoints by allowing all else. Policies add up: on a pod that one of
// the operator's egress policies also selects, it would allow what that one denies. Such a pod must not have the chart's label.
package egress

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	networkinginformers "k8s.io/client-go/informers/networking/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	networkinglisters "k8s.io/client-go/listers/networking/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// Labeler keeps [kubejob.EgressLabel] correct on forks' pods in one namespace.
type Labeler struct {
	Log       *zap.Logger
	K8s       kubernetes.Interface
	Namespace string

	policies atomic.Pointer[networkinglisters.NetworkPolicyLister] // nil until Start has synced its cache
}

// LabelNewPod corrects the labels of a pod that is about to be created. Before Start it cannot rule out an egress policy, so it removes
// the label.
func (l *Labeler) LabelNewPod(podLabels map[string]string) {
	if l.policies.Load() == nil {
		delete(podLabels, kubejob.EgressLabel)
	} else if podLabels[kubejob.ForkLabel] != "" {
		UpdateLabel(podLabels, l.listPolicies())
	}
}

func (l *Labeler) listPolicies() []*networkingv1.NetworkPolicy {
	policies, _ := (*l.policies.Load()).List(labels.Everything()) // a lister never fails
	return policies
}

// Start watches NetworkPolicies and forks' pods until ctx ends, and relabels a pod when a policy or the pod's other labels change.
func (l *Labeler) Start(ctx context.Context) error {
	policies := networkinginformers.NewNetworkPolicyInformer(l.K8s, l.Namespace, 0, nil)
	selectForks := func(o *metav1.ListOptions) { o.LabelSelector = kubejob.ForkLabel }
	pods := coreinformers.NewFilteredPodInformer(l.K8s, l.Namespace, 0, nil, selectForks)
	// The queue's only key is the namespace, since one policy can select every pod.
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	context.AfterFunc(ctx, queue.ShutDown)
	enqueue := func(any) { queue.Add(l.Namespace) }
	handler := cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }, DeleteFunc: enqueue}
	_, policiesErr := policies.AddEventHandler(handler)
	_, podsErr := pods.AddEventHandler(handler)
	if err := errors.Join(policiesErr, podsErr, pods.SetTransform(keepLabels)); err != nil {
		return err
	}
	go policies.RunWithContext(ctx)
	go pods.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), policies.HasSynced, pods.HasSynced) {
		return fmt.Errorf("waiting for the cache of NetworkPolicies: %w", context.Cause(ctx))
	}
	l.policies.Store(new(networkinglisters.NewNetworkPolicyLister(policies.GetIndexer())))
	go l.processQueue(ctx, queue, corelisters.NewPodLister(pods.GetIndexer()))
	return nil
}

func keepLabels(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		return &corev1.Pod{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion, Labels: pod.Labels}, nil
	}
	return object, nil
}

func (l *Labeler) processQueue(ctx context.Context, queue workqueue.TypedRateLimitingInterface[string], pods corelisters.PodLister) {
	for {
		key, isShutDown := queue.Get()
		if isShutDown {
			return
		}
		if err := l.relabelPods(ctx, pods); err != nil && ctx.Err() == nil {
			l.Log.Warn("Failed to update the egress label of a fork's pod; retrying with backoff", zap.Error(err))
			queue.AddRateLimited(key)
		} else {
			queue.Forget(key)
		}
		queue.Done(key)
	}
}

func (l *Labeler) relabelPods(ctx context.Context, lister corelisters.PodLister) (errs error) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Call)
	defer cancel()
	pods, _ := lister.List(labels.Everything()) // a lister never fails
	policies := l.listPolicies()
	for _, pod := range pods {
		if patch := getLabelPatch(pod.Labels, policies); patch != nil {
			_, err := l.K8s.CoreV1().Pods(l.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			if !apierrors.IsNotFound(err) {
				errs = errors.Join(errs, err)
			}
		}
	}
	return errs
}
