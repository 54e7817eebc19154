package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// The levels of the Pod Security Standards.
const (
	privileged = "privileged"
	baseline   = "baseline"
	restricted = "restricted"
)

// rule is one set of limits that a job must keep to.
type rule struct {
	name string
	api.Allowed
	// isBase is set for policy.allow, which alone has defaults and takes grants.
	isBase bool
	// isForkDefault is set for the limits that every fork's pull request has.
	isForkDefault bool
	// hasDefaultLevel is set if the config names no level. The host paths that it lists, which the
	// baseline level would forbid, are then exemptPaths.
	hasDefaultLevel bool
	exemptPaths     []string
}

func baseRule(cfg *api.Config) rule {
	base := rule{name: "policy.allow", Allowed: cfg.Policy.Allow, isBase: true, exemptPaths: cfg.Policy.Allow.HostPaths}
	if base.PodSecurity == "" {
		base.PodSecurity, base.hasDefaultLevel = baseline, true
	}
	if base.AgentChanges == nil && IsSet(cfg) {
		base.AgentChanges = new(false)
	}
	return base
}

// rulesFor returns the base rule with the job's grants in it, then each restriction, and for a fork the default for forks.
func rulesFor(cfg *api.Config, job *api.Job) []rule {
	base := baseRule(cfg)
	base.addGrants(cfg, job)
	rules := []rule{base}
	for _, r := range cfg.Policy.Restrictions {
		if match.AnyOrAll(r.Match, job) && match.Optional(r.Tenant, match.Tenant(cfg, job)) && (!r.Forks || match.Fork(cfg, job)) {
			rules = append(rules, rule{name: "restriction " + r.Name, Allowed: r.Allow})
		}
	}
	if match.Fork(cfg, job) {
		rules = append(rules, forkRule(cfg, job))
	}
	return rules
}

func (r *rule) addGrants(cfg *api.Config, job *api.Job) {
	for _, grant := range cfg.Policy.Grants {
		if match.Trusted(grant.To, cfg, job) {
			r.name += " with grant " + grant.Name
			r.widen(grant.Allow)
		}
	}
}

// WhyNoHold says why a job may not keep its pod after it fails, or is empty if it may.
func WhyNoHold(cfg *api.Config, job *api.Job) string {
	for _, r := range rulesFor(cfg, job) {
		switch {
		case r.HoldOnFailure != nil && !*r.HoldOnFailure:
			return r.name + " has hold-on-failure: false"
		case r.HoldOnFailure == nil && r.isBase && match.Fork(cfg, job):
			return "a fork's pod is held only by a grant, such as `" + formatForkGrant(job, "hold-on-failure: true") + "`"
		}
	}
	return ""
}

func lists(a *api.Allowed) map[subject]*[]string {
	return map[subject]*[]string{
		images: &a.Images, serviceAccounts: &a.ServiceAccounts, secrets: &a.Secrets, configMaps: &a.ConfigMaps, claims: &a.Claims,
		volumeTypes: &a.VolumeTypes, hostPaths: &a.HostPaths, nodeSelectors: &a.NodeSelectors,
		tolerations: &a.Tolerations, priorityClasses: &a.PriorityClasses, pluginKeys: &a.PluginKeys,
	}
}

// widen adds a grant to the rule. What the rule does not limit stays unlimited.
func (r *rule) widen(more api.Allowed) {
	granted := lists(&more)
	for s, list := range lists(&r.Allowed) {
		if *list != nil {
			*list = append(slices.Clip(*list), *granted[s]...)
		}
	}
	if more.RequireDigests != nil && !*more.RequireDigests {
		r.RequireDigests = nil
	}
	if isSet(more.AgentChanges) {
		r.AgentChanges = more.AgentChanges
	}
	if isSet(more.HoldOnFailure) {
		r.HoldOnFailure = more.HoldOnFailure
	}
	r.exemptPaths = slices.Concat(r.exemptPaths, more.HostPaths)
	levels := []string{privileged, baseline, restricted}
	if more.PodSecurity != "" && slices.Index(levels, more.PodSecurity) < slices.Index(levels, r.PodSecurity) {
		r.PodSecurity = more.PodSecurity
	}
	if r.MaxDeadline > 0 {
		r.MaxDeadline = max(r.MaxDeadline, more.MaxDeadline)
	}
	r.MaxResources = maps.Clone(r.MaxResources)
	for name, ceiling := range r.MaxResources {
		if higher := more.MaxResources[name]; higher.Cmp(ceiling) > 0 {
			r.MaxResources[name] = higher
		}
	}
}

var nouns = map[subject]string{
	images:          "image",
	serviceAccounts: "service account",
	secrets:         "Secret",
	configMaps:      "ConfigMap",
	claims:          "claim",
	volumeTypes:     "a volume of type",
	hostPaths:       "host path",
	nodeSelectors:   "node selector", tolerations: "a toleration of", priorityClasses: "PriorityClass", pluginKeys: "the plugin's key",
}

func (r rule) judgeUses(uses []use, s Step) (breaches []Breach) {
	uses = slices.Clone(uses)
	for _, key := range s.PluginKeys {
		uses = append(uses, use{subject: pluginKeys, value: key, field: "kubernetes." + key})
	}
	limits := lists(&r.Allowed)
	for _, u := range uses {
		if allowed := *limits[u.subject]; !u.isIn(allowed) {
			breach := u.breach("%s does not allow %s %.200q; its %s %s", r.name, nouns[u.subject], u.shown(), u.subject, listing(allowed))
			if r.isForkDefault {
				breach = forkBreach(u)
			}
			breaches = append(breaches, breach)
		} else if u.subject == images && isSet(r.RequireDigests) && !strings.Contains(u.value, "@") {
			breaches = append(breaches, u.breach("%s has require-digests, and image %.200q has none; add @sha256:…", r.name, u.value))
		}
	}
	if r.isForkDefault {
		breaches = append(breaches, s.sharedSecrets(func(name string) bool { return !r.allows(using(secrets, name)) })...)
	}
	if r.NodeSelectors == nil {
		return breaches
	}
	for _, pods := range s.all() {
		for _, key := range droppedSelectors(pods.Spec, s.Plain().Pod) {
			message := fmt.Sprintf("%s has node-selectors, so a pod must keep the cluster's own choice of nodes by %s", r.name, key)
			breaches = append(breaches, Breach{Field: pods.Field, Value: key, Message: message})
		}
	}
	return breaches
}

func (r rule) allows(u use) bool { return u.isIn(*lists(&r.Allowed)[u.subject]) }

// isIn is true for a list that is not set.
func (u use) isIn(allowed []string) bool {
	return allowed == nil || slices.ContainsFunc(allowed, u.matches)
}

func listing(allowed []string) string {
	if len(allowed) == 0 {
		return "list none"
	}
	return "are " + strings.Join(allowed, ", ")
}

func (u use) shown() string {
	if u.subject == images {
		return slices.MaxFunc(imageNames(u.value), func(a, b string) int { return len(a) - len(b) })
	}
	return u.value
}

func (u use) matches(pattern string) bool {
	switch u.subject {
	case images:
		return slices.ContainsFunc(imageNames(u.value), func(name string) bool { return match.HostAndPath(pattern, name) })
	case hostPaths:
		return isWithin(u.value, pattern)
	}
	return match.Text(pattern, u.value)
}

func isWithin(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// imageNames are an image's repository, and that with what will be pulled. Beside a digest, a tag means nothing.
func imageNames(image string) []string {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return []string{"invalid/" + image}
	}
	return []string{named.Name(), named.String()}
}
