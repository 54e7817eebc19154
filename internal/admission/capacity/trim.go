package capacity

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// podUsage is all that is kept of a pod. It is not changed once made.
type podUsage struct {
	metav1.ObjectMeta
	node     string // empty if it takes no room
	requests demand.Resources
	job      string // the UUID of the job that it is for, if any
	further  bool   // it is not that job's own pod
	resident bool   // it stays for as long as its node does
}

func podUsageOf(pod *corev1.Pod, jobNamespace string) *podUsage {
	o := &podUsage{ObjectMeta: identity(pod)}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return o
	}
	o.node, o.DeletionTimestamp = pod.Spec.NodeName, pod.DeletionTimestamp
	o.requests = demand.Amounts(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}))
	o.requests[corev1.ResourcePods] = 1
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		o.resident = owner.Kind == "DaemonSet" || owner.Kind == "Node"
	}
	if pod.Namespace == jobNamespace {
		o.job = kubejob.UUID(pod)
		if o.job == "" {
			o.job, o.further = pod.Labels[kubejob.OwnedByLabel]
		}
	}
	return o
}

// trimming adapts a function to an informer's transform. It passes on unchanged what is not a T, since an informer can transform an
// object twice.
func trimming[T, Trimmed any](trim func(*T) *Trimmed) cache.TransformFunc {
	return func(object any) (any, error) {
		if typed, ok := object.(*T); ok {
			return trim(typed), nil
		}
		return object, nil
	}
}

func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName(), ResourceVersion: o.GetResourceVersion()}
}

func trimNode(node *corev1.Node) *corev1.Node {
	trimmed := &corev1.Node{
		ObjectMeta: identity(node),
		Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable, Taints: node.Spec.Taints},
		Status:     corev1.NodeStatus{Allocatable: node.Status.Allocatable},
	}
	trimmed.Labels = node.Labels
	return trimmed
}

func trimQuota(quota *corev1.ResourceQuota) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{ObjectMeta: identity(quota), Spec: quota.Spec, Status: corev1.ResourceQuotaStatus{Used: quota.Status.Used}}
}

func trimClaim(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: identity(claim),
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: claim.Spec.VolumeName},
	}
}

func trimVolume(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: identity(volume), Spec: corev1.PersistentVolumeSpec{NodeAffinity: volume.Spec.NodeAffinity}}
}
