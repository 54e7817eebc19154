package standin_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestAcquireSucceedsOnce(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.withAgentToken("POST /v3/register", `{"meta_data":["queue=unknown"]}`).is(422)
	h.register("s")
	h.AddJob(standin.JobSpec{UUID: "j", Env: map[string]string{"BUILDKITE_JOB_ID": "forged"}, Step: []byte(`{"signature":{}}`)})
	h.reserve("s", "j", 60)
	winner, loser := h.connectAgent(), h.connectAgent()
	h.call(winner, "PUT /v3/jobs/j/acquire", "").is(http.StatusOK).
		has(`"BUILDKITE_JOB_ID":"j"`).has(`"BUILDKITE_AGENT_META_DATA_K8S_NODE":"n"`).has(`"step":{"signature":{}}`)
	h.call(loser, "PUT /v3/jobs/j/acquire", "").is(422)
	h.call(loser, "PUT /v3/jobs/j/start", "{}").is(http.StatusNotFound)
	h.withAgentToken("POST /v3/stacks/s/jobs/j/finish", `{"detail":"d"}`).is(422)
	h.clock.Step(2 * time.Minute) // past the reservation
	h.wantState("j", standin.Accepted)
	if a := h.Job("j").Acquires; len(a) != 2 || !a[0].Won || a[1].Won {
		t.Errorf("acquires = %+v, want a win and a loss", a)
	}
}

func TestHowARunningJobEnds(t *testing.T) {
	for _, tc := range []struct {
		name      string
		interrupt func(h *harness, uuid string)
		polled    standin.State
		final     standin.State
	}{
		{"by itself", func(*harness, string) {}, standin.Running, standin.Finished},
		{"cancelled", func(h *harness, uuid string) { h.Cancel(uuid) }, standin.Canceling, standin.Canceled},
		{"timed out", func(h *harness, _ string) { h.clock.Step(time.Minute) }, standin.TimingOut, standin.TimedOut},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHarness(t, standin.Options{})
			_, agent, job := h.startJob(standin.JobSpec{UUID: "j", Timeout: time.Minute})
			tc.interrupt(h, "j")
			h.call(job, "GET /v3/jobs/j", "").has(`"` + string(tc.polled) + `"`)
			h.call(job, "PUT /v3/jobs/j/finish", `{"exit_status":3}`).is(http.StatusBadRequest)
			h.call(job, "PUT /v3/jobs/j/finish", `{"exit_status":"3"}`).is(http.StatusOK)
			h.call(job, "GET /v3/jobs/j", "").is(http.StatusUnauthorized)
			h.call(agent, "PUT /v3/jobs/j/finish", `{"exit_status":"0"}`).is(422)
			if j := h.Job("j"); j.State != tc.final || *j.ExitStatus != 3 {
				t.Errorf("ended %s with %d, want %s with 3", j.State, *j.ExitStatus, tc.final)
			}
		})
	}
}

func TestSilentAgentIsLostAndWakesAWaiter(t *testing.T) {
	h := newHarness(t, standin.Options{})
	uuid, agent, _ := h.startJob(standin.JobSpec{})
	h.clock.Step(3 * time.Minute)
	h.call(agent, "POST /v3/heartbeat", "{}").is(http.StatusOK)
	h.clock.Step(3 * time.Minute)
	h.wantState(uuid, standin.Running)

	j, err := h.Wait(t.Context(), uuid, func(j standin.Job) bool {
		go h.clock.Step(time.Minute)
		return j.Over()
	})
	if err != nil || j.State != standin.Finished || *j.ExitStatus != -1 {
		t.Errorf("ended as %+v, %v; want finished with -1", j, err)
	}
	h.call(agent, "POST /v3/heartbeat", "{}").is(http.StatusUnauthorized)
}

func TestLogIsAssembledWhereverItIsCut(t *testing.T) {
	const raw = "\x1b_bk;t=1700000000000\aone\x1b[0m\n\x1b_bk;t=1700000000001\atwo\n"
	for cut := 1; cut < len(raw); cut++ {
		h := newHarness(t, standin.Options{})
		uuid, _, job := h.startJob(standin.JobSpec{})
		h.chunk(job, uuid, cut, raw[cut:]).is(http.StatusOK)
		h.chunk(job, uuid, 0, raw[:cut]).is(http.StatusOK)
		h.chunk(job, uuid, 0, raw[:cut]).is(http.StatusOK)
		h.call(job, "PUT /v3/jobs/"+uuid+"/finish", `{"exit_status":"0"}`)

		if log := h.Job(uuid).Log; log != "one\x1b[0m\ntwo\n" {
			t.Fatalf("cut at %d: log = %q", cut, log)
		}
	}
}

func TestMetaDataIsSharedWithinABuild(t *testing.T) {
	h := newHarness(t, standin.Options{})
	_, _, a := h.startJob(standin.JobSpec{UUID: "a"})
	_, _, b := h.startJob(standin.JobSpec{UUID: "b"})
	_, _, c := h.startJob(standin.JobSpec{UUID: "c", BuildNumber: 2})
	h.call(a, "POST /v3/jobs/a/data/set", `{"key":"k","value":""}`).is(422)
	h.call(a, "POST /v3/jobs/a/data/set", `{"key":"k","value":"v"}`).is(http.StatusOK)
	h.call(b, "POST /v3/jobs/b/data/get", `{"key":"k"}`).has(`"value":"v"`)
	h.call(c, "POST /v3/jobs/c/data/get", `{"key":"k"}`).is(http.StatusNotFound)
	h.call(c, "POST /v3/jobs/c/data/exists", `{"key":"k"}`).has(`false`)
	h.call(c, "POST /v3/builds/"+h.JobContext("a").BuildUUID+"/data/keys", "").has(`["k"]`)
}

func TestUploadIsAppliedOnce(t *testing.T) {
	var h *harness
	h = newHarness(t, standin.Options{OnUpload: func(u standin.Upload) error {
		if u.Replace {
			return errors.New("not that")
		}
		h.AddJob(standin.JobSpec{})
		return nil
	}})
	_, _, job := h.startJob(standin.JobSpec{UUID: "j"})
	for range 2 {
		h.call(job, "POST /v3/jobs/j/pipelines?async=true", `{"uuid":"1","pipeline":{}}`).is(http.StatusCreated)
	}
	h.call(job, "POST /v3/jobs/j/pipelines", `{"uuid":"2","pipeline":{},"replace":true}`).is(422).has("not that")
	if got := len(h.Jobs()); got != 2 {
		t.Errorf("%d jobs, want 2", got)
	}
}
