package render

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

// TokenKey is the key of the agent token in its Secret.
const TokenKey = "BUILDKITE_AGENT_TOKEN"

const ticketVolume = "slipway-ticket"

// ExpectsJobTokens is [Input.JobToken] as far as a config can tell, for those that do not ask Buildkite.
func ExpectsJobTokens(cfg *api.Config) bool {
	return cfg.EnableJobAcquisitionTokens && cfg.Source != "graphql"
}

// giveCredential lets the agent register. A token that a layer gave it stays.
func (d *draft) giveCredential() {
	agent := d.container(kubejob.AgentContainer)
	agent.Env = slices.DeleteFunc(agent.Env, isNamed(gate.TokenVar))
	switch {
	case slices.ContainsFunc(agent.Env, isNamed(TokenKey)):
	case d.JobToken:
		setEnv(agent, envVar(gate.TokenVar, "true"))
		d.annotations[kubejob.TokenAnnotation] = "true"
	default:
		secret := corev1.SecretKeySelector{Name: d.Config.AgentTokenSecret, Key: TokenKey}
		setEnv(agent, corev1.EnvVar{Name: TokenKey, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &secret}})
	}
}

// hideTokenVariables empties the tokens that envFrom would give a step's containers along with a Secret's other keys. The empty values
// go first, since $(NAME) in an earlier variable would expand to the token.
func (d *draft) hideTokenVariables() {
	for c := range d.all() {
		if len(c.EnvFrom) == 0 || c.Name == kubejob.AgentContainer || d.isAddedByConfig(c.Name) {
			continue
		}
		var hidden []corev1.EnvVar
		for _, source := range c.EnvFrom {
			if source.SecretRef == nil {
				continue
			}
			for _, key := range policy.ProtectedKeys(d.Config, source.SecretRef.Name) {
				if e := envVar(source.Prefix+key, ""); key != "*" && !slices.ContainsFunc(hidden, isNamed(e.Name)) {
					hidden = append(hidden, e)
				}
			}
		}
		c.Env = append(hidden, c.Env...)
	}
}

// isAddedByConfig reports whether a container is one that the operator's patches add, and that the step does not write about.
func (d *draft) isAddedByConfig(name string) bool {
	isAdded := func(c corev1.Container) bool { return c.Name == name && c.Image != "" }
	return !slices.Contains(d.workers(), name) && !slices.Contains(d.sidecarNames(), name) && d.containerField(name) == "kubernetes" &&
		slices.ContainsFunc(decodeConfigPatches(d.Config, name), func(spec corev1.PodSpec) bool {
			return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), isAdded)
		})
}

// ProtectPatchedTokens returns cfg, or a copy whose token-secrets also has each Secret's key from which a patch gives the agent its token.
func ProtectPatchedTokens(cfg *api.Config) *api.Config {
	for _, spec := range decodeConfigPatches(cfg, TokenKey) {
		for _, c := range spec.Containers {
			for _, e := range c.Env {
				if c.Name == kubejob.AgentContainer && e.Name == TokenKey && e.ValueFrom != nil && e.ValueFrom.SecretKeyRef != nil {
					cfg = new(*cfg)
					cfg.TokenSecrets = append(slices.Clip(cfg.TokenSecrets), e.ValueFrom.SecretKeyRef.Name+"/"+e.ValueFrom.SecretKeyRef.Key)
				}
			}
		}
	}
	return cfg
}

func (d *draft) awaitsToken() bool { return d.annotations[kubejob.TokenAnnotation] != "" }

// addLateChannel mounts a volume through which a running pod can receive its ticket, or the signal to open its gate. It is added after
// the mounts are checked, so that no other container can mount it. The kubelet refreshes a Secret only once a minute, but does so at
// once when the pod's annotation changes.
func (d *draft) addLateChannel(withSecret, gated bool) {
	var sources []corev1.VolumeProjection
	if withSecret {
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{Optional: new(true)}})
	}
	if gated {
		files := []corev1.DownwardAPIVolumeFile{annotationFile(gate.OpenFile, kubejob.TicketAnnotation)}
		sources = append(sources, corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: files}})
	}
	if len(sources) > 0 {
		d.share(&corev1.Volume{Name: ticketVolume, Projected: &corev1.ProjectedVolumeSource{Sources: sources}},
			corev1.VolumeMount{MountPath: gatePath + gate.TicketSuffix, ReadOnly: true}, kubejob.AgentContainer)
	}
}

// nameTicket points the ticket volume at the Job's own Secret, once the Job has its name.
func nameTicket(job *batchv1.Job) {
	for _, v := range job.Spec.Template.Spec.Volumes {
		if v.Name == ticketVolume && v.Projected.Sources[0].Secret != nil {
			v.Projected.Sources[0].Secret.Name = kubejob.TicketSecret(job.Name)
		}
	}
}
