package objects

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// GroupAnnotation puts a pod in a PodGroup.
const GroupAnnotation = "scheduling.k8s.io/group-name"

// PodGroupKind is Volcano's. Slipway makes one for each group.
var PodGroupKind = &Kind{
	Name: lifecycle.PodGroup, Resource: schema.GroupVersionResource{Group: "scheduling.volcano.sh", Version: "v1beta1", Resource: "podgroups"},
	empty: func() manifest { return &podGroup{} }, examine: examinePodGroup,
}

type podGroup struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              PodGroupSpec `json:"spec"`
	inert
}

// PodGroupSpec is what Volcano admits and places as one.
type PodGroupSpec struct {
	Queue         string           `json:"queue"`
	MinMember     int              `json:"minMember"`
	MinResources  demand.Resources `json:"minResources"`
	PriorityClass string           `json:"priorityClassName,omitempty"`
}

// PodGroup returns a group for pods that have its name as their [GroupAnnotation].
func PodGroup(name, namespace string, spec PodGroupSpec) Object {
	return Object{Kind: PodGroupKind, value: &podGroup{Name: name, Namespace: namespace, Spec: spec}}
}

type podGroupState struct {
	Status struct {
		Phase      string `json:"phase"`
		Conditions []struct {
			Type    string                 `json:"type"`
			Status  corev1.ConditionStatus `json:"status"`
			Reason  string                 `json:"reason"`
			Message string                 `json:"message"`
		} `json:"conditions"`
	} `json:"status"`
}

// examinePodGroup goes by the phase first, since a condition can be left over from an earlier one.
func examinePodGroup(u *unstructured.Unstructured) lifecycle.Object {
	status := typed[podGroupState](u).Status
	state := lifecycle.Object{Ready: status.Phase != "" && status.Phase != "Pending"}
	for _, c := range status.Conditions {
		if c.Type == "Unschedulable" && c.Status == corev1.ConditionTrue && (status.Phase == "Pending" || status.Phase == "Inqueue") {
			state.Waiting = cmp.Or(c.Message, c.Reason)
		}
	}
	return state
}
