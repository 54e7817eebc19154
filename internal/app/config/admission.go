package config

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func checkAdmission(problems *decode.Problems, cfg *api.Config) {
	greedy := ""
	cohorts := cohortResources(cfg.Tenants)
	for path, tenant := range named(problems, "tenants", cfg.Tenants, func(t api.Tenant) string { return t.Name }) {
		if greedy != "" && len(tenant.Match) > 0 {
			problems.Addf(path+".match", "tenant %s comes first and matches every job; list that one last", greedy)
		}
		if slices.ContainsFunc(tenant.Match, matchesAll) {
			greedy = tenant.Name
		}
		checkTenant(problems, path, tenant, cfg)
		checkCohort(problems, path, tenant, cohorts[tenant.Cohort])
	}
	for path, flavor := range named(problems, "flavors", cfg.Flavors, func(f api.Flavor) string { return f.Name }) {
		checkResources(problems, path+".quota", flavor.Quota)
		checkPrices(problems, path+".prices", flavor.Prices)
		checkNodeSelector(problems, path+".node-selector", flavor.NodeSelector)
	}
	checkResources(problems, "capacity-gate", cfg.CapacityGate.Requests())
	checkNodeSelector(problems, "capacity-gate.node-selector", cfg.CapacityGate.NodeSelector)
	for path, check := range named(problems, "admission-checks", cfg.AdmissionChecks, func(c api.AdmissionCheck) string { return c.Name }) {
		checkPatterns(problems, path+".match", check.Match)
		checkURL(problems, path+".url", check.URL)
		if check.URL == "" {
			problems.Addf(path+".url", "a check needs a URL")
		}
	}
	checkDefaultCharge(problems, "default-charge", cfg.DefaultCharge)
	checkPriorityClasses(problems, "priority-classes", cfg.PriorityClasses)
	if slices.Contains(cfg.Preemption, "reclaim") && !slices.ContainsFunc(cfg.Tenants, func(t api.Tenant) bool { return t.Cohort != "" }) {
		problems.Addf(
			"preemption",
			"reclaim takes back quota that was lent within a cohort, and no tenant has one; set cohort, or remove reclaim",
		)
	}
}

func checkNodeSelector(problems *decode.Problems, path string, selector map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if faults := append(content.IsLabelKey(key), content.IsLabelValue(selector[key])...); len(faults) > 0 {
			problems.Addf(path+"."+key, "this cannot be a node's label: %s", faults[0])
		}
	}
}

func checkDefaultCharge(problems *decode.Problems, key string, charge corev1.ResourceList) {
	usedByAll := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	for _, name := range slices.Sorted(maps.Keys(charge)) {
		if slices.Contains(usedByAll, name) {
			checkResources(problems, key, corev1.ResourceList{name: charge[name]})
		} else {
			problems.Addf(key+"."+string(name), "a pod cannot use this without requesting it; use one of %q", usedByAll)
		}
	}
}

func checkPriorityClasses(problems *decode.Problems, key string, classes []api.PriorityClass) {
	priorities := sets.New[int]()
	for path, class := range named(problems, key, classes, func(c api.PriorityClass) string { return c.Name }) {
		if class.Name != strings.ToLower(class.Name) || strings.Contains(class.Name, "_") {
			problems.Addf(path+".name", "%q cannot be a class's name; use lower-case letters, digits, dots and hyphens", class.Name)
		}
		if priorities.Has(class.MinPriority) {
			problems.Addf(path+".min-priority", "two classes start at %d; give each its own", class.MinPriority)
		}
		priorities.Insert(class.MinPriority)
	}
}

// named yields the items of a list with their paths, and checks that each has a name of its own.
func named[T any](problems *decode.Problems, key string, items []T, nameOf func(T) string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		seen := sets.New[string]()
		for i, item := range items {
			path, name := fmt.Sprintf("%s[%d]", key, i), nameOf(item)
			switch {
			case name == "":
				problems.Addf(path+".name", "it needs a name")
			case len(content.IsLabelValue(name)) > 0:
				problems.Addf(path+".name", "%.80q cannot be used; use at most 63 letters, digits, hyphens, dots and underscores", name)
			case seen.Has(name):
				problems.Addf(path+".name", "%q is listed twice; keep one", name)
			}
			seen.Insert(name)
			if !yield(path, item) {
				return
			}
		}
	}
}

