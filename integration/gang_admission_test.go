package integration

import (
	"sync/atomic"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

func TestGangIsAdmittedAllOrNoneAheadOfLaterJobs(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	history := w.recordJobs()
	w.start(w.config + "max-in-flight: 3")
	earlier := []string{w.runningIn("web", ""), w.runningIn("web", "")}
	members := w.queueGang(3, "")
	w.waitsInBuildkite(members[0], "slot")
	later := w.stepIn("web", "")

	w.finish(earlier[0])
	w.waitsInBuildkite(later, "Waiting")
	if history.hasAnyOf(members) {
		t.Fatal("a member got a Job with two slots free")
	}
	w.finish(earlier[1])
	w.awaitAllRunning(members...)
	w.ranTogether(members...)
	w.finish(later)
	if peak := history.peak(); peak != 3 {
		t.Errorf("up to %d Jobs were unfinished at once, want 3", peak)
	}
}

func TestGangIsFoundBeyondThePlanningWindow(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	specs := w.gangSpecs(2, "")
	var lastWasRead atomic.Bool
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		lastWasRead.CompareAndSwap(false, call.Job == specs[1].UUID)
		return standintest.Fault{}
	})
	w.start(w.config + "max-in-flight: 2\njob-creation-concurrency: 1")
	earlier := []string{w.runningIn("web", ""), w.runningIn("web", "")}
	first := w.queue(specs[0])
	w.stepsIn(w.buildkite.Job(first).Spec.Pipeline, "", 10) // which would keep any slot that they got
	last := w.queue(specs[1])
	w.eventually("the last member has been read", lastWasRead.Load)

	w.finish(earlier...)
	w.ranTogether(first, last)
}

func TestGangThatCouldNeverFitFails(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	w.start(w.config + "max-in-flight: 2\ntenants: [{name: all, match: [pipeline], quota: {cpu: 3}}]")
	for _, member := range w.queueGang(3, "") {
		w.failsWithoutAJob(member, "needs 3 slots at once")
	}
	for _, member := range w.queueGang(2, needsCores(2)) {
		w.failsWithoutAJob(member, "4 of cpu", "tenant all")
	}
}

func TestGangWhoseMembersNeverAllComeFails(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	members := w.queueEach(w.gangSpecs(3, "")[:2])
	w.start(w.config + "gang-timeout: 2s")
	for _, member := range members {
		w.failsWithoutAJob(member, "Only 2 of the gang's 3 jobs became runnable", "concurrency group")
	}
}

func TestGangWithAMemberThatAnotherClusterReservedFirst(t *testing.T) {
	for name, taken := range map[string]int{"the lowest rank": 0, "another rank": 1} {
		t.Run(name, func(t *testing.T) {
			w := newGangWorld(t, simnode.Options{})
			history, members := w.recordJobs(), w.queueGang(3, "")
			w.holdFirstReservation(func() { w.start(w.config) }, func() { w.reserveAsOldController(600, members[taken]) })

			w.shows(members[2], "Waiting for")
			w.awaitState(members[1-taken], standin.Scheduled)
			w.awaitState(members[2], standin.Scheduled)
			if wasReserved := w.buildkite.Job(members[2]).ReservedBy != ""; wasReserved != (taken != 0) {
				t.Errorf("the last rank was reserved: %t; want that only with the lowest in hand", wasReserved)
			}
			if history.hasAnyOf(members) {
				t.Fatal("a part of the gang got Jobs")
			}

			w.reserveAsOldController(1, members[taken])
			w.ranTogether(members...)
		})
	}
}

// holdFirstReservation calls meanwhile between a controller's decision and its first reservation.
func (w *world) holdFirstReservation(start, meanwhile func()) {
	var calls atomic.Int32
	resume := make(chan struct{})
	defer close(resume)
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		if call.Endpoint == standin.StackReserve && call.Stack != oldID {
			calls.Add(1)
			<-resume
		}
		return standintest.Fault{}
	})
	start()
	w.eventually("the controller asks for a reservation", func() bool { return calls.Load() > 0 })
	meanwhile()
}
