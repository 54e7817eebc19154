package chaos

import "fmt"

// tenant is a pipeline's claim on one stack's CPU, in cores.
type tenant struct {
	quota int
	// A tenant with no cohort neither borrows nor lends.
	cohort                 string
	borrowLimit, lendLimit int
}

// tenants are named for their pipelines.
type tenants map[string]tenant

// usage is the cores that each pipeline's unfinished Jobs request.
type usage map[string]int

func quotasHold(r *record, breach report) {
	r.replayUsage(func(c change, pipeline string, used usage) {
		if excess := r.limits[c.stack].tenants.excess(pipeline, used); excess != "" {
			breach("%s, from %s, took %s", c.name, c.writer, excess)
		}
	})
}

// replayUsage calls charged with its stack's usage after each new Job. Like the cap, it leaves out late writes.
func (r *record) replayUsage(charged func(c change, pipeline string, used usage)) {
	late, jobs := r.lateWrites(), r.jobsByUUID()
	used, charges := map[string]usage{}, map[string]int{}
	for stack := range r.limits {
		used[stack] = usage{}
	}
	for i, c := range r.changes {
		switch pipeline := jobs[c.job].Spec.Pipeline; {
		case c.ended:
			used[c.stack][pipeline] -= charges[c.name]
			delete(charges, c.name)
		case !late.Has(i):
			used[c.stack][pipeline] += c.cores
			charges[c.name] = c.cores
			charged(c, pipeline, used[c.stack])
		}
	}
}

// excess words the limit that a tenant is past, if there is one.
func (ts tenants) excess(name string, used usage) string {
	t, limited := ts[name]
	if !limited {
		return ""
	}
	if used[name] > t.quota+t.borrowLimit {
		return fmt.Sprintf("tenant %s to %d cores, with a quota of %d and a borrow limit of %d", name, used[name], t.quota, t.borrowLimit)
	}
	if borrowed, lent := ts.loans(t.cohort, used); t.cohort != "" && borrowed > lent {
		return fmt.Sprintf("cohort %s to %d borrowed cores, where %d can be lent", t.cohort, borrowed, lent)
	}
	return ""
}

// loans returns what a cohort's tenants use beyond their quotas, and the most that the others can lend.
func (ts tenants) loans(cohort string, used usage) (borrowed, lent int) {
	for name, t := range ts {
		if t.cohort == cohort {
			borrowed += max(used[name]-t.quota, 0)
			lent += min(max(t.quota-used[name], 0), t.lendLimit)
		}
	}
	return borrowed, lent
}
