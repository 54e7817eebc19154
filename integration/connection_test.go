package integration

import (
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

func TestLeaderAndStandbyOutlastALostPermission(t *testing.T) {
	w := newControlPlaneWorld(t)
	config := w.simulate(simnode.Options{}) + shortLease
	leader := w.start(config)
	standby := w.standBy(config)
	w.buildkite.LimitAgentToken(standin.TokenLimits{Without: []standin.Permission{standin.OperateStacks}})
	waiting := w.step("true", "")
	polls := w.buildkite.Calls(standin.StackList)
	w.eventually("it has polled three times more", func() bool { return w.buildkite.Calls(standin.StackList) >= polls+3 })
	leader.awaitLog("HTTP 403")
	leader.stop()
	standby.awaitLog("waiting for a new one")

	w.buildkite.LimitAgentToken(standin.TokenLimits{})
	w.passes(waiting)
}

func TestErrorsInsideA200CountAgainstTheConnection(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.source = "graphql"
	port := w.freePort()
	w.start("status-host: 127.0.0.1\n", "--status-port", port)
	status := []string{"status", "--server", "http://127.0.0.1:" + port}
	w.awaitAnswer(status, "graphql, connected")
	w.buildkite.SetFault(func(standintest.Call) standintest.Fault {
		return standintest.Fault{Body: `{"errors":[{"message":"Too complex"}]}`}
	})
	w.awaitAnswer(status, "the query failed: Too complex")
	w.buildkite.SetFault(nil)
	w.awaitAnswer(status, "graphql, connected")
}
