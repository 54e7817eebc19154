package objects

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ci/slipway/internal/lifecycle"
)

// WorkloadKind is Kueue's, which makes one for each Job. Slipway only observes it.
var WorkloadKind = &Kind{
	Name: lifecycle.Workload, Resource: schema.GroupVersionResource{Group: "kueue.x-k8s.io", Version: "v1beta2", Resource: "workloads"},
	examine: examineWorkload,
}

type workloadState struct {
	Spec struct {
		Active *bool `json:"active"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
		Checks     []struct {
			Name    string `json:"name"`
			State   string `json:"state"`
			Message string `json:"message"`
		} `json:"admissionChecks"`
	} `json:"status"`
}

// examineWorkload passes on Kueue's messages without parsing them, since its reasons change between releases.
func examineWorkload(u *unstructured.Unstructured) lifecycle.Object {
	w := typed[workloadState](u)
	message := func(kind string, status metav1.ConditionStatus) string {
		if c := meta.FindStatusCondition(w.Status.Conditions, kind); c != nil && c.Status == status {
			return cmp.Or(c.Message, c.Reason)
		}
		return ""
	}
	state := lifecycle.Object{
		Ready:   meta.IsStatusConditionTrue(w.Status.Conditions, "Admitted"),
		Waiting: message("QuotaReserved", metav1.ConditionFalse), Eviction: message("Evicted", metav1.ConditionTrue),
	}
	for _, check := range w.Status.Checks {
		if check.State != "Ready" {
			state.Waiting = cmp.Or(state.Waiting, "admission check "+check.Name+": "+cmp.Or(check.Message, check.State))
		}
	}
	if w.Spec.Active != nil && !*w.Spec.Active {
		state.Failure = cmp.Or(message("DeactivationTarget", metav1.ConditionTrue), state.Eviction, "it gave no reason")
	}
	return state
}
