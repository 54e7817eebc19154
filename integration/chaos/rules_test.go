package chaos

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func second(n int64) time.Time { return time.Unix(n, 0) }

// soundRecord has jobs a, b and c, reserved at second 1 and run in turn under a cap of 1.
func soundRecord() *record {
	r := newRecord()
	r.limits["main"] = limits{maxInFlight: 1, maxAttempts: 2, creationConcurrency: 1}
	for _, uuid := range []string{"a", "b", "c"} {
		r.jobs = append(r.jobs, standin.Job{
			UUID: uuid, State: standin.Finished, ExitStatus: new(0),
			Transitions: []standin.Transition{{State: standin.Reserved, At: second(1)}},
			Acquires:    []standin.Acquire{{At: second(20), AgentName: "main-" + uuid + "-pod", Won: true}},
		})
		r.changes = append(r.changes, created(uuid, "old", 2), change{ended: true, stack: "main", name: "main-" + uuid, job: uuid})
	}
	return r
}

func created(uuid, writer string, at int64) change {
	return change{at: second(at), stack: "main", name: "main-" + uuid, job: uuid, writer: writer, cores: 2}
}

// failedFor has Slipway fail job a, after some of its pods were deleted.
func failedFor(detail string, deletedPods ...string) func(*record) {
	return func(r *record) {
		r.jobs[0] = standin.Job{UUID: "a", State: standin.Finished, ExitStatus: new(-1), FinishedBy: "main-key", FinishDetail: detail}
		for _, pod := range deletedPods {
			r.deletedPods[pod] = "a"
		}
	}
}

// afterAFreeze has the old leader frozen from second 5 to 10, while the new one fills the cap.
func afterAFreeze(more ...change) func(*record) {
	return func(r *record) {
		r.freezes = []freeze{{process: "old", from: second(5), until: second(10)}}
		r.changes = append([]change{created("a", "new", 8)}, more...)
		r.jobs[1].Acquires, r.jobs[2].Acquires = nil, nil
	}
}

// twins gives job b these Jobs, and slots for both, around a freeze.
func twins(first, second change) func(*record) {
	return func(r *record) {
		afterAFreeze(first, second)(r)
		r.limits["main"] = limits{maxInFlight: 3, creationConcurrency: 1}
	}
}

func claimed(uuid, writer string, at int64) change {
	c := created(uuid, writer, at)
	c.name, c.warm = "main-warm", true
	return c
}

// seenLate has the record show, just after the freeze, a Job that came and went before it.
func seenLate(r *record) {
	r.changes = slices.Insert(r.changes, 0, created("c", "old", 6), change{ended: true, stack: "main", name: "main-c", job: "c"})
}

// sharing gives jobs a, b and c, of 2 cores each, these pipelines, and slots for all.
func sharing(ts tenants, pipelines ...string) func(*record) {
	return func(r *record) {
		r.limits["main"] = limits{maxInFlight: 3, creationConcurrency: 1, tenants: ts}
		for i, pipeline := range pipelines {
			r.jobs[i].Spec.Pipeline = pipeline
		}
	}
}

// alone gives all three jobs to a tenant with no cohort.
func alone(quota int) func(*record) { return sharing(tenants{"x": {quota: quota}}, "x", "x", "x") }

// lending has y, with a quota of 4, lend to x, with 2. Jobs a and b are x's.
func lending(borrowLimit, lendLimit int, pipelineOfC string) func(*record) {
	return sharing(tenants{
		"x": {quota: 2, cohort: "xy", borrowLimit: borrowLimit},
		"y": {quota: 4, cohort: "xy", lendLimit: lendLimit},
		"z": {quota: 9, cohort: "other", lendLimit: 9},
	}, "x", "x", pipelineOfC)
}

func allAtOnce(r *record) {
	r.changes = slices.DeleteFunc(r.changes, func(c change) bool { return c.ended })
}

func stopAgent(r *record) { r.jobs[0].ExitStatus, r.jobs[0].SignalReason = new(-1), "agent_stop" }

// secondPod gives job a's pod, of Job "first", a neighbour in this Job.
func secondPod(owner types.UID) func(*record) {
	return func(r *record) { r.owners = map[string]types.UID{"main-a-pod": "first", "main-a-other": owner} }
}

