package admission

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
)

// outcome lists the attempts in order, and then the victims.
func outcome(d Decision) (got []string) {
	for _, a := range d.Attempts {
		text := a.Listed.UUID
		if a.Plan.Refusal != nil {
			text += " fails: " + string(a.Plan.Refusal.Kind)
		} else if a.Option.Flavor != nil {
			text += " on " + a.Option.Flavor.Name
		}
		got = append(got, text)
	}
	var victims []string
	for _, v := range d.Victims {
		victims = append(victims, "stop "+v.UUID)
	}
	return append(got, slices.Sorted(slices.Values(victims))...)
}

func expect(t *testing.T, d Decision, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, outcome(d)); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func expectWait(t *testing.T, d Decision, name, phrase string) {
	t.Helper()
	i := slices.IndexFunc(d.Waits, func(w Wait) bool { return w.Job.UUID == name })
	if i < 0 {
		t.Fatalf("%s does not wait", name)
	}
	if got := d.Waits[i].Cause.Message; !strings.Contains(got, phrase) {
		t.Errorf("%s is told %q, which lacks %q", name, got, phrase)
	}
}

func many(pipeline string, n int, like step) (steps []step) {
	for i := range n {
		like.name = fmt.Sprintf("%s/%d", pipeline, i+1)
		steps = append(steps, like)
	}
	return steps
}

func capped(n int) func(*api.Config) { return func(c *api.Config) { c.MaxInFlight = n } }

func tenants(list ...api.Tenant) func(*api.Config) {
	return func(c *api.Config) { c.Tenants = list }
}

func with(t api.Tenant, change func(*api.Tenant)) api.Tenant {
	change(&t)
	return t
}

func spotThenOnDemand(c *api.Config) {
	c.Flavors = []api.Flavor{{Name: "spot", Quota: cpus(2)}, {Name: "on-demand", Quota: cpus(4)}}
}

