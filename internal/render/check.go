package render

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// mostReported is as many problems as anyone will read. Each costs a search of the plugin.
const mostReported = 20

// check finds faults in the finished pod that Kubernetes would report late or
// in words that name no field of the user's.
func (d *draft) check() error {
	problems := d.clashes
	d.checkImages(&problems)
	d.checkMounts(&problems)
	d.checkQuantities(&problems)
	d.checkConflicts(&problems)
	d.checkRequired(&problems)
	if mirrors := d.plugin.Checkout.GitMirrors.Volume; mirrors != nil && mirrors.Name == "" && !d.skipsCheckout() {
		problems.Addf("kubernetes.checkout.gitMirrors.volume.name", "the volume needs a name")
	}
	d.checkCache(&problems)
	reserved := []string{ticketVolume}
	if d.hasCache() {
		reserved = append(reserved, cacheVolumes...)
	}
	if d.hold > 0 {
		reserved = append(reserved, holdVolume, ownHooksVolume, tempVolume)
	}
	for _, name := range reserved {
		if d.volume(name) != nil {
			problems.Addf("kubernetes", "the volume name %s belongs to Slipway; choose another", name)
		}
	}
	if len(d.pod.EphemeralContainers) > 0 {
		problems.Addf("kubernetes", "a Job's pod cannot have ephemeralContainers; make them sidecars")
	}
	checkMetadata(&problems, "kubernetes.metadata", d.plugin.Metadata)
	return problems[:min(len(problems), mostReported)].Err()
}

func (d *draft) checkNames() error {
	var problems decode.Problems
	seen := map[string]bool{}
	for c := range d.all() {
		switch faults := validation.IsDNS1123Label(c.Name); {
		case len(faults) > 0:
			problems.Addf(
				d.containerField(c.Name),
				"%.80q cannot be a container's name; use at most 63 lower-case letters, digits and hyphens",
				c.Name,
			)
		case seen[c.Name] && slices.Contains(ownContainers, c.Name):
			problems.Addf(
				d.containerField(c.Name),
				"the container name %q belongs to Slipway; choose another, or change that container with podSpecPatch",
				c.Name,
			)
		case seen[c.Name]:
			problems.Addf(d.containerField(c.Name), "two containers are named %q; rename one", c.Name)
		}
		seen[c.Name] = true
	}
	return problems.Err()
}

func (d *draft) checkMounts(problems *decode.Problems) {
	reported := map[string]bool{}
	for c := range d.all() {
		for _, m := range c.VolumeMounts {
			if !reported[m.Name] && len(reported) < mostReported && d.volume(m.Name) == nil {
				problems.Addf(
					d.mountField(m.Name),
					"container %s mounts the volume %.80q, which the pod does not have; define it under volumes in podSpec or a patch",
					c.Name,
					m.Name,
				)
				reported[m.Name] = true
			}
		}
	}
}

func (d *draft) checkRequired(problems *decode.Problems) {
	for c := range d.all() {
		if slices.ContainsFunc(c.Env, isNamed("")) {
			problems.Addf(d.containerField(c.Name), "container %s has an env entry with no name", c.Name)
		}
		if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == "" }) {
			problems.Addf(d.containerField(c.Name), "container %s has a mount with no mountPath", c.Name)
		}
	}
}

// noteUnawaitedSidecars tells a step that expects a readinessProbe to hold its command back.
func (d *draft) noteUnawaitedSidecars() {
	stepsOwn := d.sidecarNames()
	for _, c := range d.written() {
		stepsOwn = append(stepsOwn, c.Name)
	}
	for _, c := range d.pod.InitContainers {
		if !slices.Contains(stepsOwn, c.Name) || c.RestartPolicy == nil || c.ReadinessProbe == nil || c.StartupProbe != nil {
			continue
		}
		field := d.containerField(c.Name)
		if i := slices.Index(d.sidecarNames(), c.Name); i >= 0 {
			field = fmt.Sprintf("kubernetes.sidecars[%d].readinessProbe", i)
		}
		d.cautions.Addf(field, "the command does not wait for sidecar %s to be ready; make its readinessProbe a startupProbe", c.Name)
	}
}
