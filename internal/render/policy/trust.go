package policy

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func containersOf(pod *corev1.PodSpec) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func containerOf(pod *corev1.PodSpec, name string) *corev1.Container {
	all := containersOf(pod)
	if i := slices.IndexFunc(all, func(c *corev1.Container) bool { return c.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func volumeOf(pod *corev1.PodSpec, name string) *corev1.Volume {
	if i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name }); i >= 0 {
		return &pod.Volumes[i]
	}
	return nil
}

// untrusted lists those of the step's uses that matter to the caller, and that no use of the operator's covers.
// The plain pod is rendered only if there is one to ask about.
func (s Step) untrusted(matters func(use) bool, isCovered func(u, operators use) bool) (found []use) {
	isIrrelevant := func(u use) bool { return !matters(u) }
	keep := func(uses []use, trusted func() []use) {
		uses = slices.DeleteFunc(uses, isIrrelevant)
		if len(uses) > 0 {
			operators := trusted()
			found = append(found, slices.DeleteFunc(uses, func(u use) bool {
				return s.isOwn(u) || slices.ContainsFunc(operators, func(other use) bool { return isCovered(u, other) })
			})...)
		}
	}
	// The step's own volume is judged once. The operator's is judged in each container that mounts it.
	var operatorsVolumes []corev1.Volume
	for _, v := range s.Pod.Volumes {
		uses := volumeUses(&v, false)
		if slices.ContainsFunc(uses, matters) && s.hasOperators(v.Name) {
			operatorsVolumes = append(operatorsVolumes, v)
		} else {
			keep(uses, func() []use { return nil })
		}
	}
	for _, c := range containersOf(s.Pod) {
		keep(containerUses(c, operatorsVolumes), func() []use { return s.trustedIn(c) })
	}
	keep(podUses(s.Pod), func() []use { return podUses(s.Plain().Pod) })
	for _, other := range s.Others {
		keep(other.uses(), func() []use { return append(podUses(s.Plain().Pod), podUses(&corev1.PodSpec{})...) })
	}
	for _, claim := range s.Claims {
		sources := listClaimSources(claim.Spec)
		for i := range sources {
			sources[i].field = claim.Field
		}
		keep(sources, func() []use { return nil })
	}
	return found
}

func (u use) within(operators use) bool {
	isPart := operators.key == u.key || ((u.subject == secrets || u.subject.isStorage()) && operators.key == "")
	return u.subject == operators.subject && u.value == operators.value && isPart && (operators.writable || !u.writable)
}

var ownKinds = map[subject]string{secrets: "Secret/", configMaps: "ConfigMap/", claims: "PersistentVolumeClaim/"}

func (s Step) isOwn(u use) bool {
	kind := ownKinds[u.subject]
	return kind != "" && slices.Contains(s.OwnObjects, kind+u.value)
}

func (p Pods) uses() []use {
	uses := podUses(p.Spec)
	for _, c := range containersOf(p.Spec) {
		uses = append(uses, containerUses(c, nil)...)
	}
	for i := range p.Spec.Volumes {
		uses = append(uses, volumeUses(&p.Spec.Volumes[i], false)...)
	}
	for i := range uses {
		uses[i].field = p.Field
	}
	return uses
}

func (s Step) trustedIn(c *corev1.Container) (trusted []use) {
	for _, counterpart := range s.counterparts(c) {
		trusted = append(trusted, containerUses(counterpart, s.Plain().Pod.Volumes)...)
	}
	// Any container may have the workspace, as far as the agent has it.
	if agent, workspace := containerOf(s.Plain().Pod, kubejob.AgentContainer), s.workspace(); agent != nil && workspace != "" {
		isElsewhere := func(u use) bool { return u.volume != workspace }
		trusted = append(trusted, slices.DeleteFunc(containerUses(agent, s.Plain().Pod.Volumes), isElsewhere)...)
	}
	return trusted
}

func (s Step) hasOperators(volume string) bool {
	return equality.Semantic.DeepEqual(volumeOf(s.Pod, volume), volumeOf(s.Plain().Pod, volume))
}

// counterparts are the containers of the plain pod whose privileges one of the step's may have.
// What the operator gives a step's containers is meant for the step's code. What it gives a
// container of its own is not, so that one is trusted only as long as it is unchanged.
func (s Step) counterparts(c *corev1.Container) (found []*corev1.Container) {
	plain := s.Plain()
	var names []string
	switch {
	case c.Name == kubejob.CheckoutContainer || c.Name == kubejob.AgentContainer || c.Name == kubejob.CopyAgentContainer:
		names = []string{c.Name}
	case s.isOperators(c.Name):
		if s.unchanged(c) {
			names = []string{c.Name}
		}
	case slices.Contains(s.Commands, c.Name):
		names = append(slices.Clone(plain.Commands), c.Name) // a patch can be for a name that steps use
	case c.RestartPolicy != nil:
		names = append(slices.Clone(plain.Sidecars), c.Name)
	default:
		names = []string{c.Name}
	}
	for _, name := range names {
		if counterpart := containerOf(plain.Pod, name); counterpart != nil {
			found = append(found, counterpart)
		}
	}
	return found
}

// isOperators reports whether a container is one that the operator added, and not the checkout, a command or a step's sidecar.
func (s Step) isOperators(name string) bool {
	plain := s.Plain()
	c := containerOf(plain.Pod, name)
	notTheSteps := name != kubejob.CheckoutContainer && !slices.Contains(plain.Commands, name) && !slices.Contains(plain.Sidecars, name)
	return c != nil && c.Image != "" && notTheSteps
}

// unchanged holds for a container that is as the operator has it, but for its requests and limits.
func (s Step) unchanged(c *corev1.Container) bool {
	theirs := containerOf(s.Plain().Pod, c.Name)
	if theirs == nil || slices.Contains(s.Commands, c.Name) {
		return false
	}
	resized := *theirs
	resized.Resources.Requests, resized.Resources.Limits = c.Resources.Requests, c.Resources.Limits
	// A step may give the workspace a size or a disk of its own, but not contents.
	isReplaced := func(m corev1.VolumeMount) bool {
		v := volumeOf(s.Pod, m.Name)
		return !s.hasOperators(m.Name) && (m.Name != s.workspace() || v == nil || (v.EmptyDir == nil && v.Ephemeral == nil))
	}
	return equality.Semantic.DeepEqual(c, &resized) && !slices.ContainsFunc(c.VolumeMounts, isReplaced)
}

// workspace is the name of that volume.
func (s Step) workspace() string {
	for _, m := range cmp.Or(containerOf(s.Plain().Pod, kubejob.AgentContainer), &corev1.Container{}).VolumeMounts {
		if m.MountPath == kubejob.WorkspacePath {
			return m.Name
		}
	}
	return ""
}
