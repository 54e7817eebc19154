package doctor

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/objects"
)

// reference is an object that must exist.
type reference struct {
	resource    schema.GroupVersionResource
	name        string
	clusterWide bool
}

func (e *exam) checkReferences(ctx context.Context) (findings []finding) {
	var seen []reference
	for _, ref := range e.references() {
		if slices.Contains(seen, ref) || ref.name == "" {
			continue
		}
		seen = append(seen, ref)
		namespace, where := e.cfg.Namespace, "namespace "+e.cfg.Namespace
		if ref.clusterWide {
			namespace, where = "", "the cluster"
		}
		if _, err := e.dynamic.Resource(ref.resource).Namespace(namespace).Get(ctx, ref.name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			const fix = "Create it, or correct its name in the config."
			findings = append(findings, wrong(fix, "%s has no %s/%s", where, ref.resource.Resource, ref.name)...)
		} else if err != nil {
			findings = append(findings, unchecked("looking for "+ref.name, err)...)
		}
	}
	return findings
}

func (e *exam) references() []reference {
	priorityClasses := schema.GroupVersionResource{Group: "scheduling.k8s.io", Version: "v1", Resource: "priorityclasses"}
	runtimeClasses := schema.GroupVersionResource{Group: "node.k8s.io", Version: "v1", Resource: "runtimeclasses"}
	kueue, volcano := objects.WorkloadKind.Resource.GroupVersion(), objects.PodGroupKind.Resource.GroupVersion()
	refs := []reference{{corev1.SchemeGroupVersion.WithResource("namespaces"), e.cfg.Namespace, true}}
	for _, pod := range e.plainPods {
		refs = append(append(refs, namedBy(&pod.Spec)...), reference{priorityClasses, pod.Spec.PriorityClassName, true},
			reference{runtimeClasses, ptr.Deref(pod.Spec.RuntimeClassName, ""), true})
	}
	for _, class := range e.cfg.PriorityClasses {
		refs = append(refs, reference{priorityClasses, class.Name, true})
	}
	for _, class := range e.cfg.Kueue.PriorityClasses {
		refs = append(refs, reference{kueue.WithResource("workloadpriorityclasses"), class.Name, true})
	}
	for _, queue := range e.cfg.Kueue.Queues {
		refs = append(refs, reference{kueue.WithResource("localqueues"), queue.Name, false})
	}
	for _, queue := range e.cfg.Volcano.Queues {
		refs = append(refs, reference{volcano.WithResource("queues"), queue.Name, true})
	}
	return refs
}

// namedBy lists what a pod cannot start without.
func namedBy(pod *corev1.PodSpec) (refs []reference) {
	for _, ref := range kubejob.References(pod) {
		refs = append(refs, reference{resource: corev1.SchemeGroupVersion.WithResource(strings.ToLower(ref.Kind) + "s"), name: ref.Name})
	}
	for _, v := range pod.Volumes {
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			class := ptr.Deref(v.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName, "")
			refs = append(refs, reference{storagev1.SchemeGroupVersion.WithResource("storageclasses"), class, true})
		}
	}
	return refs
}
