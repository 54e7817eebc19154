package config

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/render/policy"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func checkPolicy(problems *decode.Problems, cfg *api.Config) {
	checkAllowed(problems, "policy.allow", cfg.Policy.Allow)
	for at, grant := range named(problems, "policy.grants", cfg.Policy.Grants, func(g api.Grant) string { return g.Name }) {
		checkSources(problems, at+".to", grant.To)
		if len(grant.To) == 0 {
			problems.Addf(at+".to", "it would be granted to nobody; list a pipeline")
		}
		checkAllowed(problems, at+".allow", grant.Allow)
	}
	nameOf := func(r api.Restriction) string { return r.Name }
	for at, restriction := range named(problems, "policy.restrictions", cfg.Policy.Restrictions, nameOf) {
		checkPatterns(problems, at+".match", restriction.Match)
		checkAllowed(problems, at+".allow", restriction.Allow)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.ResourceClasses)) {
		checkSources(problems, "resource-classes."+name+".only", cfg.ResourceClasses[name].Only)
	}
	each(problems, "own-repositories", cfg.OwnRepositories, hasHost, "expected host/path with no scheme, such as github.com/acme/*")
}

func checkSources(problems *decode.Problems, at string, sources []api.TrustedPattern) {
	for i, s := range sources {
		switch item := fmt.Sprintf("%s[%d]", at, i); {
		case s.Pipeline == "":
			problems.Addf(item+".pipeline", `it needs a pipeline, or "*" for all`)
		case s.Forks && s.Branch != "":
			problems.Addf(item+".branch", "a fork can give its branch any name; remove branch or forks")
		}
	}
}

func checkAllowed(problems *decode.Problems, at string, a api.Allowed) {
	each(problems, at+".images", a.Images, isFullImage, "it would match no image; write the whole name, as in docker.io/library/alpine")
	isPlainDir := func(dir string) bool { return path.IsAbs(dir) && !strings.Contains(dir, "*") }
	each(problems, at+".host-paths", a.HostPaths, isPlainDir, "expected an absolute path with no *")
	isSelector := func(s string) bool { return s == "*" || strings.Contains(s, "=") }
	each(problems, at+".node-selectors", a.NodeSelectors, isSelector, "expected key=value, or key=* for any value")
	checkKeys(problems, at+".volume-types", a.VolumeTypes, reflect.TypeFor[corev1.VolumeSource](), policy.TokenProjection)
	checkKeys(problems, at+".plugin-keys", a.PluginKeys, reflect.TypeFor[plugin.Kubernetes]())
	checkResources(problems, at+".max-resources", a.MaxResources)
}

func isFullImage(pattern string) bool {
	name, onHub := strings.CutPrefix(pattern, "docker.io/")
	return hasHost(pattern) && (!onHub || strings.ContainsAny(name, "/*"))
}

func hasHost(pattern string) bool {
	host, rest, _ := strings.Cut(pattern, "/")
	return pattern == "*" || (rest != "" && !strings.HasSuffix(host, ":") && (strings.ContainsAny(host, ".:*") || host == "localhost"))
}

func each(problems *decode.Problems, at string, items []string, valid func(string) bool, advice string) {
	for i, item := range items {
		if !valid(item) {
			problems.Addf(fmt.Sprintf("%s[%d]", at, i), "%.80q: %s", item, advice)
		}
	}
}

func checkKeys(problems *decode.Problems, at string, keys []string, of reflect.Type, more ...string) {
	known := append([]string{"*"}, more...)
	for _, f := range decode.Fields(of) {
		known = append(known, f.Key)
	}
	for i, key := range keys {
		if !slices.Contains(known, key) {
			problems.Addf(fmt.Sprintf("%s[%d]", at, i), "there is no key %.80q; the nearest is %q", key, decode.Nearest(key, known))
		}
	}
}
