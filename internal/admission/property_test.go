package admission

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

const tick = 20 * time.Second

var (
	pipelines = []string{"a", "b", "c", "d"}
	resources = []corev1.ResourceName{corev1.ResourceCPU, gpu}
)

func drawLimit(t *rapid.T, label string, most int64, always bool) corev1.ResourceList {
	if !always && rapid.Bool().Draw(t, label+" unset") {
		return nil
	}
	list := cpus(rapid.Int64Range(0, most).Draw(t, label))
	list[gpu] = *demand.Quantity(gpu, rapid.Int64Range(0, most/2).Draw(t, label+" gpus"))
	return list
}

func drawWorld(t *rapid.T, preemption []string) *world {
	w := newWorld(func(c *api.Config) {
		c.MaxInFlight, c.Preemption = rapid.SampledFrom([]int{0, 3, 8}).Draw(t, "cap"), preemption
		c.BackfillTime = rapid.SampledFrom([]time.Duration{0, 3 * tick}).Draw(t, "backfill")
		for _, name := range pipelines[:3] {
			entry := tenant(name, nil, rapid.SampledFrom([]string{"x", "x", "y", ""}).Draw(t, "cohort"))
			entry.Quota, entry.Weight = drawLimit(t, "quota", 10, entry.Cohort != ""), rapid.IntRange(1, 3).Draw(t, "weight")
			entry.MaxInFlight = rapid.SampledFrom([]int{0, 0, 2}).Draw(t, "own cap")
			entry.Order = rapid.SampledFrom([]string{"", "", "strict"}).Draw(t, "order")
			if entry.Cohort != "" {
				entry.BorrowLimit, entry.LendLimit = drawLimit(t, "borrow", 6, false), drawLimit(t, "lend", 6, false)
			}
			c.Tenants = append(c.Tenants, entry)
		}
		for i := range rapid.IntRange(0, 2).Draw(t, "flavors") {
			c.Flavors = append(c.Flavors, api.Flavor{Name: fmt.Sprint("f", i), Quota: drawLimit(t, "flavor", 12, false)})
		}
	})
	w.nodeCPU = rapid.SampledFrom([]int64{0, 8, 16}).Draw(t, "node")
	return w
}

func drawSteps(t *rapid.T, batch, priorities int) []step {
	steps := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		return step{
			name: rapid.SampledFrom(pipelines).Draw(t, "pipeline"), priority: rapid.IntRange(0, priorities-1).Draw(t, "priority"),
			cpu: rapid.Int64Range(0, 8).Draw(t, "cpu"), gpus: rapid.SampledFrom([]int64{0, 0, 1, 3}).Draw(t, "gpus"),
			lasts: time.Duration(rapid.IntRange(1, 5).Draw(t, "ticks")) * tick, stage: rapid.SampledFrom([]Stage{Bound, Started}).Draw(t, "stage"),
			preemptible: rapid.Bool().Draw(t, "preemptible"),
		}
	}), 0, 8).Draw(t, "steps")
	for i := range steps {
		steps[i].name += fmt.Sprintf("/%d.%d", batch, i)
	}
	return steps
}

// breach works out from the config alone which limit some jobs break, if any.
func (w *world) breach(admitted []*AdmittedJob) string {
	sum := func(name corev1.ResourceName, include func(*AdmittedJob) bool) (total int64) {
		for _, h := range admitted {
			if include(h) {
				total += h.Demand.Total[name]
			}
		}
		return total
	}
	amount := func(list corev1.ResourceList, name corev1.ResourceName) int64 { return demand.Amounts(list)[name] }
	if w.cfg.MaxInFlight > 0 && len(admitted) > w.cfg.MaxInFlight {
		return "max-in-flight"
	}
	if w.nodeCPU > 0 && sum(corev1.ResourceCPU, func(*AdmittedJob) bool { return true }) > w.nodeCPU*1000 {
		return "the node"
	}
	for _, name := range resources {
		borrowed, lendable := map[string]int64{}, map[string]int64{}
		for _, t := range w.cfg.Tenants {
			own := func(h *AdmittedJob) bool { return h.Tenant.Name == t.Name }
			over := sum(name, own) - amount(t.Quota, name)
			switch {
			case t.MaxInFlight > 0 && sum(corev1.ResourcePods, own) > int64(t.MaxInFlight):
				return "the cap of " + t.Name
			case t.Quota == nil:
			case over > 0 && (t.Cohort == "" || (t.BorrowLimit != nil && over > amount(t.BorrowLimit, name))):
				return "the quota or borrow limit of " + t.Name
			case over > 0:
				borrowed[t.Cohort] += over
			case t.LendLimit != nil:
				lendable[t.Cohort] += min(-over, amount(t.LendLimit, name))
			default:
				lendable[t.Cohort] -= over
			}
		}
		for cohort := range borrowed {
			if borrowed[cohort] > lendable[cohort] {
				return "what is lent in " + cohort
			}
		}
		for _, f := range w.cfg.Flavors {
			if f.Quota != nil && sum(name, func(h *AdmittedJob) bool { return h.Flavor == f.Name }) > amount(f.Quota, name) {
				return "the quota of " + f.Name
			}
		}
	}
	return ""
}

