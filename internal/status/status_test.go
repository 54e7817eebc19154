package status

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/report/journal"
)

const hostile = "<img src=x onerror=alert(1)>\x1b[2J\tmain"

func uuidOf(i int) string { return fmt.Sprintf("00000000-0000-0000-0000-%012d", i) }

// crowded serves 50,000 waiting jobs, of which the last is in its own pipeline.
func crowded(t *testing.T) Client {
	state := &State{Config: &api.Config{}, Organization: "acme", Journal: journal.New(nil), Time: time.Now()}
	state.FlightNow = flying()
	state.Tenants = []Tenant{{Name: "default", Resources: []Usage{{Resource: "memory", Used: 1 << 29, Quota: new(float64(2 << 30))}}}}
	why := cause.Newf(cause.QuotaFull, "Waiting for quota.").Advise("Ask for more.")
	for i := range 50_000 {
		state.QueuePositions = append(state.QueuePositions, admission.QueuePosition{
			Job:      &api.Job{UUID: uuidOf(i), Pipeline: "flood", Branch: hostile, BuildNumber: 7},
			Tenant:   "default",
			Position: i + 1,
			Cause:    why,
			Since:    state.Time,
		})
	}
	state.QueuePositions[49_999].Job.Pipeline = "Needle"
	server := httptest.NewTestServer(t, NewServer(func() *State { return state }))
	return Client{HTTP: server.Client(), URL: "http://example.com"}
}

func (c Client) text(t *testing.T, path string, code int) string {
	t.Helper()
	response, err := c.HTTP.Get(c.URL + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != code {
		t.Fatalf("%s: %s, want %d:\n%s", path, response.Status, code, body)
	}
	return string(body)
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.3000s", part, text)
		}
	}
}

func TestListsArePaged(t *testing.T) {
	c := crowded(t)
	page := c.text(t, "/api/v1/waiting?offset=2&limit=1", http.StatusOK)
	expect(t, page, `"position":3,`, `"total":50000,"next":3`, `"url":"https://buildkite.com/acme/flood/builds/7#`+uuidOf(2))
	expect(t, c.text(t, "/api/v1/waiting?filter=neeDLE", http.StatusOK), `"position":50000,`, `"total":1}`)
	expect(t, c.text(t, "/api/v1/waiting?offset=9223372036854775807", http.StatusOK), `"items":[]`)
	expect(t, c.text(t, "/api/v1/waiting?limit=1001", http.StatusBadRequest), "limit: expected 1 to 1000")
	expect(t, c.text(t, "/api/v1/jobs/none", http.StatusNotFound), "does not know the job")
}

func TestThePageStaysSmallAndNamesStayText(t *testing.T) {
	c := crowded(t)
	page := c.text(t, "/", http.StatusOK)
	expect(t, page, "<small>50000</small>", "<b>49999 jobs</b>", "Needle", "0.5Gi of 2Gi memory", "&lt;img src=x")
	build := c.text(t, "/?pipeline=flood&build=7", http.StatusOK)
	expect(t, build, "49999 jobs", "offset=100")
	filtered := c.text(t, "/?filter=%22%3E%3Cimg", http.StatusOK)
	for _, page := range []string{page, build, filtered, c.text(t, "/?job="+uuidOf(1), http.StatusOK)} {
		if len(page) > 64<<10 || strings.Contains(page, "<img") {
			t.Errorf("the page has %d bytes, or a name has become markup", len(page))
		}
	}
}

func TestNamesCannotControlATerminal(t *testing.T) {
	story, err := crowded(t).Story(t.Context(), uuidOf(1))
	var out strings.Builder
	if err != nil || story.Print(&out, time.Now()) != nil || strings.ContainsAny(out.String(), "\x1b\t") {
		t.Fatalf("error %v, and it prints %q", err, out.String())
	}
	expect(t, out.String(), "It is number 2 in its tenant's line. Waiting for quota.", "What to do: Ask for more.")
}

func TestParseRef(t *testing.T) {
	const link = "https://buildkite.com/a/b/builds/1"
	job, step, build := uuidOf(1), uuidOf(2), Ref{Pipeline: "b", Build: 1}
	for text, want := range map[string]Ref{
		job: {Prefix: job}, "buildkite-" + job + "-2": {Prefix: job}, "\t0190AB\n": {Prefix: "0190ab"},
		link + "#" + job + "/12-34": {Prefix: job}, link + "/steps/canvas?sid=" + step + "&jid=" + job: {Prefix: job},
		link: build, link + "/steps/canvas?sid=" + step: build, "buildkite.com/a/b/builds/1": build,
		"019": {}, "deploy": {}, "https://buildkite.com/a/b": {},
	} {
		if got, err := ParseRef(text); got != want || (err != nil) != (want == Ref{}) {
			t.Errorf("%s: got %q and %v", text, got, err)
		}
	}
}

func TestAPrefixMustBeUnique(t *testing.T) {
	if _, err := crowded(t).Story(t.Context(), uuidOf(1)[:8]); err == nil || !strings.Contains(err.Error(), "jobs match") {
		t.Errorf("got %v", err)
	}
}

func flying(jobs ...Job) func(context.Context, []string) []Job {
	return func(_ context.Context, uuids []string) []Job {
		return slices.DeleteFunc(slices.Clone(jobs), func(job Job) bool { return !slices.Contains(uuids, job.UUID) })
	}
}

func (s *State) verdictOf(t *testing.T, uuid string) string {
	story, err := s.story(t.Context(), uuid)
	if err != nil {
		return err.Error()
	}
	return story.verdict()
}

func TestWhyClaimsNoEndThatItDidNotSee(t *testing.T) {
	state := &State{Config: &api.Config{}, Journal: journal.New(nil), FlightNow: flying()}
	for i, phase := range []journal.Phase{journal.Admission, journal.Ended} {
		state.Journal.Enter(uuidOf(i), 1, phase, time.Now(), func() *api.Job { return &api.Job{UUID: uuidOf(i)} })
		state.Journal.Place(uuidOf(i), journal.Place{Name: "a-job", Attempt: 1})
	}
	expect(t, state.verdictOf(t, uuidOf(0)), "last seen in phase admission")
	expect(t, state.verdictOf(t, uuidOf(1)), "It ended before this leader took over.")
	expect(t, state.verdictOf(t, uuidOf(2)), "does not know the job")
}

func TestUnknownRouteAnswersInJSON(t *testing.T) {
	expect(t, crowded(t).text(t, "/api/v1/nope", http.StatusNotFound), `"error"`)
}

func TestWhyIsFresherThanTheLists(t *testing.T) {
	state := &State{Journal: journal.New(nil), Flight: []Job{{UUID: uuidOf(1), Phase: journal.Acquire}}}
	state.FlightNow = flying(Job{UUID: uuidOf(1), Phase: journal.Running})
	expect(t, state.verdictOf(t, uuidOf(1)), "It is running.")
}
