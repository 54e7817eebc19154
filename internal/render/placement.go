package render

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

func (d *draft) derivePriorityClass() {
	d.pod.PriorityClassName = cmp.Or(d.pod.PriorityClassName, classFor(d.Config.PriorityClasses, d.Job.Priority))
}

// classFor is the highest class that a priority reaches, if any.
func classFor(classes []api.PriorityClass, priority int) string {
	var best api.PriorityClass
	for _, class := range classes {
		if priority >= class.MinPriority && (best.Name == "" || class.MinPriority > best.MinPriority) {
			best = class
		}
	}
	return best.Name
}

// onFirstFlavor returns the pod placed on its first flavor, as a warm pod is. A job's flavor is chosen at admission, but a warm pod
// starts before that.
func (d *draft) onFirstFlavor() (pod corev1.PodSpec, flavor string) {
	pod = d.pod
	for i := range d.Config.Flavors {
		if first := &d.Config.Flavors[i]; demand.PlacementOf(&pod).Suits(first) {
			demand.PutOn(&pod, first)
			return pod, first.Name
		}
	}
	return pod, ""
}
