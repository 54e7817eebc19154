package standin_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestStackQuota(t *testing.T) {
	h := newHarness(t, standin.Options{Limits: standin.Limits{Stacks: 1}})
	h.register("a").is(http.StatusCreated).has(`"cluster_queue_key":"kubernetes"`)
	h.register("a").is(http.StatusOK)
	h.register("b").is(http.StatusForbidden)
	h.withAgentToken("POST /v3/stacks/a/deregister", "").is(http.StatusNoContent)
	h.register("b").is(http.StatusCreated)
}

func TestStacksRefusals(t *testing.T) {
	tooMany := `{"job_uuids":[` + strings.Repeat(`"x",`, standin.MaxBatch) + `"x"]}`
	for _, tc := range []struct {
		name, line, body string
		status           int
	}{
		{"bad key", "POST /v3/stacks/register", `{"key":"a.b","type":"custom","queue_key":"kubernetes","metadata":{}}`, 422},
		{"no metadata", "POST /v3/stacks/register", `{"key":"a","type":"custom","queue_key":"kubernetes"}`, 422},
		{"unknown stack", "GET /v3/stacks/other/scheduled-jobs?queue_key=kubernetes", "", 404},
		{"unknown queue", "GET /v3/stacks/s/scheduled-jobs?queue_key=other", "", 404},
		{"no queue", "GET /v3/stacks/s/scheduled-jobs", "", 400},
		{"long page", "GET /v3/stacks/s/scheduled-jobs?queue_key=kubernetes&limit=1001", "", 400},
		{"bad cursor", "GET /v3/stacks/s/scheduled-jobs?queue_key=kubernetes&after=x", "", 400},
		{"large reserve", "PUT /v3/stacks/s/scheduled-jobs/batch-reserve", tooMany, 422},
		{"long reserve", "PUT /v3/stacks/s/scheduled-jobs/batch-reserve", `{"job_uuids":["j"],"reservation_expiry_seconds":3601}`, 422},
		{"large get-states", "POST /v3/stacks/s/jobs/get-states", tooMany, 422},
		{"unknown job", "GET /v3/stacks/s/jobs/other", "", 404},
		{"long detail", "POST /v3/stacks/s/jobs/j/finish", `{"detail":"` + strings.Repeat("é", 2049) + `"}`, 422},
		{"status as text", "POST /v3/stacks/s/jobs/j/finish", `{"detail":"d","exit_status":"1"}`, 400},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHarness(t, standin.Options{})
			h.register("s")
			h.AddJob(standin.JobSpec{UUID: "j"})
			h.withAgentToken(tc.line, tc.body).is(tc.status).has(`"message"`)
			h.wantState("j", standin.Scheduled)
		})
	}
}

