package policy

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// AgentPrivilege is what the agent's container has that a step must not get, worded to follow
// "the agent". It is empty for an agent that has only its own job's token.
type AgentPrivilege string

// The privileges for which the agent is guarded by default.
const (
	HasClusterToken    AgentPrivilege = "has the cluster's token"
	VerifiesSignatures AgentPrivilege = "verifies signatures"
	ReachesNode        AgentPrivilege = "can reach the node"
)

// ProtectsAgent reports whether some steps are kept out of the agent's container. The agent
// must then read nothing from the workspace, which every container can write.
func ProtectsAgent(cfg *api.Config, privilege AgentPrivilege) bool {
	return Enforced(cfg) && (IsSet(cfg) || baseRule(cfg).guardsAgent(privilege))
}

// GuardsAgent reports whether this job's step is among those, or in warn mode would be.
func GuardsAgent(cfg *api.Config, job *api.Job, privilege AgentPrivilege) bool {
	return slices.ContainsFunc(rulesFor(cfg, job), func(r rule) bool { return r.guardsAgent(privilege) })
}

func (r rule) guardsAgent(privilege AgentPrivilege) bool {
	if r.AgentChanges != nil {
		return !*r.AgentChanges
	}
	// A step that may be privileged can read whatever the agent has from the node.
	return r.isBase && privilege != "" && r.PodSecurity != privileged
}

// judgeAgent finds the ways into the agent's container.
func (r rule) judgeAgent(s Step) (breaches []Breach) {
	if !r.guardsAgent(s.AgentPrivilege) {
		return nil
	}
	reason := "under a policy,"
	if s.AgentPrivilege != "" {
		reason = fmt.Sprintf("the agent %s, so", s.AgentPrivilege)
	}
	add := func(b Breach, format string, args ...any) {
		b.Message = reason + " " + fmt.Sprintf(format, args...)
		if r.isBase {
			b.Remedy = &Remedy{AgentChanges: true}
		}
		breaches = append(breaches, b)
	}

	plain := s.Plain().Pod
	for _, name := range []string{kubejob.CopyAgentContainer, kubejob.AgentContainer} {
		if c := containerOf(s.Pod, name); containerOf(plain, name) != nil && (c == nil || !s.unchanged(c)) {
			add(Breach{Container: name}, "a step can change only the resources of container %s, and none of the volumes that it mounts", name)
		}
	}
	for _, c := range containersOf(s.Pod) {
		for _, volume := range s.agentVolumesWrittenBy(c) {
			add(Breach{Container: c.Name, Value: volume}, "a step cannot write to volume %s, which the agent reads; add readOnly: true", volume)
		}
	}
	if isSet(s.Pod.ShareProcessNamespace) && !isSet(plain.ShareProcessNamespace) {
		add(Breach{Value: "shareProcessNamespace"}, "a step cannot set shareProcessNamespace, which shows it the agent's processes")
	}
	for _, pods := range s.all() {
		if pods.Spec.HostPID && !plain.HostPID {
			breach := Breach{Field: pods.Field, Value: "hostPID"}
			add(breach, "hostPID must be as the cluster's config has it, since it shows a step the agent's processes")
		}
	}
	return breaches
}

// agentVolumesWrittenBy leaves out the workspace, and the mounts that the operator gave the container.
func (s Step) agentVolumesWrittenBy(c *corev1.Container) (volumes []string) {
	agent := cmp.Or(containerOf(s.Plain().Pod, kubejob.AgentContainer), &corev1.Container{})
	counterparts, workspace := s.counterparts(c), s.workspace()
	for _, m := range c.VolumeMounts {
		if m.ReadOnly || m.Name == workspace || !mounts(agent, m.Name) {
			continue
		}
		isSameMount := func(other corev1.VolumeMount) bool { return equality.Semantic.DeepEqual(m, other) }
		hasSameMount := func(counterpart *corev1.Container) bool {
			return slices.ContainsFunc(counterpart.VolumeMounts, isSameMount)
		}
		if !slices.ContainsFunc(counterparts, hasSameMount) {
			volumes = append(volumes, m.Name)
		}
	}
	return volumes
}

func mounts(c *corev1.Container, volume string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
}
