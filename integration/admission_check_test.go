package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

const checkSaysReady = `{"state": "ready"}`

// checkEndpoint is an admission check that keeps what it was asked.
type checkEndpoint struct {
	url string

	mu    sync.Mutex
	asked []question
}

type question struct {
	at   time.Time
	body map[string]any
}

// serveCheck answers with the JSON that answer returns for the nth question, from 1.
func (w *world) serveCheck(answer func(n int) string) *checkEndpoint {
	c, mux := &checkEndpoint{}, http.NewServeMux()
	mux.HandleFunc("POST /", func(rw http.ResponseWriter, r *http.Request) {
		q := question{at: time.Now()}
		if err := json.NewDecoder(r.Body).Decode(&q.body); err != nil {
			http.Error(rw, err.Error(), http.StatusBadRequest)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.asked = append(c.asked, q)
		_, _ = io.WriteString(rw, answer(len(c.asked)))
	})
	c.url = w.serve(mux)
	return c
}

func (c *checkEndpoint) questions() []question {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.asked)
}

func TestCheckIsToldOfTheJob(t *testing.T) {
	w := newControlPlaneWorld(t)
	check := w.serveCheck(func(int) string { return checkSaysReady })
	config := fmt.Sprintf("tags: [os=linux]\ntenants: [{name: web, match: [shop]}]\nadmission-checks: [{name: budget, url: %q}]", check.url)
	w.start(w.simulate(simnode.Options{}) + config)
	uuid := w.queue(standin.JobSpec{
		Command: "true", Pipeline: "shop", Branch: "release", StepKey: "deploy",
		Tags: []string{"os=linux"}, Priority: 2, Plugins: w.plugins(needsCores(2)),
	})
	w.passesOnce(uuid)

	want := []question{{body: map[string]any{
		"job": map[string]any{
			"uuid": uuid, "pipeline": "shop", "branch": "release", "stepKey": "deploy", "priority": 2.0,
			"queue": standin.DefaultQueue, "tags": []any{"os=linux"},
			"buildUrl": "https://buildkite.invalid/acme/shop/builds/1",
		},
		"tenant":   "web",
		"requests": map[string]any{"cpu": "2", "pods": "1"},
	}}}
	if diff := cmp.Diff(want, check.questions(), cmp.AllowUnexported(question{}), cmpopts.IgnoreTypes(time.Time{})); diff != "" {
		w.Errorf("questions (-want +got):\n%s", diff)
	}
}

func TestAnswersOfChecks(t *testing.T) {
	w := newControlPlaneWorld(t)
	var thawed atomic.Bool
	freeze := w.serveCheck(func(int) string {
		if thawed.Load() {
			return checkSaysReady
		}
		return `{"state": "pending", "message": "frozen until Monday"}`
	})
	busy := w.serveCheck(func(n int) string {
		if n > 1 {
			return checkSaysReady
		}
		return `{"state": "retry", "retryAfterSeconds": 7}`
	})
	budget := w.serveCheck(func(int) string { return `{"state": "reject", "message": "the budget is spent"}` })
	w.start(w.simulate(simnode.Options{}) + fmt.Sprintf(`
admission-checks:
  - {name: freeze, match: [pending], url: %q}
  - {name: busy, match: [retry], url: %q}
  - {name: budget, match: [reject], url: %q}`, freeze.url, busy.url, budget.url))
	pending, retried, rejected := w.stepIn("pending", ""), w.stepIn("retry", ""), w.stepIn("reject", "")

	w.failsWithoutAJob(rejected, "admission check budget", "the budget is spent")
	w.waitsInBuildkite(pending, "admission check freeze")
	w.shows(pending, "frozen until Monday")
	thawed.Store(true)
	w.passesOnce(pending, retried)
	w.wasLeftAloneFor(freeze, 5*time.Second)
	w.wasLeftAloneFor(busy, 7*time.Second)
}

func (w *world) wasLeftAloneFor(check *checkEndpoint, least time.Duration) {
	w.Helper()
	asked := check.questions()
	if len(asked) < 2 {
		w.Fatalf("the check was asked %d times, want it asked again", len(asked))
	}
	if gap := asked[1].at.Sub(asked[0].at); gap < least {
		w.Errorf("the check was asked again after %v, want at least %v", gap, least)
	}
}

func TestHangingCheckHoldsUpOnlyItsOwnJobs(t *testing.T) {
	w := newControlPlaneWorld(t)
	hanging := w.serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { hang(rw, r, nil) }))
	sound := w.serveCheck(func(int) string { return checkSaysReady })
	stuck := w.stepsIn("deploy", "", 100) // more than there are slots or workers
	w.start(w.simulate(simnode.Options{}) + fmt.Sprintf(`
max-in-flight: 1
admission-checks:
  - {name: slow, match: [deploy], url: %q, timeout: 1h}
  - {name: sound, match: [checked], url: %q}`, hanging, sound.url))

	w.waitsInBuildkite(stuck[0], "admission check slow")
	w.passesOnce(w.stepIn("unchecked", ""), w.stepIn("checked", ""))
	w.waitsInBuildkite(stuck[0], "admission check slow")
}

func TestChecksThatGiveNoAnswer(t *testing.T) {
	w := newControlPlaneWorld(t)
	hanging := w.serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { hang(rw, r, nil) }))
	failing := w.serve(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		http.Error(rw, checkSaysReady, http.StatusBadGateway)
	}))
	garbled := w.serveCheck(func(int) string { return `{"state": "maybe"}` })
	w.start(w.simulate(simnode.Options{}) + fmt.Sprintf(`
admission-checks:
  - {name: lenient, match: [lenient], url: %q, timeout: 200ms, on-failure: ready}
  - {name: strict, match: [strict], url: %q, on-failure: reject}
  - {name: patient, match: [patient], url: %q}`, hanging, failing, garbled.url))
	lenient, strict, patient := w.stepIn("lenient", ""), w.stepIn("strict", ""), w.stepIn("patient", "")

	w.passesOnce(lenient)
	w.failsWithoutAJob(strict, "admission check strict")
	w.waitsInBuildkite(patient, "admission check patient")
}