func TestListPagesThroughALongPausedQueueOldestFirst(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.register("s")
	h.PauseQueue(standin.DefaultQueue, true)
	h.AddJob(standin.JobSpec{Queue: "other"})
	h.Cancel(h.AddJob(standin.JobSpec{}))
	var want, got []string
	for i := range 2500 {
		want = append(want, h.AddJob(standin.JobSpec{Priority: i}))
	}
	for after, more := "", true; more; {
		var page struct {
			Jobs []struct{ ID string }
			Info struct {
				More   bool   `json:"has_next_page"`
				Cursor string `json:"end_cursor"`
			} `json:"page_info"`
		}
		h.withAgentToken("GET /v3/stacks/s/scheduled-jobs?queue_key=kubernetes&limit=1000"+after, "").has(`"dispatch_paused":true`).into(&page)
		for _, j := range page.Jobs {
			got = append(got, j.ID)
			h.Cancel(j.ID) // A cursor outlives its job.
		}
		after, more = "&after="+url.QueryEscape(page.Info.Cursor), page.Info.More
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestReservationBelongsToOneStackUntilItExpires(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.register("a")
	h.register("b")
	start := h.clock.Now()
	h.AddJob(standin.JobSpec{UUID: "j"})
	h.reserve("a", "j", 900).has(`"reserved":["j"]`)
	h.reserve("b", "j", 900).has(`"not_reserved":["j"]`)
	h.withAgentToken("POST /v3/stacks/b/jobs/j/finish", `{"detail":"d"}`).is(422)
	h.withAgentToken("GET /v3/stacks/b/scheduled-jobs?queue_key=kubernetes", "").has(`"jobs":[]`)
	h.withAgentToken("POST /v3/stacks/b/jobs/get-states", `{"job_uuids":["j","other"]}`).has(`{"states":{"j":"reserved"}}`)

	h.reserve("a", "j", 10).has(`"reserved":["j"]`) // replaces the expiry
	h.clock.Step(time.Minute)
	h.reserve("b", "j", 900).has(`"reserved":["j"]`)
	h.withAgentToken("POST /v3/stacks/b/jobs/j/finish", `{"detail":"why"}`).is(http.StatusOK)
	h.withAgentToken("POST /v3/stacks/b/jobs/j/finish", `{"detail":"again"}`).is(422)

	j := h.Job("j")
	if *j.ExitStatus != -1 || j.FinishDetail != "why" || j.SignalReason != "" || j.FinishedBy != "b" {
		t.Errorf("finished as %+v", j)
	}
	if diff := cmp.Diff([]standin.Transition{
		{standin.Scheduled, start}, {standin.Reserved, start}, {standin.Scheduled, start.Add(10 * time.Second)},
		{standin.Reserved, start.Add(time.Minute)}, {standin.Finished, start.Add(time.Minute)},
	}, j.Transitions); diff != "" {
		t.Error(diff)
	}
}

func TestRateLimitSlidesPerStackAndScope(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.register("a")
	h.register("b")
	list := func(stack string) response {
		return h.withAgentToken("GET /v3/stacks/"+stack+"/scheduled-jobs?queue_key=kubernetes", "")
	}
	list("a").header("RateLimit-Remaining", "9")
	h.clock.Step(600 * time.Millisecond)
	for range 9 {
		list("a").is(http.StatusOK)
	}
	h.clock.Step(600 * time.Millisecond)
	list("a").is(http.StatusOK)
	list("a").is(http.StatusTooManyRequests).header("RateLimit-Scope", "list-scheduled-jobs").has(`"current":11,"limit":10`)
	list("b").is(http.StatusOK)
	h.reserve("a", "j", 1).is(http.StatusOK)
	if calls, throttled := h.Calls(standin.StackList), h.Throttled(standin.StackList); calls != 13 || throttled != 1 {
		t.Errorf("counted %d calls and %d throttled, want 13 and 1", calls, throttled)
	}
}

func TestNotificationLimits(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.register("s")
	h.AddJob(standin.JobSpec{UUID: "j"})
	h.Cancel(h.AddJob(standin.JobSpec{UUID: "old"}))
	h.clock.Step(301 * time.Second)
	items := fmt.Sprintf(`{"job_uuid":"j","detail":%q},{"job_uuid":"old","detail":"d"},`, strings.Repeat("é", 257)) +
		`{"job_uuid":"j","detail":"d","timestamp":"2031-01-01T00:00:00Z"}` +
		strings.Repeat(fmt.Sprintf(`,{"job_uuid":"j","detail":%q}`, strings.Repeat("é", 256)), 102)
	h.withAgentToken("POST /v3/stacks/s/notifications", `{"notifications":[`+items+`]}`).is(http.StatusOK).
		has(`characters","indexes":[0]`).has(`ago","indexes":[1]`).has(`now","indexes":[2]`).has(`notifications","indexes":[103,104]`)
	if got := len(h.Job("j").Notifications); got != 100 {
		t.Errorf("stored %d notifications, want 100", got)
	}
}

func TestFinishRecordsTheSignalReasonThatItIsSent(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.register("s")
	finish := "POST /v3/stacks/s/jobs/" + h.AddJob(standin.JobSpec{UUID: "j"}) + "/finish"
	h.withAgentToken(finish, `{"detail":"why","signal_reason":"bad_luck"}`).is(422)
	h.withAgentToken(finish, `{"detail":"why","signal_reason":"stack_error"}`).is(200)
	if reason := h.Job("j").SignalReason; reason != "stack_error" {
		t.Errorf("the reason is %q, want stack_error", reason)
	}
}
