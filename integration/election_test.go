package integration

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const (
	// shortLease still leaves a busy machine seconds to renew it.
	shortLease = skipCheckout + "leader-election-lease-duration: 5s\n"
	// endlessLease changes hands only if it is given up.
	endlessLease = skipCheckout + "leader-election-lease-duration: 1h\n"
)

// standBy runs a controller beside the leader.
func (w *world) standBy(config string) *process {
	w.Helper()
	p := w.launch(config)
	p.awaitLog("Standing by")
	return p
}

func TestStandbyIsSilentUntilTheLeaderStops(t *testing.T) {
	w := newControlPlaneWorld(t)
	leader, tap, port := w.start(endlessLease), w.tap(), w.freePort()
	standby := tap.standBy(endlessLease + "prometheus-port: " + port)
	w.passesOnce(w.step("true", ""))
	if acts := tap.acts(); len(acts) > 0 {
		t.Errorf("the standby made these requests: %q", acts)
	}
	w.contains("the standby's requests", strings.Join(tap.seen("watch=true"), "\n"), "/jobs?", "/pods?")
	w.contains("the standby's metrics", w.get("http://127.0.0.1:"+port+"/metrics"), "slipway_leader 0\n")

	leader.stop()
	standby.awaitLog("msg=Started")
	w.passesOnce(w.step("true", ""))
	w.contains("the new leader's metrics", w.get("http://127.0.0.1:"+port+"/metrics"), "slipway_leader 1\n")
	if calls := w.buildkite.Calls(standin.StackDeregister); calls > 0 {
		t.Errorf("the handover deregistered the stack %d times", calls)
	}

	standby.stop()
	if stacks := w.buildkite.Stacks(); len(stacks) > 0 {
		t.Errorf("stacks left after the last replica stopped: %v", stacks)
	}
	w.start(endlessLease)
}

func TestNewLeaderCatchesUpWithAKilledOne(t *testing.T) {
	w := newWorld(t)
	const config = shortLease + "max-in-flight: 1"
	history, leader, tap := w.recordJobs(), w.start(config), w.tap()
	standby := tap.standBy(config)
	resume := tap.stallWatches()
	wait, open := w.latch()
	first := w.step(wait, "")
	w.awaitState(first, standin.Running)

	leader.kill()
	second := w.step("true", "")
	tap.awaitMore(3, "/jobs?labelSelector") // it leads, and has found its cache behind
	if strings.Contains(standby.output.String(), "msg=Started") {
		t.Error("the new leader started with a stale cache")
	}
	resume()
	standby.awaitLog("in-flight=1 max-in-flight=1")
	open()
	w.passesOnce(first, second)
	if peak := history.peak(); peak != 1 {
		t.Errorf("up to %d Jobs were unfinished at once, want 1", peak)
	}
}

func TestFrozenLeaderWritesNothingWhenItWakes(t *testing.T) {
	w := newControlPlaneWorld(t)
	tap := w.tap()
	frozen := tap.start(shortLease)
	standby := w.standBy(shortLease)
	// It freezes with a reservation granted, so its next step is to create a Job.
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		if call.Endpoint == standin.StackReserve && call.Number == 1 {
			frozen.freeze()
		}
		return standintest.Fault{}
	})
	w.step("true", "")
	standby.awaitLog("msg=Started")

	// Cut off from the Lease, it cannot learn that it has lost. Only its own clock stops it.
	before := len(tap.acts())
	tap.refuse(isAboutLease)
	frozen.signal(syscall.SIGCONT)
	frozen.awaitLog("has not renewed it in time")
	tap.refuse(nil)
	if code := frozen.wait(); code == 0 {
		t.Error("exit code 0 after losing the Lease")
	}
	frozen.awaitLog("another replica has taken the Lease")
	if writes := slices.DeleteFunc(tap.acts()[before:], isRead); len(writes) > 0 {
		t.Errorf("after waking it made these writes: %q", writes)
	}
	w.passesOnce(w.step("true", ""))
}

func TestLeaderSeesItsWritesLandBeforeItHandsOver(t *testing.T) {
	w := newWorld(t)
	tap := w.tap()
	leader, standby := tap.start(endlessLease), w.standBy(endlessLease)
	creating := make(chan struct{}, 1)
	landed, land := context.WithCancel(t.Context())
	defer land()
	tap.refuse(func(r *http.Request) bool {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/jobs") {
			creating <- struct{}{}
			<-landed.Done()
		}
		return false
	})
	wait, _ := w.latch()
	w.step(wait, "")
	w.eventually("a create is under way", func() bool { return len(creating) > 0 })

	leader.signal(syscall.SIGTERM)
	leader.awaitLog("Waiting for writes")
	land()
	standby.awaitLog("in-flight=1")
}

func TestLoneLeaderOutlastsAnUnreachableLease(t *testing.T) {
	w := newControlPlaneWorld(t)
	tap := w.tap()
	leader := tap.start(skipCheckout + "leader-election-lease-duration: 2s")
	tap.refuse(isAboutLease)
	leader.awaitLog("has not renewed it in time")
	uuid := w.step("true", "")
	tap.refuse(nil)
	w.passesOnce(uuid)
}

func isAboutLease(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases") }

// A replica that was ready with such a config would take the place of one that works.
func TestStandbyRefusesAConfigThatItCouldNotLeadWith(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.start("")
	p := w.launch("retry-on: [Evicted]\nbuildkite-token-file: " + filepath.Join(t.TempDir(), "absent"))
	code := p.wait()
	w.isOneLineFailure(code, p.output.String(), "retry-on needs buildkite-token")
}

func TestProbesWaitForCachesButNotForBuildkite(t *testing.T) {
	w := newControlPlaneWorld(t)
	tap, port := w.tap(), w.freePort()
	probes := func() string {
		return w.get("http://127.0.0.1:"+port+"/healthz") + w.get("http://127.0.0.1:"+port+"/readyz")
	}
	outage := func(standintest.Call) standintest.Fault {
		return standintest.Fault{Status: http.StatusServiceUnavailable}
	}

	w.buildkite.SetFault(outage)
	tap.refuse(func(r *http.Request) bool { return r.URL.Query().Has("labelSelector") })
	p := tap.launch("health-port: " + port)
	tap.awaitMore(1, "labelSelector")
	w.contains("the probes with empty caches", probes(), "ok\nthe caches are not full yet\n")

	tap.refuse(nil)
	p.awaitLog("Cannot reach Buildkite")
	w.contains("the probes in an outage at the start", probes(), "ok\nok\n")

	w.buildkite.SetFault(nil)
	p.awaitLog("msg=Started")
	w.buildkite.SetFault(outage)
	p.awaitLog("Cannot poll")
	w.contains("the probes in a later outage", probes(), "ok\nok\n")
}
