package integration

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

func TestSingleJobGetsTheNextSlotDuringAFlood(t *testing.T) {
	w := newPausedWorld(t)
	history, flood := w.recordJobs(), w.stepsIn("monorepo", "", 2000)
	w.start(w.addNodes(simnode.Options{}) + "max-in-flight: 2\nfair-share: pipeline")
	w.awaitState(flood[0], standin.Running)
	w.awaitState(flood[1], standin.Running)

	single := w.stepIn("docs", "")
	w.waitsInBuildkite(single, "Waiting for a free slot")
	w.finish(flood[0])
	w.eventually("the slot is taken", func() bool { return len(history.created()) > 2 })
	if next := history.created()[2]; next != single {
		w.Fatalf("the slot went to a job of %s", w.buildkite.Job(next).Spec.Pipeline)
	}
	w.finish(single)
}

// Time passes in ticks in which every slot is full, so that the machine's speed does not count.
// The jobs differ in length, so that taking turns by weight would not pass.
func TestUsageFollowsWeights(t *testing.T) {
	const slots, ticks, want, tolerance = 12, 7, 3.0, 0.1
	lengths := map[string]int{"major": 1, "minor": 3} // in ticks
	w := newPausedWorld(t)
	w.stepsIn("minor", "", slots*ticks)
	w.stepsIn("major", "", slots*ticks)
	w.start(w.addNodes(simnode.Options{}) + fmt.Sprintf("max-in-flight: %d\n", slots) +
		"tenants: [{name: major, match: [major], weight: 3}, {name: minor, match: [minor]}]")

	usage, ages := map[string]float64{}, map[string]int{}
	for range ticks {
		var done []string
		for _, job := range w.awaitRunningJobs(slots) {
			usage[job.Spec.Pipeline]++
			ages[job.UUID]++
			if ages[job.UUID] == lengths[job.Spec.Pipeline] {
				done = append(done, job.UUID)
			}
		}
		w.finish(done...)
	}
	if ratio := usage["major"] / usage["minor"]; math.Abs(ratio/want-1) > tolerance {
		w.Errorf("usage is %v, or %.2f to 1; want within %.0f%% of %.0f", usage, ratio, 100*tolerance, want)
	}
}

func (w *world) awaitRunningJobs(n int) (running []standin.Job) {
	w.Helper()
	w.eventually(fmt.Sprint(n, " jobs run"), func() bool {
		running = slices.DeleteFunc(w.buildkite.Jobs(), func(j standin.Job) bool { return j.State != standin.Running })
		return len(running) == n
	})
	return running
}
