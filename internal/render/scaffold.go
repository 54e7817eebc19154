package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// nameCommands makes each container of the starting spec a command container.
func (d *draft) nameCommands() {
	for i := range d.pod.Containers {
		c := &d.pod.Containers[i]
		c.Name = cmp.Or(c.Name, fmt.Sprintf("container-%d", i))
		if len(c.Command) == 0 {
			c.Args = nil // they were meant for an entrypoint, which never runs
		}
		d.commands = append(d.commands, command{container: c.Name})
	}
}

// scaffold adds the containers and volumes that patches can then refer to.
func (d *draft) scaffold(layer) error {
	if len(d.pod.Containers) == 0 {
		d.pod.Containers = []corev1.Container{{Name: "container-0"}}
		d.commands = []command{{container: "container-0", generated: true}}
	}
	if err := d.applyCommandDefaults(); err != nil {
		return err
	}
	if first := &d.pod.Containers[0]; d.commands[0].generated {
		first.Image = cmp.Or(first.Image, d.Config.Image)
	}
	d.addVolume(d.workspaceVolume())
	for c := range d.commandContainers() {
		c.WorkingDir = cmp.Or(c.WorkingDir, workspacePath)
		d.equip(c, d.plugin.GitEnvFrom, d.Config.DefaultCommandParams.ContainerParams, d.plugin.CommandParams.ContainerParams)
	}
	d.addCopyAgent()
	d.addSidecars()
	d.addAgent()
	d.addCheckout()
	d.mountAgentVolumes()

	// Layers share what they took from the input, so stop sharing before any is changed.
	d.pod = *d.pod.DeepCopy()
	return d.checkNames()
}

// commandDefaults returns the operator's defaults for a command container, or nil.
func (d *draft) commandDefaults() (defaults *corev1.Container) {
	_ = json.Unmarshal(d.Config.DefaultCommandContainer, &defaults) // there may be none, and its shape was checked when it was read
	return defaults
}

// applyCommandDefaults patches the defaults with each container, so that the step wins.
func (d *draft) applyCommandDefaults() error {
	defaults := d.commandDefaults()
	if defaults == nil {
		return nil
	}
	for i := range d.pod.Containers {
		c := &d.pod.Containers[i]
		envFrom := slices.Concat(defaults.EnvFrom, c.EnvFrom)
		own, err := json.Marshal(c)
		if err == nil {
			*c, err = strategicMerge(defaults, own)
		}
		if err != nil {
			return problem("kubernetes.podSpec", "container %.80s cannot take default-command-container: %v", c.Name, err)
		}
		c.EnvFrom = envFrom
	}
	return nil
}

// equip gives a container the workspace, and the env sources and mounts of its kind.
func (d *draft) equip(c *corev1.Container, gitEnv []corev1.EnvFromSource, params ...api.ContainerParams) {
	c.VolumeMounts = append(c.VolumeMounts, d.workspaceMount())
	c.VolumeMounts = append(c.VolumeMounts, d.plugin.ExtraVolumeMounts...)
	for _, p := range params {
		c.EnvFrom = append(c.EnvFrom, p.EnvFrom...)
		c.VolumeMounts = append(c.VolumeMounts, p.ExtraVolumeMounts...)
	}
	c.EnvFrom = append(c.EnvFrom, gitEnv...)
}

func (d *draft) addCopyAgent() {
	d.pod.InitContainers = slices.Insert(d.pod.InitContainers, 0, corev1.Container{
		Name:         kubejob.CopyAgentContainer,
		Image:        d.Config.Image,
		VolumeMounts: []corev1.VolumeMount{d.workspaceMount()},
	})
}

// sidecarNames are those of the plugin's sidecars, in order.
func (d *draft) sidecarNames() (names []string) {
	for i, sidecar := range d.plugin.Sidecars {
		names = append(names, cmp.Or(sidecar.Name, fmt.Sprintf("sidecar-%d", i)))
	}
	return names
}

func (d *draft) addSidecars() {
	names := d.sidecarNames()
	for i, sidecar := range d.plugin.Sidecars {
		c := sidecar.DeepCopy()
		c.Name = names[i]
		c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		d.equip(c, d.plugin.GitEnvFrom, d.Config.DefaultSidecarParams, d.plugin.SidecarParams)
		d.pod.InitContainers = append(d.pod.InitContainers, *c)
		d.annotations[fmt.Sprintf("buildkite.com/sidecar-%d", i)] = c.Name
		d.images[c.Name] = imageOrigin{image: c.Image, field: fmt.Sprintf("kubernetes.sidecars[%d].image", i)}
	}
}

func (d *draft) addAgent() {
	c := corev1.Container{Name: kubejob.AgentContainer, Image: d.Config.Image, Args: []string{"start"}, WorkingDir: workspacePath}
	d.equip(&c, nil)
	d.pod.Containers = append(d.pod.Containers, c)
}

// addVolume adds a volume, unless the pod has it. The starting spec may bring its
// own workspace, but any other volume in place of ours would be a silent mistake.
func (d *draft) addVolume(volume corev1.Volume) {
	other := d.volume(volume.Name)
	if other == nil {
		d.pod.Volumes = append(d.pod.Volumes, volume)
		return
	}
	if volume.Name != d.workspaceVolume().Name && !equality.Semantic.DeepEqual(*other, volume) {
		d.clashes.Addf(
			"volumes",
			"two different volumes are named %.80q, and the controller's config or Slipway defines one; rename one",
			volume.Name,
		)
	}
}

// share adds a volume, if there is one, and mounts it in those of the named containers that exist.
func (d *draft) share(volume *corev1.Volume, mount corev1.VolumeMount, containers ...string) {
	if volume == nil {
		return
	}
	d.addVolume(*volume)
	mount.Name = volume.Name
	for _, name := range containers {
		if c := d.container(name); c != nil {
			c.VolumeMounts = append(c.VolumeMounts, mount)
		}
	}
}
