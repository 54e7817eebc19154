package policy

import (
	"maps"
	"slices"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// guard finds what no step may have under any config.
func guard(cfg *api.Config, s Step) (breaches []Breach) {
	// The operator's envFrom gives a step no token, since those variables are emptied.
	isCovered := func(u, operators use) bool { return u.within(operators) && (u.asEnv || !operators.asEnv) }
	for _, u := range s.untrusted(func(u use) bool { return guardUse(cfg, u) != nil }, isCovered) {
		breaches = append(breaches, *guardUse(cfg, u))
	}
	breaches = append(breaches, s.sharedSecrets(func(name string) bool { return len(ProtectedKeys(cfg, name)) > 0 })...)
	return slices.Concat(breaches, s.cacheClaims(), reserved("labels", s.Metadata.Labels), reserved("annotations", s.Metadata.Annotations))
}

// guardUse returns nil unless a use leads to a token or to another job's Secret.
func guardUse(cfg *api.Config, u use) *Breach {
	switch {
	case u.subject == serviceAccounts && isControllerAccount(cfg, u.value):
		return new(u.breach("service account %.100s is the controller's own, or another release's, and no step may use it", u.value))
	case u.subject == configMaps && u.value != "" && IsProtectedConfigMap(cfg, u.value):
		return new(u.breach("ConfigMap %.100s holds a release's config, which can contain tokens, and no step may read it", u.value))
	case u.subject != secrets:
		return nil
	case kubejob.IsJobsSecret(u.value):
		return new(u.breach("Secret %.100s is Slipway's or another job's, and no step may read it", u.value))
	}
	switch keys := ProtectedKeys(cfg, u.value); {
	case slices.Contains(keys, "*"):
		return new(u.breach("Secret %.100s can contain tokens under any key, and no step may read it", u.value))
	case len(keys) > 0 && (u.key == "" || slices.Contains(keys, u.key)):
		const advice = "name its other keys one by one, or move them to another Secret"
		b := u.breach("Secret %.100s holds Slipway's tokens, which no step may read; %s", u.value, advice)
		b.Warning = u.asEnv && cfg.WarnOnSharedTokenSecret && u.field == "" // an object's pod would get the tokens
		return &b
	}
	return nil
}

// cacheClaims finds a cache's volume that the step would mount or clone. It may be another pipeline's, or in use.
func (s Step) cacheClaims() (breaches []Breach) {
	for _, u := range s.untrusted(func(u use) bool { return u.subject == claims && kubejob.CachePoolOf(u.value) != "" }, use.within) {
		breaches = append(breaches, u.breach("claim %s is a cache's, and no step may name it; use the plugin's cache key", u.value))
	}
	return breaches
}

func reserved(section string, values map[string]string) (breaches []Breach) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if kubejob.IsReserved(key) {
			field := "kubernetes.metadata." + section + "." + key
			breaches = append(breaches, Breach{Field: field, Message: "Slipway finds and charges Jobs by this, and sets it itself; remove it"})
		}
	}
	return breaches
}
