package admission

import (
	"testing"
	"time"

	"github.com/slipway-ci/slipway/api"
)

func preemptingWorld(allowed ...string) *world {
	return newWorld(func(c *api.Config) {
		c.Preemption, c.Tenants = allowed, []api.Tenant{tenant("a", cpus(4), "c"), tenant("b", cpus(2), "c")}
	})
}

func TestVictims(t *testing.T) {
	marked := func(name string, cpu int64, age time.Duration) step {
		return step{name: name, cpu: cpu, age: age, preemptible: true}
	}
	for name, tc := range map[string]struct {
		allowed          string
		running, waiting []step
		want             []string
	}{
		"the youngest": {
			"reclaim",
			[]step{marked("b/old", 2, 9), marked("b/young", 2, 1), marked("b/middle", 2, 5)},
			[]step{{name: "a/1", cpu: 2}},
			[]string{"stop b/young"},
		},
		"one that has run nothing, though it is older and unmarked": {
			"reclaim", []step{marked("b/1", 4, 1), {name: "b/2", cpu: 2, age: 9, stage: Bound}}, []step{{name: "a/1", cpu: 2}}, []string{"stop b/2"},
		},
		"none while one that would do is only just starting": {
			"reclaim", []step{marked("b/1", 3, 1), {name: "b/2", cpu: 3, age: -time.Minute, stage: Bound}}, []step{{name: "a/1", cpu: 2}}, nil,
		},
		"the fewest": {
			"reclaim",
			[]step{marked("b/1", 1, 1), marked("b/2", 1, 2), marked("b/3", 1, 3), marked("b/big", 3, 9)},
			[]step{{name: "a/1", cpu: 3}},
			[]string{"stop b/big"},
		},
		"none that runs unmarked":       {"reclaim", []step{{name: "b/1", cpu: 6}}, []step{{name: "a/1", cpu: 1}}, nil},
		"none unless the job then fits": {"reclaim", []step{{name: "b/1", cpu: 5}, marked("b/2", 1, 1)}, []step{{name: "a/1", cpu: 2}}, nil},
		"none for a borrower":           {"reclaim", []step{marked("b/1", 6, 1)}, []step{{name: "a/1", cpu: 5}}, nil},
		"one victim for two jobs": {
			"reclaim",
			[]step{marked("b/1", 2, 1), marked("b/2", 4, 9)},
			many("a", 2, step{cpu: 1}),
			[]string{"stop b/1"},
		},
		"a victim each": {
			"reclaim",
			many("b", 3, marked("", 2, 1)),
			many("a", 3, step{cpu: 2}),
			[]string{"stop b/1", "stop b/2"},
		},
		"not by priority unless that is on": {"reclaim", []step{marked("a/1", 6, 1)}, []step{{name: "a/2", cpu: 1, priority: 1}}, nil},
		"none while a job that has ended is making the room": {
			"reclaim", []step{marked("b/1", 3, 1), {name: "b/2", cpu: 3, stage: Ended}}, []step{{name: "a/1", cpu: 2}}, nil,
		},
		"none for a job that would pass it": {
			"priority",
			[]step{{name: "b/1", cpu: 2}, marked("a/1", 1, 1), marked("a/2", 1, 2)},
			[]step{{name: "a/urgent", cpu: 3, priority: 1}, {name: "a/low", cpu: 1}},
			[]string{"stop a/1"},
		},
		"the lowest priority": {
			"priority",
			[]step{marked("a/1", 3, 1), {name: "a/2", cpu: 3, age: 9, priority: -1, preemptible: true}},
			[]step{{name: "a/3", cpu: 1, priority: 1}},
			[]string{"stop a/2"},
		},
		"not an equal":                     {"priority", []step{marked("a/1", 6, 1)}, []step{{name: "a/2", cpu: 1}}, nil},
		"not another tenant's by priority": {"priority", []step{marked("b/1", 6, 1)}, []step{{name: "a/1", cpu: 1, priority: 9}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := preemptingWorld(tc.allowed)
			w.running(tc.running...)
			w.queue(tc.waiting...)
			expect(t, w.cycle(), tc.want...)
		})
	}
}

func TestTheRoomGoesToTheJobThatItWasMadeFor(t *testing.T) {
	w := preemptingWorld("priority")
	w.cfg.MaxInFlight = 2
	w.running(many("a", 2, step{preemptible: true})...)
	w.queue(step{name: "a/urgent", priority: 1}, step{name: "b/1"})
	expect(t, w.cycle(), "stop a/1")

	for range 60 { // seconds in which the victim winds down
		w.now = w.now.Add(time.Second)
		d := w.cycle()
		expect(t, d)
		expectWait(t, d, "a/urgent", "being stopped")
	}
	w.pass(time.Second)
	expect(t, w.cycle(), "a/urgent")
}

func TestVictimsMustFreeANode(t *testing.T) {
	for cpu, want := range map[int64][]string{4: {"stop a/1"}, 64: {"a/urgent"}} {
		w := newWorld(func(c *api.Config) { c.Preemption = []string{"priority"} })
		w.nodeCPU, w.autoscales = 8, true
		w.running(many("a", 2, step{cpu: 4, preemptible: true})...)
		w.queue(step{name: "a/urgent", cpu: cpu, priority: 1})
		expect(t, w.cycle(), want...)
	}
}

func TestReclaimIsOnlyForLentQuota(t *testing.T) {
	w := preemptingWorld("reclaim")
	w.cfg.MaxInFlight = 1
	w.running(step{name: "b/1", cpu: 3, preemptible: true})
	w.queue(step{name: "a/1", cpu: 1})
	expect(t, w.cycle())
}