func cancelJob(r *record) { r.jobs[0].State, r.jobs[0].ExitStatus = standin.Canceled, nil }

func breakStep(r *record) { r.broken.Insert("a") }

func addSecondAgent(r *record) { r.jobs[0].Acquires = slices.Repeat(r.jobs[0].Acquires, 2) }

func grantOthersFinish(r *record) {
	r.jobs[0].FinishedBy, r.jobs[0].FinishDetail = "other-key", brokenKey
}

func reuseJob(r *record) {
	r.changes = append(r.changes, change{stack: "main", name: "main-a", job: "d"})
}

func reserveAtTheThaw(r *record) { r.jobs[1].Transitions[0].At = second(10) }

func askToFinish(stack string) func(*record) {
	return func(r *record) { r.finishes = []finishCall{{at: second(21), stack: stack, job: "a"}} }
}

// gang makes jobs a and b one step, with one group whose pods ran at second 19.
func gang(r *record) {
	for i, uuid := range []string{"a", "b"} {
		uid := types.UID(uuid)
		r.jobs[i].Spec.StepUUID, r.jobs[i].Spec.ParallelCount = "step", 2
		r.changes[2*i].uid, r.changes[2*i].group = uid, "group"
		r.owners["main-"+uuid+"-pod"], r.ranAt[uid] = uid, second(19)
	}
}

// brokenGang has Slipway fail job a for want of job b, to which something else happens.
func brokenGang(edit func(r *record, b *standin.Job)) func(*record) {
	return func(r *record) {
		gang(r)
		spec := r.jobs[0].Spec
		failedFor("Only 1 of the gang's 2 jobs became runnable")(r)
		r.jobs[0].Spec, r.jobs[0].Transitions = spec, []standin.Transition{{State: standin.Finished, At: second(30)}}
		edit(r, &r.jobs[1])
	}
}

func cancelledAt(at int64, hadAgent bool) func(*record, *standin.Job) {
	return func(r *record, job *standin.Job) {
		r.cancelled.Insert(job.UUID)
		job.State, job.Transitions = standin.Canceled, []standin.Transition{{State: standin.Canceled, At: second(at)}}
		if !hadAgent {
			job.Acquires = nil
		}
	}
}

func failedLikeTheFirst(r *record, job *standin.Job) {
	*job = r.jobs[0]
	job.UUID = "b"
}

func outOfAttempts(r *record, job *standin.Job) {
	failedLikeTheFirst(r, job)
	job.FinishDetail, r.deletedPods["main-b-1"], r.deletedPods["main-b-2"] = "The pod was deleted.", "b", "b"
}

func blameMember(rank int) func(*record) {
	return func(r *record) {
		r.jobs[1].Spec.ParallelIndex = 1
		r.jobs[0].FinishDetail = fmt.Sprintf("Member %d of the gang did not start. It has lost its last pod. The pod was deleted.", rank)
	}
}

// oneVolume gives every Job the same claim.
func oneVolume(r *record) {
	for i := range r.changes {
		r.changes[i].claim = "claim"
	}
}

func roomForAll(r *record) { r.limits["main"] = limits{maxInFlight: 3, creationConcurrency: 1} }

// mountedAt has pods of different Jobs run with the claim for a second, each from one of these.
func mountedAt(starts ...int64) func(*record) {
	return func(r *record) {
		for i, start := range starts {
			r.mounts[fmt.Sprint("pod-", i)] = mount{claim: "claim", owner: types.UID(fmt.Sprint(i)), from: second(start), until: second(start + 1)}
		}
	}
}