func checkTenant(problems *decode.Problems, path string, t api.Tenant, cfg *api.Config) {
	switch isDefault := t.Name == match.DefaultTenant; {
	case !isDefault && len(t.Match) == 0:
		problems.Addf(path+".match", "this tenant would get no jobs; list its pipelines, or name it default")
	case isDefault && len(t.Match) > 0:
		problems.Addf(path+".match", "the default tenant gets the jobs that no other matches; remove match, or rename it")
	case isDefault && t.Cohort != "" && cfg.FairShare != "":
		problems.Addf(path+".cohort", "with fair-share, every pipeline would bring this quota to the cohort again; remove one of the two")
	}
	checkPatterns(problems, path+".match", t.Match)
	checkResources(problems, path+".quota", t.Quota)
	checkLimit(problems, path+".borrow-limit", t.BorrowLimit, t)
	checkLimit(problems, path+".lend-limit", t.LendLimit, t)
}

func matchesAll(p api.JobPattern) bool {
	return p.Pipeline == "*" && strings.Trim(p.Branch+p.Queue, "*") == "" && len(p.Tags) == 0
}

func checkLimit(problems *decode.Problems, path string, limit corev1.ResourceList, t api.Tenant) {
	if len(limit) > 0 && t.Cohort == "" {
		problems.Addf(path, "quota is lent only within a cohort; set cohort, or remove this")
	}
	checkResources(problems, path, limit)
	for _, name := range slices.Sorted(maps.Keys(limit)) {
		if _, ok := t.Quota[name]; !ok {
			problems.Addf(path+"."+string(name), "the tenant's quota does not limit %s; add it there, with 0 if it is only to borrow", name)
		}
	}
}

// cohortResources lists, for each cohort, the resources that any of its tenants has a quota of.
func cohortResources(tenants []api.Tenant) map[string][]corev1.ResourceName {
	cohorts := map[string][]corev1.ResourceName{}
	for _, t := range tenants {
		cohorts[t.Cohort] = slices.AppendSeq(cohorts[t.Cohort], maps.Keys(t.Quota))
	}
	for name, resources := range cohorts {
		cohorts[name] = sets.List(sets.New(resources...))
	}
	return cohorts
}

// checkCohort rules out a member that would be unlimited in what the others count.
func checkCohort(problems *decode.Problems, path string, t api.Tenant, shared []corev1.ResourceName) {
	if t.Cohort == "" {
		return
	}
	if len(shared) == 0 {
		problems.Addf(path+".quota", "cohort %q has nothing to lend; give its tenants quotas, or remove cohort", t.Cohort)
	}
	for _, name := range shared {
		if _, ok := t.Quota[name]; !ok {
			const advice = "give this tenant one too, with 0 if it is only to borrow"
			problems.Addf(path+".quota", "others in cohort %q have a quota of %s; %s", t.Cohort, name, advice)
			return
		}
	}
}

func checkPatterns(problems *decode.Problems, path string, patterns []api.JobPattern) {
	for i, p := range patterns {
		if p.Pipeline+p.Branch+p.Queue == "" && len(p.Tags) == 0 {
			problems.Addf(fmt.Sprintf("%s[%d]", path, i), `it is empty; set pipeline, branch, queue or tags, with "*" for any`)
		}
		checkPatternTags(problems, fmt.Sprintf("%s[%d].tags", path, i), p.Tags)
	}
}

func checkResources(problems *decode.Problems, path string, list corev1.ResourceList) {
	checkAmounts(problems, path, list)
	for _, name := range []corev1.ResourceName{corev1.ResourceEphemeralStorage, corev1.ResourceMemory} {
		if amount := list[name]; amount.Sign() > 0 && amount.Value() < 1<<20 {
			problems.Addf(path+"."+string(name), "%s is less than a mebibyte; give it a unit, as in 512Mi or 64Gi", &amount)
		}
	}
}

// checkAmounts holds a list to the resources that a pod can request, and to amounts that are not negative.
func checkAmounts(problems *decode.Problems, path string, list corev1.ResourceList) {
	known := []string{"cpu", "memory", "ephemeral-storage", "pods"}
	for _, key := range slices.Sorted(maps.Keys(list)) {
		name, amount := string(key), list[key]
		isQuotaKey := strings.HasPrefix(name, "requests.") || strings.HasPrefix(name, "limits.") || strings.HasPrefix(name, "count/")
		isExtended := strings.Contains(name, "/") && !isQuotaKey
		if !slices.Contains(known, name) && !isExtended && !strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) {
			problems.Addf(path+"."+name, "no pod requests this; use one of %q, or a full name such as nvidia.com/gpu", known)
		} else if amount.Sign() < 0 {
			problems.Addf(path+"."+name, "expected 0 or more, found %s", &amount)
		}
	}
}
