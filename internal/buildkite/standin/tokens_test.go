package standin_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func (h *harness) askForToken(stack, uuid string, seconds int) response {
	return h.withAgentToken("POST /v3/stacks/"+stack+"/job-acquisition-tokens",
		fmt.Sprintf(`{"job_uuids":[%q],"token_lifetime_seconds":%d}`, uuid, seconds))
}

// reservedWithToken adds a job, and returns its token's Authorization header and expiry.
func (h *harness) reservedWithToken(uuid string, reservationSeconds, tokenSeconds int) (string, time.Time) {
	h.t.Helper()
	h.register("s")
	h.reserve("s", h.AddJob(standin.JobSpec{UUID: uuid}), reservationSeconds)
	var body struct {
		Issued []struct {
			Token     string    `json:"job_acquisition_token"`
			ExpiresAt time.Time `json:"expires_at"`
		} `json:"job_acquisition_tokens"`
	}
	h.askForToken("s", uuid, tokenSeconds).is(http.StatusOK).has(`"not_issued":[]`).into(&body)
	return "Token " + body.Issued[0].Token, body.Issued[0].ExpiresAt
}

func TestTokensAreOnlyForJobsThatTheStackHasReserved(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.register("s")
	h.register("other")
	h.AddJob(standin.JobSpec{UUID: "scheduled"})
	h.reserve("other", h.AddJob(standin.JobSpec{UUID: "theirs"}), 60)
	h.reserve("s", h.AddJob(standin.JobSpec{UUID: "lapsed"}), 1)
	h.reserve("s", h.AddJob(standin.JobSpec{UUID: "acquired"}), 60)
	h.call(h.connectAgent(), "PUT /v3/jobs/acquired/acquire", "").is(http.StatusOK)
	h.clock.Step(time.Second)

	for _, uuid := range []string{"unknown", "scheduled", "theirs", "lapsed", "acquired"} {
		h.askForToken("s", uuid, 60).is(http.StatusOK).has(`"job_acquisition_tokens":[]`).has(`"not_issued":["` + uuid + `"]`)
	}
	h.askForToken("other", "theirs", 60).has(`"not_issued":[]`)
	h.askForToken("other", "theirs", standin.MaxTokenSeconds+1).is(422)
}

func TestTokenExpiryIsFixedAndWithinTheReservation(t *testing.T) {
	for name, seconds := range map[string]struct{ reservation, token int }{
		"the reservation is shorter": {30, 900},
		"the token is shorter":       {900, 30},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, standin.Options{})
			token, expiresAt := h.reservedWithToken("j", seconds.reservation, seconds.token)
			if life := expiresAt.Sub(h.clock.Now()); life != 30*time.Second {
				t.Errorf("the token lasts %v, want 30s", life)
			}
			h.clock.Step(29 * time.Second)
			h.reserve("s", "j", 900)
			h.call(token, "POST /v3/register", "{}").is(http.StatusOK)
			h.clock.Step(time.Second)
			h.wantState("j", standin.Reserved)
			h.call(token, "POST /v3/register", "{}").is(http.StatusUnauthorized)
		})
	}
}

func TestTokenIsGoodForOneJobOnly(t *testing.T) {
	h := newHarness(t, standin.Options{})
	token, _ := h.reservedWithToken("j", 60, 60)
	h.AddJob(standin.JobSpec{UUID: "other"})
	h.call(token, "GET /v3/stacks/s/scheduled-jobs?queue_key=kubernetes", "").is(http.StatusUnauthorized)

	var registered struct {
		Token string `json:"access_token"`
	}
	h.call(token, "POST /v3/register", "{}").is(http.StatusOK).into(&registered)
	agent := "Token " + registered.Token
	h.call(agent, "POST /v3/connect", "").is(http.StatusOK)
	h.call(agent, "PUT /v3/jobs/other/acquire", "").is(http.StatusNotFound)
	h.call(agent, "PUT /v3/jobs/j/acquire", "").is(http.StatusOK)
	if !h.Job("j").Acquires[0].JobToken {
		t.Error("the acquire is not recorded as made with a job token")
	}
}
