package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

// Sizing is what right-size knows of a step.
type Sizing struct {
	// Needs are by the names of its containers.
	Needs map[string]usage.NeedFunc
	// Defaults can give a container a limit that its step does not write.
	Defaults demand.Defaults
}

// resize comes after the layers and before the policy, which judges its result.
func (d *draft) resize() {
	if d.Config.RightSize.Applies() {
		d.declaredResources = map[string]string{}
		for c := range d.all() {
			d.declaredResources[c.Name] = usage.DigestResources(c.Resources)
		}
	}
	// A gang's members must be alike, and they are rendered one by one. A pod's own requests bound those of its containers.
	if !ptr.Deref(d.plugin.RightSize, true) || d.group.Gang != nil || d.pod.Resources != nil {
		return
	}
	for c := range d.all() {
		if computeNeed := d.Sizing.Needs[c.Name]; computeNeed != nil {
			d.resizeContainer(c, computeNeed)
		}
	}
}

// listExposedResources returns the fields of container, such as requests.cpu, that the pod reads through the downward API.
func (d *draft) listExposedResources(container string) (fields []string) {
	add := func(ref *corev1.ResourceFieldSelector, defaultContainer string) {
		if ref != nil && cmp.Or(ref.ContainerName, defaultContainer) == container {
			fields = append(fields, ref.Resource)
		}
	}
	for c := range d.all() {
		for _, variable := range c.Env {
			if variable.ValueFrom != nil {
				add(variable.ValueFrom.ResourceFieldRef, c.Name)
			}
		}
	}
	for _, volume := range d.pod.Volumes {
		files := slices.Clone(ptr.Deref(volume.DownwardAPI, corev1.DownwardAPIVolumeSource{}).Items)
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			files = append(files, ptr.Deref(source.DownwardAPI, corev1.DownwardAPIProjection{}).Items...)
		}
		for _, file := range files {
			add(file.ResourceFieldRef, "")
		}
	}
	return fields
}

func (d *draft) resizeContainer(c *corev1.Container, computeNeed usage.NeedFunc) {
	own, most := d.Sizing.Defaults.Fill(c.Resources), usage.SizeOf(d.Config.RightSize.MaxWithDefaults())
	ownRequests, ownLimits := usage.SizeOf(own.Requests), usage.SizeOf(own.Limits)
	need := computeNeed(usage.Declaration{Digest: usage.DigestResources(c.Resources), Requests: ownRequests, Limits: ownLimits})

	// A request that the job can read may set its thread count or its heap size.
	exposed := d.listExposedResources(c.Name)
	if slices.Contains(exposed, "requests.cpu") {
		need.Requests.CPU = 0
	}
	if slices.Contains(exposed, "requests.memory") {
		need.Requests.Memory = 0
	}

	limits := ownLimits
	if limits.Memory > 0 { // to give it one would lower it
		limits.Memory = max(limits.Memory, min(need.MemoryLimit, most.Memory))
	}
	requests := usage.Size{
		CPU:    request(need.Requests.CPU, ownRequests.CPU, most.CPU, limits.CPU),
		Memory: request(need.Requests.Memory, ownRequests.Memory, most.Memory, limits.Memory),
	}
	if need.HasJustRunOut {
		requests.Memory = max(requests.Memory, ownRequests.Memory)
	}
	d.isRaised = d.isRaised || requests.CPU > ownRequests.CPU || requests.Memory > ownRequests.Memory
	if need.HasJustRunOut && need.RanOutAt >= most.Memory {
		const atMax = "Container %s ran out of memory at %s, and right-size.max allows no more. Set its size yourself."
		d.sizeNotes = append(d.sizeNotes, fmt.Sprintf(atMax, c.Name, usage.Bytes(need.RanOutAt)))
	}

	changes := change(&c.Resources.Requests, "request", ownRequests, requests)
	changes = append(changes, change(&c.Resources.Limits, "limit", ownLimits, limits)...)
	if len(changes) == 0 {
		return
	}
	if limits != ownLimits { // a request that is not written would follow the new limit
		c.Resources.Requests = merged(c.Resources.Requests, usage.Size{Memory: requests.Memory}.List())
	}

	var reasons []string
	if need.Runs > 0 {
		reasons = append(reasons, fmt.Sprintf("from its last %d runs", need.Runs))
	}
	if need.RanOutAt > 0 && (limits != ownLimits || need.Runs == 0) {
		reasons = append(reasons, "since it ran out of memory at "+usage.Bytes(need.RanOutAt))
	}
	d.isResized = true
	d.sizeNotes = append(d.sizeNotes, fmt.Sprintf("Resized %s %s: %s. rightSize: false in the kubernetes plugin turns this off.",
		c.Name, strings.Join(reasons, " and "), strings.Join(changes, ", ")))
}

// request is what is needed, within the limit. The config's most holds back a rise, and cuts no step that asks for more.
func request(needed, own, most, limit float64) float64 {
	if needed == 0 {
		return own
	}
	return min(needed, max(most, own), cmp.Or(limit, needed))
}

// change writes into a list what differs between two sizes, and describes that.
func change(list *corev1.ResourceList, what string, from, to usage.Size) (changes []string) {
	old, current := from.List(), to.List()
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		was, wasSet := old[name]
		now := current[name]
		if now.Equal(was) {
			continue
		}
		*list = merged(*list, corev1.ResourceList{name: now})
		if wasSet {
			changes = append(changes, fmt.Sprintf("%s %s %s to %s", name, what, &was, &now))
		} else {
			changes = append(changes, fmt.Sprintf("%s %s set to %s", name, what, &now))
		}
	}
	return changes
}
