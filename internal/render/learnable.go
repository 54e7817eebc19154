package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/match"
)

// findLearningObstacle returns why no learned pod may have the shape, or "". Such a pod could affect other jobs while it is idle,
// or has an input that cannot be verified at the claim.
func (d *draft) findLearningObstacle(shape Shape, images []TaggedImage) string {
	switch {
	case match.TrustOf(d.Config, d.Job) == match.Untrusted:
		return "it is a fork's pull request"
	case d.hasCache() && len(d.plugin.Cache.Sidecars) > 0:
		return "a sidecar has a cache, which stopping an idle pod could corrupt"
	case len(d.pod.ResourceClaims) > 0:
		return "it has resourceClaims, which warm-budget does not count"
	}
	for name := range shape.Requests {
		if strings.Contains(string(name), "/") {
			return fmt.Sprintf("it requests %s, which warm-budget does not count", name)
		}
	}
	return cmp.Or(d.findUnverifiableImage(images), d.findUnverifiableVolume(), d.findHostPort(), d.findEarlyStepCode())
}

func (d *draft) findUnverifiableImage(images []TaggedImage) string {
	for _, image := range images {
		named, err := reference.ParseNormalizedNamed(image.Image)
		if err != nil || image.Container == "" {
			return fmt.Sprintf("the image volume %.200s has no digest", image.Image)
		}
		if _, isListed := d.Config.FindWarmRegistry(reference.Domain(named)); !isListed {
			return fmt.Sprintf("image %s has no digest, and its registry is not in warm-registries", image.Image)
		}
	}
	return ""
}

func (d *draft) findUnverifiableVolume() string {
	isCertificate := func(p corev1.VolumeProjection) bool { return p.ClusterTrustBundle != nil || p.PodCertificate != nil }
	for _, v := range d.pod.Volumes {
		switch {
		case isSharedStorage(&v):
			return fmt.Sprintf("volume %s outlives the pod", v.Name)
		case v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, isCertificate):
			return fmt.Sprintf("volume %s has a clusterTrustBundle or a podCertificate", v.Name)
		case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
			if claim := v.Ephemeral.VolumeClaimTemplate.Spec; claim.DataSource != nil || claim.DataSourceRef != nil || claim.VolumeName != "" {
				return fmt.Sprintf("volume %s starts with existing data", v.Name)
			}
		}
	}
	return ""
}

// findHostPort finds a container that could keep a port of the node from another job's pod.
func (d *draft) findHostPort() string {
	for c := range d.all() {
		hasHostPort := slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
		if hasHostPort || (d.pod.HostNetwork && (c.RestartPolicy != nil || len(c.Ports) > 0)) {
			return fmt.Sprintf("container %s has a hostPort or uses hostNetwork", c.Name)
		}
	}
	return ""
}

// findEarlyStepCode finds an init container or a postStart hook of the step's, which would run before the job exists.
func (d *draft) findEarlyStepCode() string {
	if d.layered == nil {
		return ""
	}
	for i, c := range slices.Concat(d.layered.InitContainers, d.layered.Containers) {
		isInit := i < len(d.layered.InitContainers) && c.RestartPolicy == nil
		hasHook := c.Lifecycle != nil && c.Lifecycle.PostStart != nil
		if d.isWrittenByStep(c.Name) && (isInit || hasHook) {
			return fmt.Sprintf("the step's container %s is an init container or has a postStart hook", c.Name)
		}
	}
	return ""
}

// isWrittenByStep reports whether the step declares or patches a container, or sets its image.
func (d *draft) isWrittenByStep(container string) bool {
	return slices.ContainsFunc(d.listStepContainers(), hasName(container)) || d.hasStepsImage(container)
}
