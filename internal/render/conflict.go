package render

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

const resourceSources = "the step, its resource class and the controller's defaults are merged key by key, so set both in podSpecPatch"

// checkConflicts finds values that are each fine in their own layer, and that
// Kubernetes refuses together.
func (d *draft) checkConflicts(problems *decode.Problems) {
	for c := range d.all() {
		for _, fault := range slices.Concat(resourceConflicts(c.Resources), d.podLimitConflicts(c), containerConflicts(c)) {
			problems.Addf(d.containerField(c.Name), "container %s %s", c.Name, fault)
		}
	}
	for _, fault := range d.podResourceConflicts() {
		problems.Addf("kubernetes", "the pod %s", fault)
	}
}

func resourceConflicts(r corev1.ResourceRequirements) (faults []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		request := r.Requests[name]
		limit, limited := r.Limits[name]
		mustBeEqual := strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
		if limited && (request.Cmp(limit) > 0 || mustBeEqual && !request.Equal(limit)) {
			faults = append(faults, "requests "+request.String()+" "+string(name)+" with a limit of "+limit.String()+"; "+resourceSources)
		}
	}
	return faults
}

func (d *draft) podLimitConflicts(c *corev1.Container) (faults []string) {
	for _, name := range exceeding(c.Resources.Limits, ptr.Deref(d.pod.Resources, corev1.ResourceRequirements{}).Limits) {
		faults = append(faults, "has a higher "+name+" limit than the whole pod; "+resourceSources)
	}
	return faults
}

func (d *draft) podResourceConflicts() []string {
	if d.pod.Resources == nil {
		return nil
	}
	faults := resourceConflicts(*d.pod.Resources)
	total := resource.AggregateContainerRequests(&corev1.Pod{Spec: d.pod}, resource.PodResourcesOptions{})
	for _, name := range exceeding(total, merged(d.pod.Resources.Limits, d.pod.Resources.Requests)) {
		faults = append(faults, "has less "+name+" than its containers request together; "+resourceSources)
	}
	return faults
}

// exceeding names the resources of which amounts has more than bounds allows.
func exceeding(amounts, bounds corev1.ResourceList) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if bound, bounded := bounds[name]; bounded && bound.Cmp(amounts[name]) < 0 {
			names = append(names, string(name))
		}
	}
	return names
}

func containerConflicts(c *corev1.Container) (faults []string) {
	if s := c.SecurityContext; s != nil && isPrivileged(s) && !ptr.Deref(s.AllowPrivilegeEscalation, true) {
		faults = append(faults, "is privileged or adds CAP_SYS_ADMIN, with allowPrivilegeEscalation false; set that to true in podSpecPatch")
	}
	for i, port := range c.Ports {
		if port.Name != "" && slices.ContainsFunc(c.Ports[:i], func(p corev1.ContainerPort) bool { return p.Name == port.Name }) {
			faults = append(faults, "has two ports named "+port.Name+", since ports are merged by number; rename one")
		}
	}
	for _, device := range c.VolumeDevices {
		clashes := func(m corev1.VolumeMount) bool { return m.Name == device.Name || m.MountPath == device.DevicePath }
		if slices.ContainsFunc(c.VolumeMounts, clashes) {
			faults = append(faults, "has a mount with the name or path of its device "+device.Name+"; give the device its own")
		}
	}
	return faults
}

// isPrivileged holds for a container that Kubernetes cannot keep from escalating.
func isPrivileged(s *corev1.SecurityContext) bool {
	return ptr.Deref(s.Privileged, false) || s.Capabilities != nil && slices.Contains(s.Capabilities.Add, "CAP_SYS_ADMIN")
}
