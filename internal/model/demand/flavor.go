package demand

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/slipway-ci/slipway/api"
)

// Suits reports whether the placement allows a node of the flavor. Only the flavor's own labels are known, so requirements on other
// labels are ignored.
func (p Placement) Suits(flavor *api.Flavor) bool {
	for key, value := range p.NodeSelector {
		if theirs, known := flavor.NodeSelector[key]; known && theirs != value {
			return false
		}
	}
	if p.NodeAffinity == nil {
		return true
	}
	node := &corev1.Node{Labels: flavor.NodeSelector}
	return slices.ContainsFunc(p.NodeAffinity.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		known := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(e corev1.NodeSelectorRequirement) bool {
			_, has := node.Labels[e.Key]
			return !has
		})
		terms := []corev1.NodeSelectorTerm{{MatchExpressions: known}}
		selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: terms})
		matches, err := selector.Match(node)
		return len(known) == 0 || matches || err != nil // the API server words that error better
	})
}

// Suits reports whether all of the pods can be on a flavor.
func (d *Demand) Suits(flavor *api.Flavor) bool {
	return !slices.ContainsFunc(d.Pods, func(p Pods) bool { return !p.Suits(flavor) })
}

// On returns the demand with all of its pods on a flavor.
func (d *Demand) On(flavor *api.Flavor) *Demand {
	pods := slices.Clone(d.Pods)
	for i := range pods {
		pods[i].Placement = pods[i].with(flavor.NodeSelector, flavor.Tolerations)
	}
	return New(pods...)
}

// PutOn makes the same change to a pod. It replaces the fields that it changes,
// so a shallow copy will do.
func PutOn(spec *corev1.PodSpec, flavor *api.Flavor) {
	p := PlacementOf(spec).with(flavor.NodeSelector, flavor.Tolerations)
	spec.NodeSelector, spec.Tolerations = p.NodeSelector, p.Tolerations
}
