package api

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
)

// Metadata is put on a Job and its pod.
type Metadata struct {
	Labels      map[string]string `json:"labels,omitempty" doc:"Labels."`
	Annotations map[string]string `json:"annotations,omitempty" doc:"Annotations."`
}

// ResourceClass is a named size and place for pods. Its values win over those
// of the step's podSpec, key by key.
type ResourceClass struct {
	Resource     *corev1.ResourceRequirements `json:"resource" doc:"Requests and limits of each command container."`
	PodResource  *corev1.ResourceRequirements `json:"podResource" doc:"Requests and limits of the whole pod."`
	NodeSelector map[string]string            `json:"nodeSelector" doc:"Labels that the pod's node must have."`
	PodSpecPatch json.RawMessage              `json:"podSpecPatch" patch:"pod" doc:"Strategic merge patch for the pod. Its tolerations are added to any others."`
	Only         []TrustedPattern             `json:"only" doc:"Pipelines and branches that may use it. Unset means all."`
}

// ContainerParams are added to every container of one kind, the operator's
// before the step's.
type ContainerParams struct {
	EnvFrom           []corev1.EnvFromSource `json:"envFrom,omitempty" doc:"Sources of env variables."`
	ExtraVolumeMounts []corev1.VolumeMount   `json:"extraVolumeMounts,omitempty" doc:"Mounts of volumes that a podSpec or patch defines."`
}

// CommandParams configure command containers.
type CommandParams struct {
	ContainerParams `json:",inline"`

	Interposer string `json:"interposer,omitempty" enum:"buildkite,vector,legacy" doc:"How a container's command and args become one shell command. Unset means buildkite."`
}

// CheckoutParams configure the checkout. A step's values replace the operator's
// one by one.
type CheckoutParams struct {
	ContainerParams `json:",inline"`

	Skip                 *bool                      `json:"skip,omitempty" doc:"Leave out the checkout container."`
	SameContainer        *bool                      `json:"sameContainer,omitempty" doc:"Check out in the first command's container, as on a machine. The command then has the checkout's credentials."`
	CheckoutFlags        *string                    `json:"checkoutFlags,omitempty" agent:"BUILDKITE_GIT_CHECKOUT_FLAGS" doc:"Flags of git checkout."`
	CleanFlags           *string                    `json:"cleanFlags,omitempty" agent:"BUILDKITE_GIT_CLEAN_FLAGS" doc:"Flags of git clean."`
	CloneFlags           *string                    `json:"cloneFlags,omitempty" agent:"BUILDKITE_GIT_CLONE_FLAGS" doc:"Flags of git clone."`
	FetchFlags           *string                    `json:"fetchFlags,omitempty" agent:"BUILDKITE_GIT_FETCH_FLAGS" doc:"Flags of git fetch."`
	NoSubmodules         *bool                      `json:"noSubmodules,omitempty" agent:"BUILDKITE_NO_GIT_SUBMODULES" doc:"Do not check out submodules."`
	SubmoduleCloneConfig []string                   `json:"submoduleCloneConfig,omitempty" agent:"BUILDKITE_GIT_SUBMODULE_CLONE_CONFIG" doc:"key=value git settings for cloning submodules."`
	GitMirrors           GitMirrorsParams           `json:"gitMirrors,omitzero" doc:"Mirrors that checkouts borrow objects from."`
	GitCredentialsSecret *corev1.SecretVolumeSource `json:"gitCredentialsSecret,omitempty" doc:"Secret with a file .git-credentials, for HTTP remotes."`
}

// GitMirrorsParams configure git mirrors.
type GitMirrorsParams struct {
	Path        string         `json:"path,omitempty" doc:"Directory of the mirrors. With a volume, unset means /buildkite/git-mirrors."`
	Volume      *corev1.Volume `json:"volume,omitempty" doc:"Volume to mount there."`
	CloneFlags  *string        `json:"cloneFlags,omitempty" agent:"BUILDKITE_GIT_CLONE_MIRROR_FLAGS" doc:"Flags of git clone for a new mirror."`
	LockTimeout int            `json:"lockTimeout,omitempty" agent:"BUILDKITE_GIT_MIRRORS_LOCK_TIMEOUT" doc:"Seconds to wait for a mirror's lock."`
	SkipUpdate  *bool          `json:"skipUpdate,omitempty" agent:"BUILDKITE_GIT_MIRRORS_SKIP_UPDATE" doc:"Use mirrors as they are."`
}
