package egress

import (
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Selects reports whether a policy applies to one direction of the traffic of a pod with podLabels.
func Selects(policy *networkingv1.NetworkPolicy, direction networkingv1.PolicyType, podLabels map[string]string) bool {
	return slices.Contains(policy.Spec.PolicyTypes, direction) && Matches(&policy.Spec.PodSelector, podLabels)
}

// Matches reports whether a policy's selector matches podLabels.
func Matches(podSelector *metav1.LabelSelector, podLabels map[string]string) bool {
	selector, err := metav1.LabelSelectorAsSelector(podSelector)
	return err == nil && selector.Matches(labels.Set(podLabels))
}

// UpdateLabel sets [kubejob.EgressLabel] among the labels of a fork's pod if no egress policy selects the pod without it, and otherwise
// removes it. It leaves other pods' labels unchanged.
func UpdateLabel(podLabels map[string]string, policies []*networkingv1.NetworkPolicy) {
	if podLabels[kubejob.ForkLabel] == "" {
		return
	}
	delete(podLabels, kubejob.EgressLabel)
	selectsPod := func(policy *networkingv1.NetworkPolicy) bool {
		return Selects(policy, networkingv1.PolicyTypeEgress, podLabels)
	}
	if !slices.ContainsFunc(policies, selectsPod) {
		podLabels[kubejob.EgressLabel] = kubejob.NoMetadata
	}
}

// getLabelPatch returns the merge patch that corrects a pod's label, or nil if it is correct.
func getLabelPatch(podLabels map[string]string, policies []*networkingv1.NetworkPolicy) []byte {
	expected := maps.Clone(podLabels)
	UpdateLabel(expected, policies)
	switch value := expected[kubejob.EgressLabel]; value {
	case podLabels[kubejob.EgressLabel]:
		return nil
	case "":
		return []byte(`{"metadata":{"labels":{"` + kubejob.EgressLabel + `":null}}}`)
	default:
		return []byte(`{"metadata":{"labels":{"` + kubejob.EgressLabel + `":"` + value + `"}}}`)
	}
}