// fitsBeside reports whether a job would break no limit on some flavor.
func (w *world) fitsBeside(job *api.Job, admitted []*AdmittedJob) bool {
	return slices.ContainsFunc(OptionsFor(w.steps[job.UUID].demand(), w.cfg.Flavors), func(o Option) bool {
		added := &AdmittedJob{Tenant: w.policy.TenantOf(job), Flavor: o.FlavorName(), Demand: o.Demand}
		return w.breach(append(slices.Clone(admitted), added)) == ""
	})
}

// excuse finds the rule by which a job that fits may still wait.
func (w *world) excuse(d Decision, wait Wait) bool {
	return slices.ContainsFunc(d.Waits, func(other Wait) bool {
		ownTenant, step := other.Tenant == wait.Tenant, w.steps[other.Job.UUID]
		isHeld := !other.ReservedSince.IsZero() || w.now.Sub(other.NominatedAt) < nominationTime
		isStrictHead := ownTenant && wait.Tenant.Order == "strict" && !other.BlockedSince.IsZero()
		sameCohort := other.Tenant.Cohort != "" && other.Tenant.Cohort == wait.Tenant.Cohort
		isOwner := !ownTenant && sameCohort && other.Tenant.covers(nil, step.demand().Total)
		// Preemption, or a later flavor, has the last word on the page of a job that an owner keeps out.
		mayBeBorrowing := strings.Contains(wait.Cause.Message, "none to spare") || wait.Cause.Kind == cause.Preempting || len(w.cfg.Flavors) > 1
		return other.Entry != wait.Entry && (isHeld || isStrictHead || (isOwner && mayBeBorrowing))
	})
}

func TestNoLimitIsExceededAndNothingWaitsWithoutARule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, rapid.SampledFrom([][]string{nil, {"reclaim", "priority"}}).Draw(t, "preemption"))
		for batch := range 12 {
			w.queue(drawSteps(t, batch, 2)...)
			asked := len(w.snapshot().Candidates)
			d := w.cycle()
			if limit := w.breach(w.admitted); limit != "" {
				t.Fatalf("%q exceed %s", outcome(d), limit)
			}
			if len(d.Attempts)+len(d.Waits) != asked {
				t.Fatalf("of %d jobs, %d are attempted and %d have a reason", asked, len(d.Attempts), len(d.Waits))
			}
			for _, wait := range d.Waits {
				if w.fitsBeside(wait.Job, w.admitted) && !w.excuse(d, wait) {
					t.Fatalf("%s fits, and is told: %s", wait.Job.UUID, wait.Cause.Message)
				}
			}
			for _, a := range d.Attempts {
				if a.Plan.Refusal != nil && w.fitsBeside(a.Listed, nil) {
					t.Fatalf("%s fits an empty cluster, and is told: %s", a.Listed.UUID, a.Plan.Refusal.Message)
				}
			}
			w.checkVictims(t, d)
			w.pass(tick)
		}
	})
}

func (w *world) checkVictims(t *rapid.T, d Decision) {
	staying := slices.DeleteFunc(slices.Clone(w.admitted), func(h *AdmittedJob) bool { return h.Leaving })
	helped := slices.ContainsFunc(d.Waits, func(wait Wait) bool { return wait.Cause == preempting && w.fitsBeside(wait.Job, staying) })
	for _, v := range d.Victims {
		if v.Stage >= Started && !v.Preemptible {
			t.Fatalf("%s is stopped, though it runs and is not marked", v.UUID)
		}
		if !helped {
			t.Fatalf("%s is stopped, and that makes no job fit: %q", v.UUID, outcome(d))
		}
	}
}

// Every tenant always has small jobs waiting. Only a job that has to borrow depends on
// others' leave, as do those behind it in strict order.
func TestNobodyStarves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, nil)
		stream := func(cycle int) {
			for _, name := range pipelines {
				own, small := w.policy.TenantOf(&api.Job{Pipeline: name}), step{cpu: 1, lasts: time.Duration(2+cycle%3) * tick}
				if w.backlog.Waiting()[own] < 12 && (own.Order != "strict" || own.covers(nil, small.demand().Total)) {
					w.queue(many(fmt.Sprint(name, "/small", cycle), 3, small)...)
				}
			}
		}
		for cycle := range 3 {
			stream(cycle)
			w.cycle()
			w.pass(tick)
		}
		var owed []string
		for _, s := range drawSteps(t, 0, 1) {
			if job := w.job(&s); w.policy.TenantOf(job).covers(nil, s.demand().Total) && w.fitsBeside(job, nil) {
				w.queue(s)
				owed = append(owed, s.name)
			} else if w.policy.TenantOf(job).Order != "strict" {
				w.queue(s) // it may never start, and must not keep the others from it
			}
		}
		for cycle := 3; len(owed) > 0; cycle++ {
			if cycle == 400 {
				t.Fatalf("%q still wait after %v", owed, 400*tick)
			}
			stream(cycle)
			w.cycle()
			w.pass(tick)
			owed = slices.DeleteFunc(owed, func(name string) bool { return w.backlog.byUUID[name] == nil })
		}
	})
}