func TestRulesOnDoctoredRecords(t *testing.T) {
	const lost, overCap, taken = "no job is lost", "the cap holds", "no job is taken from its agent"
	const overQuota, apart = "quotas hold", "gangs start together"
	const twoAtOnce = "a job has one Job at a time"
	const shared, crosses = "no volume is shared", "no volume crosses trust"
	type edits = []func(*record)
	tests := map[string]struct {
		edits  edits
		breaks string
	}{
		"sound":                        {},
		"still waiting":                {edits{func(r *record) { r.jobs[0].State = standin.Scheduled }}, lost},
		"cancelled":                    {edits{cancelJob, func(r *record) { r.cancelled.Insert("a") }}, ""},
		"cancelled by nobody":          {edits{cancelJob}, lost},
		"agent stopped by a fault":     {edits{stopAgent, func(r *record) { r.deletedPods["main-a-pod"] = "a" }}, ""},
		"agent stopped by Slipway":     {edits{stopAgent, func(r *record) { r.deletedPods["main-a-earlier"] = "a" }}, lost},
		"agent stopped as a twin":      {edits{stopAgent, secondPod("first")}, ""},
		"agent stopped in a later Job": {edits{stopAgent, secondPod("earlier")}, lost},
		"attempts used up":             {edits{failedFor("The pod was deleted.", "main-a-1", "main-a-2")}, ""},
		"failed with an attempt left":  {edits{failedFor("The pod was deleted.", "main-a-1", "other-a-1")}, lost},
		"failed for the wrong cause":   {edits{failedFor("The pod was evicted.", "main-a-1", "main-a-2")}, lost},
		"broken step":                  {edits{breakStep, failedFor(brokenKey)}, ""},
		"broken step, wrong cause":     {edits{breakStep, failedFor("The pod was deleted.")}, lost},
		"sound step called broken":     {edits{failedFor(brokenKey)}, lost},
		"two agents":                   {edits{addSecondAgent}, "no job runs twice"},
		"finish under its own agent":   {edits{askToFinish("main")}, taken},
		"finish refused, other stack":  {edits{askToFinish("other")}, ""},
		"finish granted, other stack":  {edits{askToFinish("other"), breakStep, grantOthersFinish}, taken},
		"a Job used twice":             {edits{reuseJob}, "a Job has one job, ever"},
		"over the cap":                 {edits{func(r *record) { r.changes = slices.Delete(r.changes, 1, 2) }}, overCap},
		"late write":                   {edits{afterAFreeze(created("b", "old", 11))}, ""},
		"too many late writes":         {edits{afterAFreeze(created("b", "old", 11), created("c", "old", 11))}, overCap},
		"write long after the thaw":    {edits{afterAFreeze(created("b", "old", 30))}, overCap},
		"write by the new leader":      {edits{afterAFreeze(created("b", "new", 11))}, overCap},
		"write decided after the thaw": {edits{afterAFreeze(created("b", "old", 11)), reserveAtTheThaw}, overCap},
		"two Jobs for one job": {edits{func(r *record) {
			r.limits["main"] = limits{maxInFlight: 2}
			r.changes = append(r.changes, created("a", "old", 3), change{stack: "main", name: "main-a-2", job: "a"})
		}}, twoAtOnce},
		"late write beside a claim":      {edits{twins(claimed("b", "new", 9), created("b", "old", 11))}, ""},
		"claim beside a late write":      {edits{twins(created("b", "old", 11), claimed("b", "new", 12))}, twoAtOnce},
		"claim long after a late write":  {edits{twins(created("b", "old", 11), claimed("b", "new", 14))}, twoAtOnce},
		"claim beside a counted write":   {edits{twins(created("b", "old", 6), claimed("b", "new", 9))}, twoAtOnce},
		"claim beside the new leader's":  {edits{twins(created("b", "new", 11), claimed("b", "new", 12))}, twoAtOnce},
		"late write beside a cold Job":   {edits{twins(change{stack: "main", name: "main-b-2", job: "b"}, created("b", "old", 11))}, twoAtOnce},
		"late write in a lagging record": {edits{afterAFreeze(created("b", "old", 11)), seenLate}, ""},
		"quota used in turn":             {edits{alone(2)}, ""},
		"quota used in full":             {edits{alone(6), allAtOnce}, ""},
		"over the quota":                 {edits{alone(5), allAtOnce}, overQuota},
		"borrowed to the limits":         {edits{lending(4, 4, "x"), allAtOnce}, ""},
		"over the borrow limit":          {edits{lending(3, 4, "x"), allAtOnce}, overQuota},
		"over the lend limit":            {edits{lending(4, 3, "x"), allAtOnce}, overQuota},
		"lender uses the rest":           {edits{lending(4, 4, "y"), allAtOnce}, ""},
		"lender uses what is lent":       {edits{lending(4, 4, "y"), allAtOnce, func(r *record) { r.changes[2].cores = 3 }}, overQuota},
		"late write over the quota":      {edits{alone(2), afterAFreeze(created("b", "old", 11))}, ""},
		"two late writes over the quota": {edits{alone(2), afterAFreeze(created("b", "old", 11), created("c", "old", 11))}, overQuota},
		"new leader over the quota":      {edits{alone(2), afterAFreeze(created("b", "new", 11))}, overQuota},
		"100 notifications":              {edits{func(r *record) { r.notifications["a"] = 100 }}, ""},
		"101 notifications":              {edits{func(r *record) { r.notifications["a"] = 101 }}, "notifications stay within limit"},
		"leftover":                       {edits{func(r *record) { r.leftovers = []string{"pods/main-a-pod"} }}, "nothing is left behind"},
		"owned leftover":                 {edits{func(r *record) { r.ownedLeftovers = []string{"deployments/web"} }}, "no owned object is left"},
		"gang":                           {edits{gang}, ""},
		"member's pod ran late":          {edits{gang, func(r *record) { r.ranAt["b"] = second(21) }}, apart},
		"member's pod never ran":         {edits{gang, func(r *record) { delete(r.ranAt, "b") }}, apart},
		"members in two groups":          {edits{gang, func(r *record) { r.changes[2].group = "other" }}, apart},
		"member cancelled in the queue":  {edits{brokenGang(cancelledAt(2, false))}, ""},
		"member cancelled too late":      {edits{brokenGang(cancelledAt(31, false))}, lost},
		"member cancelled as it ran":     {edits{brokenGang(cancelledAt(25, true))}, lost},
		"member out of attempts":         {edits{brokenGang(outOfAttempts)}, ""},
		"member lost its last pod":       {edits{brokenGang(outOfAttempts), blameMember(1)}, ""},
		"the wrong member is named":      {edits{brokenGang(outOfAttempts), blameMember(0)}, lost},
		"members blame each other":       {edits{brokenGang(failedLikeTheFirst)}, lost},
		"volume handed on":               {edits{oneVolume, mountedAt(2, 4), roomForAll}, ""},
		"volume of two Jobs":             {edits{oneVolume, roomForAll, allAtOnce}, shared},
		"volume of two pods":             {edits{oneVolume, mountedAt(2, 2)}, shared},
		"volume of two pipelines":        {edits{oneVolume, func(r *record) { r.jobs[1].Spec.Pipeline = "other" }}, crosses},
		"volume of main and a branch":    {edits{oneVolume, func(r *record) { r.jobs[1].Spec.Branch = "main" }}, crosses},
		"volume of a fork":               {edits{oneVolume, func(r *record) { r.jobs[0].Spec.PullRequestRepo = "fork" }}, crosses},
		"volume left":                    {edits{func(r *record) { r.leftoverClaims = []string{"claim"} }}, "no volume is leaked"},
		"too many held":                  {edits{func(r *record) { r.holds = []hold{{stack: "main", together: 2}} }}, "held pods leave slots"},
		"idle slot":                      {edits{func(r *record) { r.finalLoad = map[string]int{"main": 0} }}, "no slot leaks"},
		"panic":                          {edits{func(r *record) { r.crashes = []string{"panic: nil map"} }}, "no process crashes"},
		"missed Job":                     {edits{func(r *record) { r.changes = r.changes[2:] }}, "the record has no gaps"},
	}

	neverBroken := sets.KeySet(rules)
	for name, test := range tests {
		neverBroken.Delete(test.breaks)
		t.Run(name, func(t *testing.T) {
			r := soundRecord()
			for _, edit := range test.edits {
				edit(r)
			}
			want := slices.DeleteFunc([]string{test.breaks}, func(rule string) bool { return rule == "" })
			breaches := check(r)
			if diff := cmp.Diff(want, slices.Collect(maps.Keys(breaches)), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("broken rules (-want +got):\n%s%v", diff, breaches)
			}
		})
	}
	if neverBroken.Len() > 0 {
		t.Errorf("no case shows that these rules can fail: %q", sets.List(neverBroken))
	}
}
