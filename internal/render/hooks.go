package render

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/policy"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// agentPathVars name the hooks, keys and options that the agent itself reads.
var agentPathVars = []string{
	"BUILDKITE_HOOKS_PATH", "BUILDKITE_ADDITIONAL_HOOKS_PATHS", "BUILDKITE_AGENT_VERIFICATION_JWKS_FILE", "BUILDKITE_AGENT_CONFIG",
}

// checkAgentPaths finds what a protected agent would read from the workspace, where a step can replace it.
func checkAgentPaths(problems *decode.Problems, cfg *api.Config) {
	for _, class := range Classes(cfg) {
		d, _, _ := shaped(plainInput(cfg, class, ExpectsJobTokens(cfg))) // a pod that needs more from its step has an agent all the same
		if d == nil || d.container(kubejob.AgentContainer) == nil || !policy.ProtectsAgent(cfg, d.agentPrivilege) {
			continue
		}
		switch exposed := d.exposedPath(); {
		case exposed == "":
			continue
		case policy.IsSet(cfg):
			problems.Addf("agent-config", "a step could replace %s, and get past the policy; move it out of %s", exposed, workspacePath)
		default:
			problems.Addf("agent-config", "the agent %s, and a step could replace %s; move it out of %s, or set policy.allow.agent-changes: true",
				d.agentPrivilege, exposed, workspacePath)
		}
		return
	}
}

func (d *draft) exposedPath() string {
	// Hooks that the config puts in the usual place would be passed over in silence.
	layers, _ := json.Marshal([]any{ // they were all decoded from JSON
		d.Config.PodSpecPatch, d.Config.ResourceClasses[d.className()].PodSpecPatch,
		d.Config.DefaultCommandContainer, d.Config.DefaultCommandParams, d.Config.DefaultCheckoutParams,
	})
	if d.Config.AgentConfig.HooksPath == "" && bytes.Contains(layers, []byte(workspaceHooksPath)) {
		return workspaceHooksPath
	}
	for _, name := range agentPathVars {
		for p := range strings.SplitSeq(envValue(d.container(kubejob.AgentContainer), name), ",") {
			if strings.HasPrefix(path.Clean(p)+"/", workspacePath+"/") {
				return p
			}
		}
	}
	return ""
}

// noteIgnoredHooks tells a step that mounts hooks in the usual place, where this agent does not look for them.
func (d *draft) noteIgnoredHooks() {
	if len(d.keys) == 0 || d.Config.AgentConfig.HooksPath != "" || d.hooksPath() == workspaceHooksPath {
		return
	}
	for c := range d.named(d.workers()...) {
		i := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == workspaceHooksPath })
		if i >= 0 {
			field := d.mountField(c.VolumeMounts[i].Name)
			d.notices.Addf(field, "hooks in %s do not run on this cluster; mount them at %s", workspaceHooksPath, d.hooksPath())
			return
		}
	}
}
