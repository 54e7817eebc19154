package render

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// TaggedImage is an image without a digest that the step chose, or for which it states imagePullPolicy: Always.
// It may be pushed again while a warm pod is idle.
type TaggedImage struct {
	Image string
	// Container is empty for an image volume, whose digest no pod status reports.
	Container string
	// StatesAlways is false if the pull policy is Always only by default, or by the config.
	StatesAlways bool
}

func (d *draft) listTaggedImages() (images []TaggedImage) {
	declared := d.listStepContainers()
	for c := range d.all() {
		statesAlways := c.ImagePullPolicy == corev1.PullAlways && slices.ContainsFunc(declared, func(own corev1.Container) bool {
			return own.ImagePullPolicy == corev1.PullAlways && own.Name == c.Name
		})
		if statesAlways || d.hasStepsImage(c.Name) {
			images = append(images, TaggedImage{Image: c.Image, Container: c.Name, StatesAlways: statesAlways})
		}
	}
	for _, own := range slices.Concat(d.stepsSpec.Volumes, d.decodedPatch().Volumes) {
		if v := d.volume(own.Name); own.Image != nil && v != nil && v.Image != nil {
			images = append(images, TaggedImage{Image: v.Image.Reference, StatesAlways: own.Image.PullPolicy == corev1.PullAlways})
		}
	}
	return slices.DeleteFunc(images, func(image TaggedImage) bool { return strings.Contains(image.Image, "@") })
}

// listStepContainers returns the containers as the step wrote them, with the names that they have in the pod.
func (d *draft) listStepContainers() []corev1.Container {
	sidecars, patch := slices.Clone(d.plugin.Sidecars), d.decodedPatch()
	for i, name := range d.sidecarNames() {
		sidecars[i].Name = name
	}
	return slices.Concat(d.stepsSpec.InitContainers, d.stepsSpec.Containers, sidecars, patch.InitContainers, patch.Containers)
}

func (d *draft) hasStepsImage(container string) bool {
	origin := d.images[container]
	return origin.image == strings.TrimSpace(d.Job.Env["BUILDKITE_IMAGE"]) || strings.HasPrefix(origin.field, "kubernetes")
}