func TestDecide(t *testing.T) {
	lender := with(tenant("a", cpus(10), "c"), func(t *api.Tenant) { t.LendLimit = cpus(4) })
	for name, tc := range map[string]struct {
		config           func(*api.Config)
		running, waiting []step
		want             []string
		reasons          map[string]string
	}{
		"priority, then age": {
			config:  capped(3),
			waiting: []step{{name: "low", priority: -1, age: 9}, {name: "new"}, {name: "old", age: 1}, {name: "high", priority: 1}},
			want:    []string{"high", "old", "new"}, reasons: map[string]string{"low": "free slot"},
		},
		"no cap":       {config: capped(0), running: many("x", 99, step{}), waiting: many("a", 2, step{}), want: []string{"a/1", "a/2"}},
		"over the cap": {config: capped(2), running: many("x", 3, step{}), waiting: many("a", 1, step{})},
		"a job being planned keeps its slot": {
			config: capped(2), waiting: []step{{name: "a", unplanned: true}, {name: "b"}, {name: "c"}}, want: []string{"b"},
		},
		"a job of unknown size stops only its tenant": {
			config:  tenants(tenant("a", cpus(1), "")),
			waiting: []step{{name: "a/1", unplanned: true}, {name: "a/2", cpu: 1}, {name: "b/1"}},
			want:    []string{"b/1"},
		},
		"a stalled job holds up no other": {config: capped(1), waiting: []step{{name: "a", stalled: true}, {name: "b"}}, want: []string{"b"}},
		"a refusal needs no slot": {
			config:  capped(1),
			running: many("x", 1, step{}),
			waiting: []step{{name: "a"}, {name: "b", refusal: &cause.Cause{Kind: cause.InvalidStep}}},
			want:    []string{"b fails: InvalidStep"},
		},
		"a check holds up or fails only its job": {
			config: capped(1),
			waiting: []step{
				{name: "a", check: &cause.Cause{Kind: cause.Checking}},
				{name: "b", check: &cause.Cause{Kind: cause.CheckRejected}},
				{name: "c"},
			},
			want: []string{"b fails: CheckRejected", "c"},
		},
		"the tenant with least goes first, whatever the other's priority": {
			config:  func(c *api.Config) { c.MaxInFlight, c.FairShare = 3, "pipeline" },
			running: many("flood", 2, step{}), waiting: []step{{name: "flood/3", priority: 9, age: 9}, {name: "small/1"}}, want: []string{"small/1"},
		},
		"weights": {
			config: func(c *api.Config) {
				c.MaxInFlight, c.Tenants = 4, []api.Tenant{with(tenant("a", nil, ""), func(t *api.Tenant) { t.Weight = 3 })}
			},
			waiting: append(many("a", 9, step{age: 1}), many("b", 9, step{})...), want: []string{"a/1", "b/1", "a/2", "a/3"},
		},
		"shares go by the dominant resource": {
			config:  tenants(tenant("a", cpus(0), "c"), tenant("b", cpus(0), "c"), tenant("idle", cpus(8), "c")),
			waiting: append(many("a", 2, step{cpu: 4, age: 1}), many("b", 9, step{cpu: 1})...), want: []string{"a/1", "b/1", "b/2", "b/3", "b/4"},
		},
		"a tenant's cap": {
			config:  tenants(with(tenant("a", nil, ""), func(t *api.Tenant) { t.MaxInFlight = 1 })),
			waiting: many("a", 2, step{}), want: []string{"a/1"}, reasons: map[string]string{"a/2": "tenant a is running as many"},
		},
		"small jobs pass a blocked one": {
			config:  tenants(tenant("a", cpus(4), "")),
			running: []step{{name: "a/0", cpu: 2}},
			waiting: []step{{name: "a/big", cpu: 3}, {name: "a/small", cpu: 1}},
			want:    []string{"a/small"}, reasons: map[string]string{"a/big": "tenant a has too little cpu"},
		},
		"but not in strict order": {
			config:  tenants(with(tenant("a", cpus(4), ""), func(t *api.Tenant) { t.Order = "strict" })),
			running: []step{{name: "a/0", cpu: 2}}, waiting: []step{{name: "a/big", cpu: 3}, {name: "a/small", cpu: 1}, {name: "b/1"}},
			want: []string{"b/1"}, reasons: map[string]string{"a/small": "strict order"},
		},
		"a borrower gets what is lent, and fails if that could never do": {
			config:  tenants(lender, tenant("b", cpus(5), "c")),
			waiting: []step{{name: "b/huge", cpu: 10}, {name: "b/1", cpu: 9}, {name: "b/2", cpu: 1}},
			want:    []string{"b/huge fails: QuotaExceeded", "b/1"}, reasons: map[string]string{"b/2": "none to spare"},
		},
		"a lender has the rest": {
			config:  tenants(lender, tenant("b", cpus(5), "c")),
			running: []step{{name: "b/1", cpu: 8}}, waiting: []step{{name: "a/1", cpu: 7}, {name: "a/2", cpu: 1}},
			want: []string{"a/1"}, reasons: map[string]string{"a/2": "has lent its cpu"},
		},
		"nobody borrows what its owner waits for": {
			config:  tenants(tenant("a", cpus(4), "c"), tenant("b", cpus(0), "c")),
			running: []step{{name: "b/1", cpu: 2}}, waiting: []step{{name: "a/1", cpu: 4}, {name: "b/2", cpu: 1}},
		},
		"hold": {
			config:  tenants(with(tenant("a", nil, ""), func(t *api.Tenant) { t.Stop = "hold" })),
			running: []step{{name: "a/0"}},
			waiting: []step{{name: "a/1"}, {name: "b/1"}},
			want:    []string{"b/1"},
			reasons: map[string]string{"a/1": "on hold"},
		},
		"drain": {
			config:  tenants(with(tenant("a", nil, ""), func(t *api.Tenant) { t.Stop = "drain" })),
			running: []step{{name: "a/0"}, {name: "a/ended", stage: Ended}, {name: "b/0"}},
			waiting: []step{{name: "a/1"}},
			want:    []string{"stop a/0"},
		},
		"flavors in order": {
			config: spotThenOnDemand, waiting: append(many("a", 4, step{cpu: 2}), step{name: "huge", cpu: 5}),
			want:    []string{"a/1 on spot", "a/2 on on-demand", "a/3 on on-demand", "huge fails: QuotaExceeded"},
			reasons: map[string]string{"a/4": "flavor spot"},
		},
		"the next flavor after one that had no node": {
			config: spotThenOnDemand, waiting: []step{{name: "a", afterFlavor: "spot"}, {name: "b", afterFlavor: "on-demand"}},
			want: []string{"a on on-demand", "b on spot"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(tc.config)
			w.running(tc.running...)
			w.queue(tc.waiting...)
			d := w.cycle()
			expect(t, d, tc.want...)
			for name, phrase := range tc.reasons {
				expectWait(t, d, name, phrase)
			}
		})
	}
}

