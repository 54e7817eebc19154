package render

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

// withholdGitCredentials removes from a fork's config every Secret that it gives the checkout and that no grant allows. A step's plugins
// run in the checkout's container, so whatever that has, the step has. It changes the config and not the pod, so that a step which names
// such a Secret itself is still refused.
func (d *draft) withholdGitCredentials() error {
	if !match.Fork(d.Config, d.Job) {
		return nil
	}
	withheld := d.findGitCredentials()
	var names []string
	grant := map[string][]string{}
	for _, name := range withheld.secrets {
		names, grant["secrets"] = append(names, "Secret "+name), withheld.secrets
	}
	for _, name := range withheld.csiVolumes {
		names, grant["volume-types"] = append(names, "volume "+name), []string{"csi"}
	}
	if len(names) == 0 {
		return nil
	}
	subject := "the config's git credentials (" + strings.Join(names, ", ") + ")"
	advice := policy.ForkAdvice(d.Config, d.Job, policy.Remedy{ForForks: grant})
	switch {
	case !policy.Enforced(d.Config):
		d.cautions.Addf("checkout", "without policy.mode: warn, %s would be withheld from a fork's pull request. %s", subject, advice)
		return nil
	case withheld.isInAgentEnvFrom:
		return forbiddenError{problem("checkout", "%s are forbidden in a fork's pull request, and the config also gives them to the agent "+
			"by envFrom; the cluster's operator names the agent's keys one by one instead. %s", subject, advice)}
	}
	d.Config = withheld.removeFromConfig(d.Config, d.className())
	if !d.skipsCheckout() {
		d.cautions.Addf("checkout", "%s are withheld from a fork's pull request. %s", subject, advice)
	}
	return nil
}

// gitCredentials are the Secrets and inline CSI volumes of the checkout.
type gitCredentials struct {
	secrets, csiVolumes []string
	// volumes names each volume of the config that holds any of them.
	volumes sets.Set[string]
	// isInAgentEnvFrom is set if the agent takes one as its env, and so passes it to the job. That cannot be removed, since it may
	// also configure the verification of signatures.
	isInAgentEnvFrom bool
}

func (d *draft) findGitCredentials() gitCredentials {
	settings := &plugin.Kubernetes{Checkout: api.CheckoutParams{Skip: new(false), SameContainer: new(false)}}
	job := &api.Job{Queue: d.Job.Queue, Tags: d.Job.Tags} // which choose the resource class
	baseline := newDraft(Input{Config: d.Config, Job: job, JobToken: d.JobToken, Example: true}, settings)
	_ = baseline.layer() // an error is reported for the step's own pod
	checkout := baseline.checkout()
	if checkout == nil || baseline.container(kubejob.AgentContainer) == nil {
		return gitCredentials{}
	}
	// Hooks can enforce the operator's rules, and mirrors are storage.
	exempt := []*corev1.Volume{d.Config.AgentConfig.HooksVolume, d.Config.AgentConfig.PluginsVolume, baseline.mirrorsVolume()}
	for _, hook := range d.Config.AgentConfig.AdditionalHooks {
		exempt = append(exempt, hook.Volume)
	}
	volumes := slices.DeleteFunc(baseline.pod.Volumes, func(v corev1.Volume) bool {
		return slices.ContainsFunc(exempt, func(other *corev1.Volume) bool { return other != nil && other.Name == v.Name })
	})
	found := gitCredentials{volumes: sets.New[string]()}
	found.secrets = policy.WithheldSecrets(d.Config, d.Job, policy.ListSecrets(checkout, volumes))
	found.isInAgentEnvFrom = slices.ContainsFunc(baseline.container(kubejob.AgentContainer).EnvFrom, found.isInEnvFrom)
	for _, v := range volumes {
		isInCheckout := slices.ContainsFunc(checkout.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name })
		if v.CSI != nil && isInCheckout && v.Name != d.workspaceVolume().Name && policy.WithholdsCSI(d.Config, d.Job) {
			found.csiVolumes = append(found.csiVolumes, v.Name)
			found.volumes.Insert(v.Name)
		}
		if found.areIn(&corev1.Container{VolumeMounts: []corev1.VolumeMount{{Name: v.Name}}}, volumes) {
			found.volumes.Insert(v.Name)
		}
	}
	return found
}

