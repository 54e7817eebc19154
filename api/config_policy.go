package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Policy limits what steps add to their pods. Unset, it holds them to the Pod Security level baseline, and lets a fork's pull request
// name no Secret, service account or claim.
type Policy struct {
	Mode         string        `json:"mode" enum:"enforce,warn" doc:"With warn, a step that breaks a rule is told so, and runs. Unset, such a step is refused. So it is with enforce, which also sets a policy."`
	Allow        Allowed       `json:"allow" doc:"What any step may have. A list that is not set is not limited, and an empty one allows nothing. A fork's pull request gets Secrets, service accounts and claims only from a grant."`
	Grants       []Grant       `json:"grants" doc:"More for some pipelines or branches."`
	Restrictions []Restriction `json:"restrictions" doc:"Less for some jobs, whatever they are granted."`
}

// Allowed is what a rule lets a step have. In each list, * stands for any text.
type Allowed struct {
	Images          []string            `json:"images" null:"refused" doc:"Patterns of full references, such as docker.io/library/*. One with no tag allows every tag."`
	RequireDigests  *bool               `json:"require-digests" doc:"Refuse an image that has no digest."`
	ServiceAccounts []string            `json:"service-accounts" null:"refused" doc:"Patterns of service accounts."`
	Secrets         []string            `json:"secrets" null:"refused" doc:"Patterns of Secrets, for env, volumes and pulling images."`
	ConfigMaps      []string            `json:"config-maps" null:"refused" doc:"Patterns of ConfigMaps, for env and volumes."`
	Claims          []string            `json:"claims" null:"refused" doc:"Patterns of existing claims, and of the claims, snapshots and volumes from which a new one gets its data. A claim's selector needs *."`
	VolumeTypes     []string            `json:"volume-types" null:"refused" doc:"Keys of a volume, such as secret or ephemeral. emptyDir is always allowed, and a projected token needs serviceAccountToken."`
	HostPaths       []string            `json:"host-paths" null:"refused" doc:"Directories of the node that may be mounted, with all that is in them."`
	PodSecurity     string              `json:"pod-security" enum:"privileged,baseline,restricted" doc:"Level of Kubernetes' Pod Security Standards. Unset in policy.allow, it means baseline and the host-paths that are listed."`
	AgentChanges    *bool               `json:"agent-changes" doc:"Let a step change more of the agent's container than its resources. Unset in policy.allow, it may unless a policy is set, or the agent has the cluster's token, verifies signatures or can reach the node."`
	NodeSelectors   []string            `json:"node-selectors" null:"refused" doc:"Patterns of key=value, for selectors, node affinity and nodeName."`
	Tolerations     []string            `json:"tolerations" null:"refused" doc:"Patterns of the keys of taints."`
	PriorityClasses []string            `json:"priority-classes" null:"refused" doc:"Patterns of PriorityClasses."`
	MaxResources    corev1.ResourceList `json:"max-resources" doc:"Most that a job's pods may request together, and most that their limits may add up to."`
	MaxDeadline     time.Duration       `json:"max-deadline" min:"0" doc:"Longest jobActiveDeadlineSeconds or timeout_in_minutes."`
	HoldOnFailure   *bool               `json:"hold-on-failure" doc:"Let a failed step keep its pod, for up to max-hold. Unset in policy.allow, any but a fork's may."`
	PluginKeys      []string            `json:"plugin-keys" null:"refused" doc:"Keys of the kubernetes plugin."`
}

// TrustedPattern matches jobs by what their authors cannot choose. It never matches a fork's branch, nor a tag as a branch.
type TrustedPattern struct {
	Pipeline string `json:"pipeline" shorthand:"true" doc:"Pattern of the pipeline's slug."`
	Branch   string `json:"branch" doc:"Pattern of a branch of the pipeline's own repository."`
	Forks    bool   `json:"forks" doc:"Include the pipeline's pull requests from forks."`
}

// Grant adds to what the policy allows.
type Grant struct {
	Name  string           `json:"name" doc:"Name on build pages."`
	To    []TrustedPattern `json:"to" doc:"Its jobs: those that meet any of these. An item can be just a pipeline's pattern."`
	Allow Allowed          `json:"allow" doc:"What they may have as well."`
}

// Restriction is a further rule that some jobs must meet.
type Restriction struct {
	Name   string       `json:"name" doc:"Name on build pages."`
	Match  []JobPattern `json:"match" doc:"Only the jobs that meet any of these."`
	Tenant string       `json:"tenant" doc:"Only the jobs of the tenants that match this pattern."`
	Forks  bool         `json:"forks" doc:"Only pull requests from forks."`
	Allow  Allowed      `json:"allow" doc:"All that they may have, of each key that is set."`
}
