package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

// checkOwnRepositories takes the patterns that it suggests from the namespace's recent Jobs.
func (e *exam) checkOwnRepositories(ctx context.Context) []finding {
	if len(e.cfg.OwnRepositories) > 0 {
		return nil
	}
	var repositories []string
	if jobs, err := e.Client.BatchV1().Jobs(e.cfg.Namespace).List(ctx, metav1.ListOptions{Limit: 200}); err == nil { // else a placeholder
		for _, job := range jobs.Items {
			repositories = append(repositories, match.Repository(job.Annotations[kubejob.RepositoryAnnotation]))
		}
	}
	return note("If these are your organization's repositories, add this to the config: "+match.OwnRepositoriesLine(&e.cfg, repositories...),
		"it is not set, so every pull request counts as a fork's: it can name no Secret, service account or claim, and gets no git credentials")
}

// checkForks reports what a fork's pull request can still reach.
func (e *exam) checkForks(ctx context.Context) (findings []finding) {
	if !policy.Enforced(&e.cfg) {
		findings = note("Remove policy.mode once builds show no warnings.",
			"policy.mode is warn, so a fork can use any Secret, service account or claim of the namespace, its node and the metadata endpoint")
	} else if allow := e.cfg.Policy.Allow; allow.PodSecurity == "privileged" || len(allow.HostPaths) > 0 {
		findings = note("Move that setting to a grant without forks: true.", "policy.allow gives a fork %s", describeAllowed(api.Allowed{
			PodSecurity: allow.PodSecurity, HostPaths: allow.HostPaths,
		}))
	}
	for _, grant := range e.cfg.Policy.Grants {
		isForForks := slices.ContainsFunc(grant.To, func(p api.TrustedPattern) bool { return p.Forks })
		if allowed := describeAllowed(grant.Allow); isForForks && allowed != "" {
			findings = append(findings, note("Remove forks: true if that is not intended.", "grant %s gives a fork %s", grant.Name, allowed)...)
		}
	}

	reported := sets.New[string]()
	for _, class := range render.Classes(&e.cfg) {
		job, err := render.ForkJob(&e.cfg, class, render.ExpectsJobTokens(&e.cfg))
		if err != nil { // the class is not for forks, or renders only with what steps add
			continue
		}
		if access := listPodAccess(&job.Spec.Template.Spec).Difference(reported); len(access) > 0 {
			source := "the config"
			if class != "" {
				source = "resource class " + class
			}
			findings = append(findings, note("Move what forks must not have to a resource class with an only list.",
				"%s gives a fork's pod %s", source, strings.Join(sets.List(access), ", "))...)
			reported = reported.Union(access)
		}
		if class == "" {
			findings = append(findings, e.checkForkNetwork(ctx, job.Spec.Template.Labels)...)
		}
	}
	return findings
}

func describeAllowed(a api.Allowed) string {
	var parts []string
	for _, list := range []struct {
		key    string
		values []string
	}{
		{"secrets", a.Secrets}, {"service-accounts", a.ServiceAccounts}, {"claims", a.Claims},
		{"volume-types", a.VolumeTypes}, {"host-paths", a.HostPaths},
	} {
		if len(list.values) > 0 {
			parts = append(parts, fmt.Sprintf("%s [%s]", list.key, strings.Join(list.values, ", ")))
		}
	}
	if a.PodSecurity == "privileged" {
		parts = append(parts, "a privileged pod, and so its node")
	}
	if a.AgentChanges != nil && *a.AgentChanges {
		parts = append(parts, "the agent's container")
	}
	return strings.Join(parts, "; ")
}

// listPodAccess lists the credentials and storage that a step's code gets from the pod. That includes the agent's, since the agent
// passes its env on to the job, and a step may be allowed to patch it.
func listPodAccess(pod *corev1.PodSpec) sets.Set[string] {
	access := sets.New[string]()
	if account := kubejob.GetServiceAccount(pod); account != "default" {
		access.Insert("service account " + account)
	}
	if pod.HostNetwork {
		access.Insert("the node's network, to which no NetworkPolicy applies")
	}
	for _, c := range pod.Containers {
		if c.Name == kubejob.AgentContainer {
			c.SecurityContext = nil // with which the policy guards it
			c.Env = slices.DeleteFunc(slices.Clone(c.Env), func(e corev1.EnvVar) bool { return e.Name == render.TokenKey })
		} else if c.Name != kubejob.CheckoutContainer && c.Name != "container-0" {
			continue
		}
		for _, secret := range policy.ListSecrets(&c, pod.Volumes) {
			if !kubejob.IsJobsSecret(secret) {
				access.Insert("Secret " + secret)
			}
		}
		if policy.CanReachNode(&c, nil) {
			access.Insert("privileges in container " + c.Name)
		}
		for _, v := range pod.Volumes {
			switch {
			case !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name }):
			case v.PersistentVolumeClaim != nil:
				access.Insert("claim " + v.PersistentVolumeClaim.ClaimName)
			case v.HostPath != nil:
				access.Insert("host path " + v.HostPath.Path)
			case v.NFS != nil || v.CSI != nil:
				access.Insert("volume " + v.Name)
			}
		}
	}
	return access
}
