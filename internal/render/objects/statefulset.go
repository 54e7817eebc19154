package objects

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ci/slipway/internal/lifecycle"
)

var statefulSetKind = &Kind{
	Name: "StatefulSet", Resource: appsv1.SchemeGroupVersion.WithResource("statefulsets"),
	empty: func() manifest { return &statefulSet{} }, examine: examineStatefulSet,
}

type statefulSet struct{ appsv1.StatefulSet }

func (s *statefulSet) confine(r *reading) {
	s.Spec.Selector = r.selector(s.Spec.Selector, &s.Spec.Template)
	for i := range s.Spec.VolumeClaimTemplates {
		field := fmt.Sprintf("spec.volumeClaimTemplates[%d]", i)
		r.own(&s.Spec.VolumeClaimTemplates[i], field+".metadata")
		if !r.allows(claimKind) {
			r.fault(field, "this cluster does not allow a %s; ask for it to be added to allowed-resources", claimKind.Name)
		}
	}
	s.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
		WhenDeleted: appsv1.DeletePersistentVolumeClaimRetentionPolicyType, WhenScaled: appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
	}
}

func (s *statefulSet) pods() []Pods {
	return []Pods{{count(s.Spec.Replicas), &s.Spec.Template, "spec.template"}}
}

func examineStatefulSet(u *unstructured.Unstructured) lifecycle.Object {
	s := typed[appsv1.StatefulSet](u)
	return lifecycle.Object{Ready: int(s.Status.ReadyReplicas) >= count(s.Spec.Replicas)}
}
