package objects

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ci/slipway/internal/lifecycle"
)

var deploymentKind = &Kind{
	Name: "Deployment", Resource: appsv1.SchemeGroupVersion.WithResource("deployments"),
	empty: func() manifest { return &deployment{} }, examine: examineDeployment,
}

type deployment struct{ appsv1.Deployment }

func (d *deployment) confine(r *reading) {
	d.Spec.Selector = r.selector(d.Spec.Selector, &d.Spec.Template)
}

func (d *deployment) pods() []Pods {
	return []Pods{{count(d.Spec.Replicas), &d.Spec.Template, "spec.template"}}
}

func examineDeployment(u *unstructured.Unstructured) lifecycle.Object {
	d := typed[appsv1.Deployment](u)
	state := lifecycle.Object{Ready: int(d.Status.ReadyReplicas) >= count(d.Spec.Replicas)}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			state.Refusal = c.Message
		}
	}
	return state
}
