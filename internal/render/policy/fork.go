package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// forkVolumeTypes are the types of volume that start empty, or that another limit covers. The others, such as nfs and csi, name
// existing storage or a secret store.
var forkVolumeTypes = []string{
	"configMap", "downwardAPI", "ephemeral", "hostPath", "image", "persistentVolumeClaim", "projected", "secret", TokenProjection,
}

// forkRule is what a fork's pull request may name. Only grants widen it: policy.allow is written with the operator's own teams in mind.
func forkRule(cfg *api.Config, job *api.Job) rule {
	r := rule{name: "the default for forks", isForkDefault: true}
	r.Secrets, r.ServiceAccounts, r.Claims, r.VolumeTypes = []string{}, []string{}, []string{}, forkVolumeTypes
	r.addGrants(cfg, job)
	return r
}

// WithheldSecrets returns those of the config's Secrets that no grant allows a fork's pull request.
func WithheldSecrets(cfg *api.Config, job *api.Job, names []string) []string {
	r := forkRule(cfg, job)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return r.allows(using(secrets, name)) })
}

// WithholdsCSI reports whether no grant allows a fork's pull request an inline CSI volume, which can be a secret store.
func WithholdsCSI(cfg *api.Config, job *api.Job) bool {
	return !forkRule(cfg, job).allows(using(volumeTypes, "csi"))
}

func forkBreach(u use) Breach {
	b := u.breach("%s %.200q is forbidden in a fork's pull request", nouns[u.subject], u.value)
	b.Remedy = &Remedy{}
	if !strings.Contains(u.value, "*") { // which in a grant would match every name
		b.Remedy.ForForks = map[string][]string{string(u.subject): {u.value}}
	}
	return b
}

// ownRepositoryAdvice is for a pull request that may count as a fork's only because own-repositories lacks its repository.
// A pipeline can set BUILDKITE_REPO, so that is never suggested as an addition to a list, and otherwise only for checking.
func ownRepositoryAdvice(cfg *api.Config, job *api.Job) string {
	repository := match.Repository(job.Env["BUILDKITE_REPO"])
	if len(cfg.OwnRepositories) > 0 {
		if repository != match.Repository(job.Env["BUILDKITE_PULL_REQUEST_REPO"]) {
			return ""
		}
		repository = ""
	}
	return fmt.Sprintf("A pull request counts as a fork's unless own-repositories matches its repository. After checking that it names "+
		"only their own organization, the cluster's operator adds `%s` to its config", match.OwnRepositoriesLine(cfg, repository))
}
