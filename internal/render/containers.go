package render

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// all yields every container in the order in which the kubelet starts them.
func (d *draft) all() iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{d.pod.InitContainers, d.pod.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// named yields those of the named containers that exist.
func (d *draft) named(names ...string) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, name := range names {
			if c := d.container(name); c != nil && !yield(c) {
				return
			}
		}
	}
}

func (d *draft) container(name string) *corev1.Container {
	for c := range d.all() {
		if c.Name == name {
			return c
		}
	}
	return nil
}

func (d *draft) volume(name string) *corev1.Volume {
	if i := slices.IndexFunc(d.pod.Volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		return &d.pod.Volumes[i]
	}
	return nil
}

func (d *draft) commandNames() []string {
	names := make([]string, len(d.commands))
	for i, c := range d.commands {
		names[i] = c.container
	}
	return names
}

func (d *draft) commandContainers() iter.Seq[*corev1.Container] {
	return d.named(d.commandNames()...)
}

// workers names the containers that connect to the agent. A name's index is its id.
func (d *draft) workers() []string {
	if d.container(kubejob.CheckoutContainer) == nil {
		return d.commandNames()
	}
	return append([]string{kubejob.CheckoutContainer}, d.commandNames()...)
}

// recordSidecars lists the pod's native sidecars on its Job, to distinguish them from those that a webhook injects.
func (d *draft) recordSidecars() {
	names := []string{}
	for _, c := range d.pod.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			names = append(names, c.Name)
		}
	}
	d.annotations[kubejob.DeclaredSidecarsAnnotation] = kubejob.Encode(names)
}

// ownContainers are the ones that Slipway adds and that run no command of the user's.
var ownContainers = []string{kubejob.CopyAgentContainer, kubejob.AgentContainer, kubejob.CheckoutContainer}

func hasName(name string) func(corev1.Container) bool {
	return func(c corev1.Container) bool { return c.Name == name }
}

// settleContainers checks which containers the patches left, and puts them back in order.
func (d *draft) settleContainers() error {
	isRegular := func(name string) bool { return slices.ContainsFunc(d.pod.Containers, hasName(name)) }
	d.commands = slices.DeleteFunc(d.commands, func(c command) bool { return !isRegular(c.container) })
	if len(d.commands) == 0 || !isRegular(kubejob.AgentContainer) {
		return problem(
			"kubernetes.podSpecPatch.containers",
			"the pod needs its agent container and a command container, and a patch removed them; patch containers by name instead",
		)
	}

	// A patch moves the containers that it names to the front.
	order := append(d.commandNames(), kubejob.AgentContainer, kubejob.CheckoutContainer)
	rank := func(c corev1.Container) int {
		if i := slices.Index(order, c.Name); i >= 0 {
			return i
		}
		return len(order)
	}
	slices.SortStableFunc(d.pod.Containers, func(a, b corev1.Container) int { return rank(a) - rank(b) })

	if i := slices.IndexFunc(d.pod.InitContainers, hasName(kubejob.CopyAgentContainer)); i > 0 {
		copier := d.pod.InitContainers[i]
		d.pod.InitContainers = slices.Insert(slices.Delete(d.pod.InitContainers, i, i+1), 0, copier)
	}

	// A worker can connect to the agent only once.
	d.pod.RestartPolicy = corev1.RestartPolicyNever
	return d.checkNames()
}

// dropShadowedMounts keeps the first of several mounts on one path.
func dropShadowedMounts(c *corev1.Container) {
	seen := map[string]bool{}
	c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
		shadowed := seen[m.MountPath]
		seen[m.MountPath] = true
		return shadowed
	})
}
