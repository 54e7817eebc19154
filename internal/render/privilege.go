package render

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

// findAgentPrivilege returns what the agent has that a step must not get. It reads the config and not the pod, since the answer
// decides where the scaffold mounts the hooks.
func (d *draft) findAgentPrivilege() policy.AgentPrivilege {
	agents, volumes := d.patchesOfAgent()
	reachesNode := func(c corev1.Container) bool { return policy.CanReachNode(&c, volumes) }
	switch {
	case !d.JobToken || slices.ContainsFunc(agents, d.isGivenToken):
		return policy.HasClusterToken
	case d.hasConfiguredKeys() || d.Config.AgentConfig.VerificationFailureBehavior == "block" || slices.ContainsFunc(agents, isGivenKeys):
		return policy.VerifiesSignatures
	case slices.ContainsFunc(agents, reachesNode):
		return policy.ReachesNode
	}
	return ""
}

// patchesOfAgent returns what the operator's patches say of agent and copy-agent, and those patches' volumes.
func (d *draft) patchesOfAgent() (agents []corev1.Container, volumes []corev1.Volume) {
	patches := []json.RawMessage{d.Config.ResourceClasses[d.className()].PodSpecPatch, d.Config.PodSpecPatch}
	if !slices.ContainsFunc(patches, func(patch json.RawMessage) bool { return bytes.Contains(patch, []byte(`agent"`)) }) {
		return nil, nil // most name neither, and are not worth decoding for each job
	}
	for _, patch := range patches {
		var spec corev1.PodSpec
		_ = json.Unmarshal(patch, &spec) // there may be none, and its shape was checked when it was read
		volumes = append(volumes, spec.Volumes...)
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			if c.Name == kubejob.AgentContainer || c.Name == kubejob.CopyAgentContainer {
				agents = append(agents, c)
			}
		}
	}
	return agents, volumes
}

func (d *draft) isGivenToken(agent corev1.Container) bool {
	holdsToken := func(from corev1.EnvFromSource) bool {
		ref := from.SecretRef
		return ref != nil && len(policy.ProtectedKeys(d.Config, ref.Name)) > 0
	}
	return slices.ContainsFunc(agent.Env, isNamed(TokenKey)) || slices.ContainsFunc(agent.EnvFrom, holdsToken)
}

// keySources are the agent's variables that can give it keys to verify with.
var keySources = []string{
	"BUILDKITE_AGENT_VERIFICATION_JWKS_FILE",
	"BUILDKITE_AGENT_SIGNING_AWS_KMS_KEY",
	"BUILDKITE_AGENT_SIGNING_GCP_KMS_KEY",
	"BUILDKITE_AGENT_CONFIG",
}

// isGivenKeys reports whether the agent may have verification keys. It counts envFrom and a config file, whose contents cannot be seen
// here.
func isGivenKeys(agent corev1.Container) bool {
	isKeyVar := func(e corev1.EnvVar) bool { return slices.Contains(keySources, e.Name) }
	isKeyFlag := func(word string) bool {
		return strings.Contains(word, "-verification-jwks-file") || strings.Contains(word, "-kms-key") || strings.Contains(word, "--config")
	}
	isConfigFile := func(m corev1.VolumeMount) bool {
		return slices.Contains([]string{"buildkite", "buildkite-agent", ".buildkite-agent", "buildkite-agent.cfg"}, path.Base(m.MountPath))
	}
	return len(agent.EnvFrom) > 0 ||
		slices.ContainsFunc(agent.Env, isKeyVar) ||
		slices.ContainsFunc(slices.Concat(agent.Command, agent.Args), isKeyFlag) ||
		slices.ContainsFunc(agent.VolumeMounts, isConfigFile)
}

// mayVerify is false only for an agent that surely has no keys. An image of one's own can bring them.
func (d *draft) mayVerify() bool {
	agent := d.container(kubejob.AgentContainer)
	return d.hasConfiguredKeys() || isGivenKeys(*agent) || !isStockAgent(agent.Image)
}

func (d *draft) hasConfiguredKeys() bool {
	return d.verificationKeys() != "" || d.Config.AgentConfig.SigningAWSKMSKey != "" || d.Config.AgentConfig.SigningGCPKMSKey != ""
}

func isStockAgent(image string) bool { return strings.Contains(image, "buildkite/agent") }

// decodeConfigPatches decodes those of pod-spec-patch and the classes' patches that contain text.
func decodeConfigPatches(cfg *api.Config, text string) (specs []corev1.PodSpec) {
	patches := []json.RawMessage{cfg.PodSpecPatch}
	for _, class := range cfg.ResourceClasses {
		patches = append(patches, class.PodSpecPatch)
	}
	for _, patch := range patches {
		if bytes.Contains(patch, []byte(text)) {
			var spec corev1.PodSpec
			_ = json.Unmarshal(patch, &spec) // its shape was checked when it was read
			specs = append(specs, spec)
		}
	}
	return specs
}

// mountedByConfig names the volumes that any part of the config mounts.
func mountedByConfig(cfg *api.Config) sets.Set[string] {
	mounts := slices.Concat(
		cfg.DefaultCheckoutParams.ExtraVolumeMounts, cfg.DefaultCommandParams.ExtraVolumeMounts, cfg.DefaultSidecarParams.ExtraVolumeMounts)
	for _, spec := range decodeConfigPatches(cfg, "volumeMounts") {
		for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
			mounts = append(mounts, c.VolumeMounts...)
		}
	}
	names := sets.New[string]()
	for _, m := range mounts {
		names.Insert(m.Name)
	}
	return names
}
