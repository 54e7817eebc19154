package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/api"
)

// TokenKeys are the keys under which the chart stores the agent token and the API token.
var TokenKeys = []string{"BUILDKITE_AGENT_TOKEN", "BUILDKITE_TOKEN"}

// helmReleasePrefix begins the name of the Secret or ConfigMap in which Helm stores a revision of a release, with its values.
const helmReleasePrefix = "sh.helm.release."

// Releases of Slipway and agent-stack-k8s often share a namespace, and their tokens are for the same Buildkite cluster. Unless it is
// overridden, a release's full name contains the name of its chart.
var (
	anyReleaseSecret    = regexp.MustCompile(`(slipway|agent-stack-k8s).*-secrets$`)
	anyReleaseConfigMap = regexp.MustCompile(`(slipway|agent-stack-k8s).*-config$`)
	anyReleaseAccount   = regexp.MustCompile(`(slipway|agent-stack-k8s).*-controller$`)
	// OpenShift, and Kubernetes before 1.24, store a service account's token in Secrets with these names.
	accountTokenSecret = regexp.MustCompile(`^(.+)-(?:token|dockercfg)-[a-z0-9]{5}$`)
)

// ProtectedKeys lists the keys of a Secret that no step may read, where "*" stands for all of them. It is empty for most Secrets.
func ProtectedKeys(cfg *api.Config, secret string) (keys []string) {
	account := accountTokenSecret.FindStringSubmatch(secret)
	if strings.HasPrefix(secret, helmReleasePrefix) || (account != nil && isControllerAccount(cfg, account[1])) {
		return []string{"*"}
	}
	if secret == cfg.AgentTokenSecret || slices.Contains(cfg.TokenSecrets, secret) || anyReleaseSecret.MatchString(secret) {
		keys = slices.Clone(TokenKeys)
	}
	for _, entry := range cfg.TokenSecrets {
		if key, ok := strings.CutPrefix(entry, secret+"/"); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// IsProtectedConfigMap reports whether a ConfigMap holds a controller's config or a release's values, either of which can have a token.
func IsProtectedConfigMap(cfg *api.Config, name string) bool {
	return strings.HasPrefix(name, helmReleasePrefix) || slices.Contains(cfg.TokenConfigMaps, name) || anyReleaseConfigMap.MatchString(name)
}

// isControllerAccount reports whether a service account is a controller's, which may read every Secret in the namespace.
func isControllerAccount(cfg *api.Config, name string) bool {
	return name == cfg.ControllerServiceAccount || anyReleaseAccount.MatchString(name)
}
