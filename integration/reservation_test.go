package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const (
	invalidStep = "podSpec: 7"
	// longReservations outlast a test's patience, so a job that stays reserved fails the test.
	longReservations = "reservation-expiry-seconds: 3600\n"
)

func reservationsOf(length time.Duration) string {
	return fmt.Sprintf("reservation-expiry-seconds: %.0f\n", length.Seconds())
}

// letPass gives a controller the time to do something that it must not.
func (w *world) letPass(length time.Duration) { sleep(w.Context(), length) }

func sleep(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

// Buildkite does not promise to refuse a finish for a job that an agent has, so sending one is the fault.
func TestUnansweredFinishIsNotRepeatedAfterItsReservation(t *testing.T) {
	w := newControlPlaneWorld(t)
	const reservation, timeout = 5 * time.Second, 7 * time.Second
	w.start(w.simulate(simnode.Options{}) + reservationsOf(reservation) + fmt.Sprint("http-timeout: ", timeout))

	var finishing, taken atomic.Bool
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		switch {
		case call.Endpoint == standin.StackFinish:
			finishing.Store(true)
			if state := w.buildkite.Job(call.Job).State; state != standin.Reserved {
				t.Errorf("the controller asked to finish a job that is %s", state)
			}
			return standintest.Fault{Hang: true}
		case call.Endpoint == standin.StackReserve && finishing.Load() && !taken.Load():
			return standintest.Fault{Status: http.StatusServiceUnavailable} // so that the reservation lapses
		}
		return standintest.Fault{}
	})
	uuid := w.step("true", invalidStep)
	w.eventually("the controller tries to fail the job", finishing.Load)
	w.awaitState(uuid, standin.Scheduled)
	w.acquireElsewhere(uuid)
	taken.Store(true)

	w.letPass(timeout)
	w.passes(w.step("true", ""))
}

func TestHangingFinishesStopNoValidJob(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.start(w.simulate(simnode.Options{}) + "http-timeout: 10m")
	before := w.buildkite.Calls(standin.StackFinish)
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		return standintest.Fault{Hang: call.Endpoint == standin.StackFinish}
	})
	invalid := w.stepsIn("broken", invalidStep, 60)
	w.eventually("a finish hangs", func() bool { return w.buildkite.Calls(standin.StackFinish) > before })

	w.passesOnce(w.stepsIn("sound", "", 3)...)
	w.buildkite.SetFault(nil)
	for _, uuid := range invalid {
		w.endsWith(uuid, -1, "podSpec")
	}
}

var jobNamePattern = regexp.MustCompile(`buildkite-([0-9a-f-]{36})`)

// requireReservedCreates fails the test if a Job is requested for a job that is not reserved.
// Each request is then delayed. It returns how many there have been.
func (t *tap) requireReservedCreates(delay time.Duration) *atomic.Int32 {
	var creates atomic.Int32
	t.refuse(func(r *http.Request) bool {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/jobs") || r.URL.Query().Has("dryRun") {
			return false
		}
		name := jobNamePattern.FindSubmatch(peekBody(r))
		if name == nil {
			return true // the controller broke off its request
		}
		creates.Add(1)
		if job := t.buildkite.Job(string(name[1])); job.State != standin.Reserved {
			t.Errorf("a Job was requested for job %s, which is %s", job.UUID, job.State)
		}
		sleep(r.Context(), delay)
		return false
	})
	return &creates
}

// peekBody returns a request's body, and leaves it to be read again.
func peekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // a body that is cut short fails later
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

func TestNoJobIsCreatedAfterItsReservation(t *testing.T) {
	t.Parallel()
	const reservation, jobs = 6 * time.Second, 12
	start := func(w *world) (*tap, string) {
		return w.tap(), w.simulate(simnode.Options{}) + reservationsOf(reservation) + "job-creation-concurrency: 1"
	}
	allPass := func(w *world, uuids []string, creates *atomic.Int32) {
		for _, uuid := range uuids {
			w.passes(uuid)
		}
		if creates.Load() < jobs {
			w.Errorf("the test saw %d creates for %d jobs", creates.Load(), jobs)
		}
	}

	t.Run("creates are slow", func(t *testing.T) {
		w := newControlPlaneWorld(t)
		tap, config := start(w)
		creates := tap.requireReservedCreates(time.Second)
		uuids := w.stepsIn("pipeline", "", jobs)
		tap.start(config)
		allPass(w, uuids, creates)
	})
	t.Run("the quota on Jobs is full", func(t *testing.T) {
		w := newControlPlaneWorld(t)
		tap, config := start(w)
		creates := tap.requireReservedCreates(0)
		tap.start(config)
		w.setQuota("count/jobs.batch", "1")
		uuids := w.stepsIn("pipeline", "", jobs)
		w.eventually("a create is refused", func() bool { return creates.Load() > 1 })
		w.letPass(2 * reservation)
		w.deleteQuota()
		allPass(w, uuids, creates)
	})
}

func TestDelayedRenewalDoesNotUndoAGiveBack(t *testing.T) {
	w := newControlPlaneWorld(t)
	// The first renewal lands after the give-back, or after longestDelay if the give-back waits for it.
	const longestDelay = 8 * time.Second
	givenBack, markGivenBack := context.WithCancel(t.Context())
	defer markGivenBack()
	var first sync.Once
	var landed atomic.Bool
	w.mux.HandleFunc("PUT /v3/stacks/{stack}/scheduled-jobs/batch-reserve", func(rw http.ResponseWriter, r *http.Request) {
		var asked struct {
			Seconds int `json:"reservation_expiry_seconds"`
		}
		_ = json.Unmarshal(peekBody(r), &asked) // the stand-in judges it
		switch asked.Seconds {
		case 1:
			defer markGivenBack()
		case 3600:
			first.Do(func() { sleep(givenBack, longestDelay) })
			defer landed.Store(true)
		}
		w.buildkite.ServeHTTP(rw, r)
	})
	w.start(longReservations + "shared-queue: true\nshared-queue-give-back-after: 7s\nshared-queue-fail-after: 1h")

	uuid := w.step("true", "podSpecPatch: {nodeSelector: {size: none}}")
	w.eventually("the renewal has landed", landed.Load)
	w.shows(uuid, "Given back for another cluster to take")
	w.awaitState(uuid, standin.Scheduled)
}

// deleteJob deletes a job's Job as kubectl does.
func (w *world) deleteJob(uuid string) {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	w.must(w.k8s.BatchV1().Jobs(w.namespace).Delete(w.Context(), w.jobsOf(uuid)[0].Name, options))
}

func TestRunningJobThatIsDeletedByHandSaysSo(t *testing.T) {
	w := newPausedWorld(t)
	w.start(w.addNodes(simnode.Options{}))
	uuid := w.runningIn("pipeline", "")
	w.deleteJob(uuid)
	w.isStopped(uuid)
	w.shows(uuid, "was deleted")
}

func TestPendingJobThatIsDeletedByHandIsOfferedAgain(t *testing.T) {
	w := newControlPlaneWorld(t)
	var pods atomic.Int32
	firstNeverStarts := func(ctx context.Context, _ *corev1.Pod) {
		if pods.Add(1) == 1 {
			<-ctx.Done()
		}
	}
	w.start(w.simulate(simnode.Options{Prepare: firstNeverStarts}) + longReservations)
	uuid := w.step("true", "")
	w.eventually("the pod has a node", func() bool { return pods.Load() > 0 })
	w.await(uuid, "is reserved for long", func(j standin.Job) bool { return time.Until(j.ReservedUntil) > patience })

	w.deleteJob(uuid)
	w.passesOnce(uuid)
}
