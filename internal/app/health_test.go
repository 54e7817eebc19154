package app

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/slipway-ci/slipway/internal/util/watchdog"
)

func TestHealthzNamesAWedgedLoop(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	idle, wedged := watchdog.New(clock), watchdog.New(clock)
	var h health
	h.loops.Store(&loops{"monitor": idle.Check, "limiter": wedged.Check})
	mux := http.NewServeMux()
	h.route(mux)

	wedged.Begin()
	clock.Step(watchdog.Limit + time.Second)
	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/healthz", nil))
	if reply.Code != http.StatusServiceUnavailable || !strings.Contains(reply.Body.String(), "the limiter is stuck") {
		t.Errorf("/healthz = %d %s", reply.Code, reply.Body)
	}
}
