package chaos

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// jobsPerDisruption is how many jobs of a long run there are to each disruption.
const jobsPerDisruption = 130

func TestChaos(t *testing.T) {
	t.Logf("to repeat these faults: make chaos SEED=%d JOBS=%d WARM=%d", *seed, *jobCount, *warmPods)
	r := newRun(t)
	r.buildkite.SetFault(r.meddle)
	main := r.addStack("main", limits{maxInFlight: 20, maxAttempts: 3, creationConcurrency: 5, tenants: runTenants})
	main.addReplica(warmConfig())
	main.addReplica(warmConfig())
	r.addStack("other", limits{maxInFlight: 6, maxAttempts: 3, creationConcurrency: 5, tenants: runTenants}).addReplica(nil)

	plan := r.planDisruptions()
	for i, d := range plan {
		size := (*jobCount + i) / len(plan)
		r.queueSteps(size)
		// Jobs that stay in the queue are for the rules to report.
		r.await(func() bool { return r.countJobs(isWaiting) <= size*3/4 })
		began := time.Now()
		d.strike(r, main)
		t.Logf("disruption %d of %d: %s, for %.1fs", i+1, len(plan), d.name, time.Since(began).Seconds())
		r.await(func() bool { return r.countJobs(isWaiting) <= size/4 })
	}
	r.await(func() bool { return r.countJobs(isUnfinished) == 0 })
	r.measureFinalLoad()
	main.withdrawBudget()

	final := r.conclude()
	summarize(t, final)
	requireBorrowing(t, final)
	requireGroups(t, final)
	requireVolumes(t, final)
	requireHolds(t, final)
	if *warmPods > 0 && (final.claims() == 0 || final.learnedClaims() == 0) {
		t.Errorf("%d jobs got a warm pod, and %d a learned one; want some of each", final.claims(), final.learnedClaims())
	}
	for rule, breaches := range check(final) {
		const mostShown = 10
		for _, breach := range breaches[:min(len(breaches), mostShown)] {
			t.Errorf("%s (%d breaches): %s", rule, len(breaches), breach)
		}
	}
}

// warmConfig has listed pods age while the run lasts, and go when it is over. Steps with a class or a cache get learned ones.
func warmConfig() config {
	if *warmPods == 0 {
		return nil
	}
	return config{
		"warm-pods":   []config{{"count": *warmPods, "max-age": "20s", "idle-after": "5s"}},
		"warm-budget": config{"pods": *warmPods},
	}
}

// planDisruptions has every disruption at least once.
func (r *run) planDisruptions() []disruption {
	plan := make([]disruption, max(len(disruptions), *jobCount/jobsPerDisruption))
	for i := range plan {
		plan[i] = disruptions[i%len(disruptions)]
	}
	r.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan
}

func (r *run) measureFinalLoad() {
	load, slots := map[string]int{}, 0
	for _, s := range r.stacks {
		load[s.name] = 0
		slots += s.limits.maxInFlight
	}
	for _, agent := range r.runAtOnce(slots) {
		load[stackOf(agent.AgentName)]++
	}
	r.note(func(rec *record) { rec.finalLoad = load })
}

// runAtOnce queues endless jobs and cancels them once all are running. It returns the agents that came.
func (r *run) runAtOnce(n int) (agents []standin.Acquire) {
	var jobs []string
	for range n {
		jobs = append(jobs, r.queueJob(&script{lengths: map[stage]time.Duration{working: time.Hour}}, standin.JobSpec{}))
	}
	r.await(func() bool {
		agents = nil
		for _, job := range jobs {
			agents = append(agents, winners(r.buildkite.Job(job))...)
		}
		return len(agents) == n
	})
	for _, job := range jobs {
		cancel(r, job, nil)
	}
	return agents
}

func summarize(t *testing.T, r *record) {
	endings, ranOn, turnedAway := map[string]int{}, map[string]int{}, 0
	for _, job := range r.jobs {
		endings[ending(r, job)]++
		for _, agent := range winners(job) {
			ranOn[stackOf(agent.AgentName)]++
		}
		turnedAway += len(job.Acquires) - len(winners(job))
	}
	t.Logf("%d jobs: %v; run by stack: %v", len(r.jobs), endings, ranOn)
	mostNotifications := slices.Max(append(slices.Collect(maps.Values(r.notifications)), 0))
	t.Logf("%d Jobs, %d of them warm and %d of those learned, %d pods deleted, %d agents turned away, "+
		"%d writes under way in a freeze, at most %d notifications for a job",
		r.createdJobs(""), r.claims(), r.learnedClaims(), len(r.deletedPods), turnedAway, r.lateWrites().Len(), mostNotifications)
}

func ending(r *record, job standin.Job) string {
	switch {
	case job.Passed():
		return "passed"
	case job.FinishedBy != "" && r.broken.Has(job.UUID):
		return "broken"
	case blamesItsGang(job), r.blamedFor(job) != job.UUID:
		return "gang-broken"
	case job.FinishedBy != "":
		return "out-of-attempts"
	case r.wasStoppedByAFault(job):
		return "deleted-while-running"
	}
	return string(job.State)
}

// With no election and an id each, two controllers both fill the cap of their namespace.
func TestCheckerCatchesTwoLeaders(t *testing.T) {
	const maxInFlight = 2
	r := newRun(t)
	s := r.addStack("split", limits{maxInFlight: maxInFlight, maxAttempts: 1, creationConcurrency: 1})
	s.addReplica(config{"leader-election": false, "id": "split-a"})
	s.addReplica(config{"leader-election": false, "id": "split-b"})
	r.runAtOnce(2 * maxInFlight)

	if breaches := check(r.conclude()); len(breaches) != 1 || len(breaches["the cap holds"]) != maxInFlight {
		t.Errorf("breaches = %q, want %d of the cap and no other", breaches, maxInFlight)
	}
}