func TestOneBatchAtATime(t *testing.T) {
	w := newWorld(capped(0))
	w.batch = 1
	w.queue(many("a", 2, step{})...)
	expect(t, w.cycle(), "a/1")
}

func TestRoomIsHeldAfterBackfillTime(t *testing.T) {
	w := newWorld(tenants(tenant("a", cpus(4), "")))
	w.running(step{name: "a/0", cpu: 2})
	w.queue(step{name: "a/big", cpu: 4})
	expect(t, w.cycle())

	w.pass(w.cfg.BackfillTime)
	w.queue(step{name: "a/small", cpu: 1}, step{name: "a/no-cpu"})
	d := w.cycle()
	expect(t, d, "a/no-cpu")
	expectWait(t, d, "a/small", "held for a job")
	w.finish("a/0")
	expect(t, w.cycle(), "a/big")
}

func TestNothingIsHeldForAJobThatFitsNoNode(t *testing.T) {
	w := newWorld(tenants(tenant("a", cpus(9), "")))
	w.nodeCPU = 4
	w.queue(many("a", 60, step{cpu: 9})...)
	for range 3 { // in which the heads of the queue move past them
		expect(t, w.cycle())
	}
	w.pass(time.Hour)
	w.queue(step{name: "a/small", cpu: 1})
	expect(t, w.cycle(), "a/small")
}

func TestThePastCountsAndFades(t *testing.T) {
	for rest, want := range map[time.Duration]string{time.Minute: "b/1", 2 * time.Hour: "a/1"} {
		w := newWorld(func(c *api.Config) { c.MaxInFlight, c.FairShare = 1, "pipeline" })
		w.running(step{name: "a/0"})
		w.pass(time.Minute)
		w.finish("a/0")
		w.pass(rest)
		w.queue(step{name: "a/1", age: 1}, step{name: "b/1"})
		expect(t, w.cycle(), want)
	}
}

func TestABorrowerThatOwnersKeepOutHoldsNothing(t *testing.T) {
	w := newWorld(tenants(tenant("a", cpus(4), "c"), tenant("b", cpus(4), "c")))
	w.running(step{name: "b/1", cpu: 4})
	w.queue(step{name: "a/big", cpu: 6})
	expect(t, w.cycle())
	w.pass(time.Hour)
	w.queue(step{name: "a/small", cpu: 1})
	expect(t, w.cycle(), "a/small")
}

func TestJobsThatFitNoNodeLeaveQuotaToOthers(t *testing.T) {
	for name, tc := range map[string]struct {
		autoscales       bool
		running, waiting []step
		want             []string
	}{
		"they get half": {true, nil, append(many("a", 3, step{cpu: 9}), step{name: "a/small", cpu: 1}), []string{"a/1", "a/small"}},
		"they hold none": {
			false,
			[]step{{name: "a/0", cpu: 4}},
			[]step{{name: "a/1", cpu: 18}, {name: "a/small", cpu: 1}},
			[]string{"a/small"},
		},
		"they let it be lent": {false, nil, []step{{name: "a/1", cpu: 18}, {name: "b/1", cpu: 1}}, []string{"b/1"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(tenants(tenant("a", cpus(18), "c"), tenant("b", cpus(0), "c")))
			w.nodeCPU, w.autoscales, w.cfg.BackfillTime = 8, tc.autoscales, 0
			w.running(tc.running...)
			w.queue(tc.waiting...)
			expect(t, w.cycle(), tc.want...)
		})
	}
}
