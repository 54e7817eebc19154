package standin_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

type object = map[string]any

// harness calls a Server as its clients would, on a clock that it controls.
type harness struct {
	*standintest.Server
	t     *testing.T
	clock *clocktesting.FakeClock
}

func newHarness(t *testing.T, opts standin.Options) *harness {
	clock := clocktesting.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	opts.Clock = clock
	return &harness{Server: standintest.New(opts), t: t, clock: clock}
}

type response struct {
	*httptest.ResponseRecorder
	t *testing.T
}

// call takes a line such as "GET /v3/ping".
func (h *harness) call(authorization, line, body string) response {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("Authorization", authorization)
	r.Header.Set("Content-Type", "application/json")
	if strings.Contains(target, "/chunks") {
		r.Header.Set("Content-Encoding", "gzip")
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return response{w, h.t}
}

func (r response) is(status int) response {
	r.t.Helper()
	if r.Code != status {
		r.t.Fatalf("status = %d, want %d: %.300s", r.Code, status, r.Body)
	}
	return r
}

func (r response) has(text string) response {
	r.t.Helper()
	if !strings.Contains(r.Body.String(), text) {
		r.t.Fatalf("body = %.1000s, want %s in it", r.Body, text)
	}
	return r
}

func (r response) header(name, want string) response {
	r.t.Helper()
	if got := r.Header().Get(name); got != want {
		r.t.Fatalf("%s = %q, want %q", name, got, want)
	}
	return r
}

func (r response) into(target any) {
	r.t.Helper()
	if err := json.Unmarshal(r.Body.Bytes(), target); err != nil {
		r.t.Fatal(err)
	}
}

func (h *harness) withAgentToken(line, body string) response {
	return h.call("Token "+standin.DefaultAgentToken, line, body)
}

func (h *harness) register(stack string) response {
	body := fmt.Sprintf(`{"key":%q,"type":"custom","queue_key":"__default__","metadata":{}}`, stack)
	return h.withAgentToken("POST /v3/stacks/register", body)
}

func (h *harness) reserve(stack, uuid string, seconds int) response {
	return h.withAgentToken("PUT /v3/stacks/"+stack+"/scheduled-jobs/batch-reserve",
		fmt.Sprintf(`{"job_uuids":[%q],"reservation_expiry_seconds":%d}`, uuid, seconds))
}

// connectAgent returns the new agent's Authorization header.
func (h *harness) connectAgent() string {
	h.t.Helper()
	var registered struct {
		Token string `json:"access_token"`
	}
	h.withAgentToken("POST /v3/register", `{"name":"a","meta_data":["k8s:node=n"]}`).is(http.StatusOK).into(&registered)
	h.call("Token "+registered.Token, "POST /v3/connect", "").is(http.StatusOK)
	return "Token " + registered.Token
}

// startJob returns the job's UUID and the Authorization headers of its agent and of the job.
func (h *harness) startJob(spec standin.JobSpec) (uuid, agent, job string) {
	h.t.Helper()
	uuid, agent = h.AddJob(spec), h.connectAgent()
	var acquired struct{ Token string }
	h.call(agent, "PUT /v3/jobs/"+uuid+"/acquire", "").is(http.StatusOK).into(&acquired)
	job = "Token " + acquired.Token
	h.call(job, "PUT /v3/jobs/"+uuid+"/start", "{}").is(http.StatusOK)
	return uuid, agent, job
}

func (h *harness) chunk(authorization, uuid string, offset int, text string) response {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return h.call(authorization, fmt.Sprintf("POST /v3/jobs/%s/chunks?sequence=1&offset=%d&size=%d", uuid, offset, len(text)), zipped.String())
}

func (h *harness) wantState(uuid string, want standin.State) {
	h.t.Helper()
	if got := h.Job(uuid).State; got != want {
		h.t.Fatalf("state = %s, want %s", got, want)
	}
}

func TestEachAPITakesOnlyItsOwnToken(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.register("s")
	uuid, agent, job := h.startJob(standin.JobSpec{})
	tokens := map[string]string{
		"agent": "Token " + standin.DefaultAgentToken, "api": "Bearer " + standin.DefaultAPIToken, "access": agent, "job": job,
		"none": "",
	}
	for line, accepted := range map[string]string{
		"GET /v3/token": "agent",
		"GET /v3/stacks/s/scheduled-jobs?queue_key=kubernetes": "agent",
		"POST /graphql":        "api",
		"GET /v3/ping":         "access",
		"GET /v3/jobs/" + uuid: "access job",
	} {
		for kind, token := range tokens {
			refused := h.call(token, line, "{}").Code == http.StatusUnauthorized
			if want := !strings.Contains(accepted, kind); refused != want {
				t.Errorf("%s with the %s token: refused = %t, want %t", line, kind, refused, want)
			}
		}
	}
	newHarness(t, standin.Options{Unclustered: true}).register("s").is(http.StatusUnauthorized)
}
