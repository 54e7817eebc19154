package simnode

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/util/retry"
)

// The kubelet's own timings.
const (
	heartbeatInterval = 10 * time.Second
	leaseSeconds      = 40
)

func (p *Pool) register(ctx context.Context, name string) (*corev1.Node, error) {
	nodes := p.client.CoreV1().Nodes()
	node, err := nodes.Create(ctx, p.newNode(name), metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("registering node %s: %w", name, err)
	}
	// A new node is tainted as not ready, and the controller takes seconds to
	// see that this one is.
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		current.Spec.Taints = p.taints()
		_, err = nodes.Update(ctx, current, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("readying node %s: %w", name, err)
	}
	return node, nil
}

func (p *Pool) newNode(name string) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("10k"),
		corev1.ResourceMemory:           resource.MustParse("40Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Ti"),
		corev1.ResourcePods:             resource.MustParse("10k"),
	}
	maps.Copy(capacity, p.options.Capacity)
	return &corev1.Node{
		Name: name, Labels: map[string]string{
			PoolKey:                p.options.Pool,
			corev1.LabelHostname:   name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: runtime.GOARCH,
		},
		Spec: corev1.NodeSpec{Taints: p.taints()},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  ready(),
		},
	}
}

func ready() []corev1.NodeCondition {
	return []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "Simulated",
		LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	}}
}

func (p *Pool) taints() []corev1.Taint {
	if p.options.Untainted {
		return nil
	}
	return []corev1.Taint{{Key: PoolKey, Value: p.options.Pool, Effect: corev1.TaintEffectNoSchedule}}
}

func (p *Pool) heartbeat(ctx context.Context, node *corev1.Node) {
	owner := metaapply.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(node.Name).WithUID(node.UID)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		lease := coordinationapply.Lease(node.Name, corev1.NamespaceNodeLease).
			WithOwnerReferences(owner).
			WithSpec(coordinationapply.LeaseSpec().
				WithHolderIdentity(node.Name).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NowMicro()))
		// The lease outlasts a few missed beats.
		_, _ = p.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
			Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "simnode", Force: true})
		p.reportReady(ctx, node.Name)
	}, heartbeatInterval)
}

// reportReady corrects the node controller, as a kubelet does. After restarts of
// the API server, its watch of the leases can be down for long enough to give a node up.
func (p *Pool) reportReady(ctx context.Context, name string) {
	node, err := p.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	isUnknown := func(c corev1.NodeCondition) bool { return c.Status == corev1.ConditionUnknown }
	if err == nil && slices.ContainsFunc(node.Status.Conditions, isUnknown) {
		node.Status.Conditions = ready()
		_, _ = p.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{}) // or at the next beat
	}
}