func (g gitCredentials) areIn(c *corev1.Container, volumes []corev1.Volume) bool {
	return slices.ContainsFunc(policy.ListSecrets(c, volumes), func(name string) bool { return slices.Contains(g.secrets, name) })
}

func (g gitCredentials) isInEnv(e corev1.EnvVar) bool {
	return g.areIn(&corev1.Container{Env: []corev1.EnvVar{e}}, nil)
}

func (g gitCredentials) isInEnvFrom(source corev1.EnvFromSource) bool {
	return g.areIn(&corev1.Container{EnvFrom: []corev1.EnvFromSource{source}}, nil)
}

func (g gitCredentials) isInMount(m corev1.VolumeMount) bool { return g.volumes.Has(m.Name) }

// removeFromConfig returns a copy of cfg that gives the credentials to no container in which a step's code runs.
func (g gitCredentials) removeFromConfig(cfg *api.Config, className string) *api.Config {
	cfg = new(*cfg)
	if g.volumes.Has(credentialsSecretVolume) {
		cfg.DefaultCheckoutParams.GitCredentialsSecret = nil
	}
	for _, params := range []*api.ContainerParams{
		&cfg.DefaultCheckoutParams.ContainerParams, &cfg.DefaultCommandParams.ContainerParams, &cfg.DefaultSidecarParams,
	} {
		params.EnvFrom = slices.DeleteFunc(slices.Clone(params.EnvFrom), g.isInEnvFrom)
		params.ExtraVolumeMounts = slices.DeleteFunc(slices.Clone(params.ExtraVolumeMounts), g.isInMount)
	}
	cfg.DefaultCommandContainer = editJSONObject(cfg.DefaultCommandContainer, g.removeFromContainer)
	cfg.PodSpecPatch = editJSONObject(cfg.PodSpecPatch, g.removeFromPatch)
	if class, ok := cfg.ResourceClasses[className]; ok {
		class.PodSpecPatch = editJSONObject(class.PodSpecPatch, g.removeFromPatch)
		cfg.ResourceClasses = maps.Clone(cfg.ResourceClasses)
		cfg.ResourceClasses[className] = class
	}
	return cfg
}

// removeFromPatch skips the operator's own containers, which the policy keeps a step from changing, and the agent's own options.
func (g gitCredentials) removeFromPatch(patch map[string]any) {
	for _, list := range []string{"initContainers", "containers"} {
		entries, _ := patch[list].([]any)
		for _, entry := range entries {
			c, _ := entry.(map[string]any)
			name, _ := c["name"].(string)
			image, _ := c["image"].(string)
			switch {
			case name == kubejob.AgentContainer:
				deleteJSONItems(c, "env", func(e corev1.EnvVar) bool { return g.isInEnv(e) && !strings.HasPrefix(e.Name, "BUILDKITE_") })
				deleteJSONItems(c, "volumeMounts", g.isInMount)
			case image == "" || generatedName.MatchString(name) || name == kubejob.CopyAgentContainer:
				g.removeFromContainer(c)
			}
		}
	}
}

func (g gitCredentials) removeFromContainer(c map[string]any) {
	deleteJSONItems(c, "env", g.isInEnv)
	deleteJSONItems(c, "envFrom", g.isInEnvFrom)
	deleteJSONItems(c, "volumeMounts", g.isInMount)
}

// editJSONObject edits a patch as a tree, since a Go type would drop its directives.
func editJSONObject(data json.RawMessage, edit func(map[string]any)) json.RawMessage {
	var object map[string]any
	if kjson.Unmarshal(data, &object) != nil { // there is none
		return data
	}
	edit(object)
	data, _ = json.Marshal(object) // it was just decoded
	return data
}

func deleteJSONItems[T any](object map[string]any, key string, matches func(T) bool) {
	if items, ok := object[key].([]any); ok {
		object[key] = slices.DeleteFunc(items, func(item any) bool {
			var typed T
			data, _ := json.Marshal(item) // it was just decoded, and its shape was checked when it was read
			return json.Unmarshal(data, &typed) == nil && matches(typed)
		})
	}
}
