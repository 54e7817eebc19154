package standin_test

import (
	"net/http"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

func TestStacksNeedTheirPermissions(t *testing.T) {
	h := newHarness(t, standin.Options{})
	h.register("s")
	h.AddJob(standin.JobSpec{UUID: "j"})

	h.LimitAgentToken(standin.TokenLimits{Without: []standin.Permission{standin.OperateStacks}})
	h.register("s").is(http.StatusForbidden)
	h.reserve("s", "j", 60).is(http.StatusForbidden)
	h.connectAgent()

	h.LimitAgentToken(standin.TokenLimits{Without: []standin.Permission{standin.RunJobs}})
	h.reserve("s", "j", 60).has(`"reserved":["j"]`)
	h.askForToken("s", "j", 60).is(http.StatusForbidden)
	h.withAgentToken("POST /v3/register", `{"name":"a"}`).is(http.StatusForbidden)

	h.LimitAgentToken(standin.TokenLimits{})
	h.askForToken("s", "j", 60).has(`"not_issued":[]`)
}

func TestAClosedQueueDoesNotExistToTheToken(t *testing.T) {
	h := newHarness(t, standin.Options{Queues: []string{"open", "closed"}})
	h.register("s")
	h.reserve("s", h.AddJob(standin.JobSpec{UUID: "j", Queue: "closed"}), 60)
	h.LimitAgentToken(standin.TokenLimits{ClosedQueues: []string{"closed"}})

	h.withAgentToken("GET /v3/stacks/s/scheduled-jobs?queue_key=open", "").is(http.StatusOK)
	h.withAgentToken("GET /v3/stacks/s/scheduled-jobs?queue_key=closed", "").is(http.StatusNotFound)
	h.withAgentToken("GET /v3/stacks/s/jobs/j", "").is(http.StatusNotFound)
	h.reserve("s", "j", 60).has(`"not_reserved":["j"]`)
	h.askForToken("s", "j", 60).has(`"not_issued":["j"]`)
	h.call(h.connectAgent(), "PUT /v3/jobs/j/acquire", "").is(http.StatusNotFound)
}
