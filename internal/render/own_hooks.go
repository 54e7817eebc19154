package render

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

const (
	ownHooksVolume = "slipway-hooks"
	tempVolume     = "slipway-tmp"
	// ownHooksPath is not in the agent's own container, where no step may put a hook.
	ownHooksPath = "/slipway-hooks"
)

// addHook gives workers a hook of the agent, as a file that is projected from an annotation. Scripts for one hook run in turn.
func (d *draft) addHook(name, script string, workers ...string) {
	annotation := kubejob.Prefix + name + "-hook"
	isNew := d.annotations[annotation] == ""
	d.annotations[annotation] += script
	if d.volume(ownHooksVolume) == nil {
		source := corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{DefaultMode: new(int32(0o755))}}
		d.addVolume(corev1.Volume{Name: ownHooksVolume, VolumeSource: source})

		const hooksVar = "BUILDKITE_ADDITIONAL_HOOKS_PATHS"
		agent := d.container(kubejob.AgentContainer)
		setEnv(agent, envVar(hooksVar, strings.TrimSuffix(ownHooksPath+","+envValue(agent, hooksVar), ",")))
	}
	if files := d.volume(ownHooksVolume).DownwardAPI; isNew {
		files.Items = append(files.Items, annotationFile(name, annotation))
	}
	for c := range d.named(workers...) {
		if slices.ContainsFunc(c.VolumeMounts, isMountedAt(ownHooksPath)) {
			continue
		}
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: ownHooksVolume, MountPath: ownHooksPath, ReadOnly: true})
		// The agent writes a temporary file to run a hook.
		if hasReadOnlyRoot(c) && !slices.ContainsFunc(c.VolumeMounts, isMountedAt("/tmp")) {
			d.share(emptyDir(tempVolume), corev1.VolumeMount{MountPath: "/tmp"}, c.Name)
		}
	}
}

// commonShell is the command containers' shell, if they agree on one.
func (d *draft) commonShell() gate.Shell {
	first := d.shell(d.container(d.commandNames()[0]))
	for c := range d.commandContainers() {
		if !slices.Equal(d.shell(c), first) {
			return gate.Shell{"/bin/sh"}
		}
	}
	return first
}

func hasReadOnlyRoot(c *corev1.Container) bool {
	return c.SecurityContext != nil && ptr.Deref(c.SecurityContext.ReadOnlyRootFilesystem, false)
}
