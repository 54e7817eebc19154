package demand

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Defaults are what the API server adds to a pod as it creates it.
type Defaults struct {
	LimitRanges []corev1.LimitRange
	// RuntimeClass is the pod's own, or nil.
	RuntimeClass *nodev1.RuntimeClass
}

// ShapeOf returns the shape that a pod will have once it is created.
func ShapeOf(spec *corev1.PodSpec, defaults Defaults) Shape {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: defaults.containers(spec.InitContainers),
		Containers:     defaults.containers(spec.Containers),
		Resources:      podLevel(spec),
		Overhead:       spec.Overhead,
	}}
	placement := PlacementOf(spec)
	if class := defaults.RuntimeClass; class != nil {
		if class.Overhead != nil {
			pod.Spec.Overhead = class.Overhead.PodFixed
		}
		if class.Scheduling != nil {
			placement = placement.with(class.Scheduling.NodeSelector, class.Scheduling.Tolerations)
		}
	}
	requests := Amounts(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests[corev1.ResourcePods] = 1
	return Shape{
		Requests: requests, Limits: Amounts(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})),
		Placement: placement, PriorityClass: spec.PriorityClassName, Terminating: spec.ActiveDeadlineSeconds != nil,
	}
}

// podLevel fills in the requests of a pod that has limits of its own: what its
// containers ask for before any LimitRange applies, or else those limits.
func podLevel(spec *corev1.PodSpec) *corev1.ResourceRequirements {
	if spec.Resources == nil || len(spec.Resources.Limits) == 0 {
		return spec.Resources
	}
	bare := &corev1.Pod{}
	bare.Spec.InitContainers = Defaults{}.containers(spec.InitContainers)
	bare.Spec.Containers = Defaults{}.containers(spec.Containers)
	asked := resourcehelper.AggregateContainerRequests(bare, resourcehelper.PodResourcesOptions{})
	// Huge pages cannot be overcommitted, so they follow the limit.
	maps.DeleteFunc(asked, func(name corev1.ResourceName, _ resource.Quantity) bool {
		return name != corev1.ResourceCPU && name != corev1.ResourceMemory
	})
	requests := fill(spec.Resources.Requests, fill(asked, spec.Resources.Limits))
	return &corev1.ResourceRequirements{Requests: requests, Limits: spec.Resources.Limits}
}

// containers returns as much of each as bears on its size, with the defaults filled in.
func (d Defaults) containers(given []corev1.Container) []corev1.Container {
	filled := make([]corev1.Container, len(given))
	for i, c := range given {
		filled[i] = corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, Resources: d.Fill(c.Resources)}
	}
	return filled
}

// Fill returns the requests and limits that a container will have once its pod is created.
func (d Defaults) Fill(given corev1.ResourceRequirements) corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Requests: fill(given.Requests, given.Limits), Limits: given.Limits}
	for _, limitRange := range d.LimitRanges {
		for _, item := range limitRange.Spec.Limits {
			if item.Type == corev1.LimitTypeContainer {
				r.Requests, r.Limits = fill(r.Requests, item.DefaultRequest), fill(r.Limits, item.Default)
			}
		}
	}
	return r
}

func fill[M ~map[K]V, K comparable, V any](given, defaults M) M {
	filled := M{}
	maps.Copy(filled, defaults)
	maps.Copy(filled, given)
	return filled
}

// PlacementOf is the placement that a pod's own spec gives it.
func PlacementOf(spec *corev1.PodSpec) Placement {
	p := Placement{NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		p.NodeAffinity = spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	for _, v := range spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			p.Claims = append(p.Claims, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return p
}

func (p Placement) with(selector map[string]string, tolerations []corev1.Toleration) Placement {
	p.NodeSelector, p.Tolerations = fill(p.NodeSelector, selector), slices.Concat(p.Tolerations, tolerations)
	return p
}
