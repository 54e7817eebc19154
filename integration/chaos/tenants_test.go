package chaos

import (
	"maps"
	"slices"
	"strconv"
	"testing"
)

// runTenants can each run the largest job. app is bounded by its borrow limit, web
// by what the others lend, and solo by its quota; docs mostly has some to spare.
var runTenants = tenants{
	"app":  {quota: 8, cohort: "shared", borrowLimit: 2, lendLimit: 2},
	"web":  {quota: 8, cohort: "shared", borrowLimit: 8, lendLimit: 4},
	"docs": {quota: 10, cohort: "shared", borrowLimit: 1, lendLimit: 4},
	"solo": {quota: 5},
}

// A job's pipeline and cores are drawn from these. misc falls to the default tenant, which has no quota.
var (
	pipelines = []string{"app", "app", "app", "web", "web", "web", "web", "docs", "solo", "misc"}
	jobCores  = []int{1, 1, 1, 1, 2, 2, 4}
)

func className(cores int) string { return "cores-" + strconv.Itoa(cores) }

func cpu(cores int) config { return config{"cpu": cores} }

func resourceClasses() config {
	classes := config{}
	for _, cores := range jobCores {
		classes[className(cores)] = config{"resource": config{"requests": cpu(cores)}}
	}
	return classes
}

func (ts tenants) config() []config {
	list := []config{}
	for _, name := range slices.Sorted(maps.Keys(ts)) {
		t := ts[name]
		entry := config{"name": name, "match": []string{name}, "quota": cpu(t.quota)}
		if t.cohort != "" {
			entry["cohort"], entry["borrow-limit"], entry["lend-limit"] = t.cohort, cpu(t.borrowLimit), cpu(t.lendLimit)
		}
		list = append(list, entry)
	}
	return list
}

// requireBorrowing fails a run that was too light to put the quotas to the test.
func requireBorrowing(t *testing.T, r *record) {
	peaks, borrowing := usage{}, 0
	r.replayUsage(func(c change, pipeline string, used usage) {
		if tenant, limited := r.limits[c.stack].tenants[pipeline]; limited {
			peaks[pipeline] = max(peaks[pipeline], used[pipeline])
			if used[pipeline] > tenant.quota {
				borrowing++
			}
		}
	})
	t.Logf("%d Jobs borrowed quota; most cores in one stack, by tenant: %v", borrowing, peaks)
	if borrowing == 0 {
		t.Error("no Job borrowed quota")
	}
}
