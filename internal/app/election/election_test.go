package election

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestStandbyOnlyReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lease storedLease
		leader := lease.lead(t, "first@10.0.0.1:8082")
		standby := lease.campaign(t, "second")
		time.Sleep(10 * leaseDuration)

		if !leader.mayWrite() || standby.mayWrite() {
			t.Errorf("the leader may write: %t, and the standby: %t", leader.mayWrite(), standby.mayWrite())
		}
		kubernetes, buildkite := standby.FenceWrites(transportFunc(answerOK)), standby.Fence(transportFunc(answerOK))
		if !passes(t.Context(), kubernetes, http.MethodGet, "/jobs") || !passes(t.Context(), kubernetes, http.MethodPost, "/jobs?dryRun=All") {
			t.Error("the standby cannot read from Kubernetes, or make a dry run")
		}
		if passes(t.Context(), buildkite, http.MethodGet, "/scheduled-jobs") {
			t.Error("the standby can call Buildkite")
		}
		if address := standby.LeaderAddress(); address != "10.0.0.1:8082" {
			t.Errorf("the leader's address is %q", address)
		}
		if logged := standby.logs.FilterMessage("Standing by").Len(); logged != 1 {
			t.Errorf("the standby said so %d times, want once", logged)
		}
	})
}

func TestLeaderStopsWritingBeforeAnotherTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lease storedLease
		old := lease.lead(t, "first")
		successor := lease.campaign(t, "second")
		time.Sleep(leaseDuration)

		old.client.cutOff.Store(true)
		cutOffAt, lastWrite := time.Now(), time.Now()
		for !successor.mayWrite() {
			if old.mayWrite() {
				lastWrite = time.Now()
			}
			if time.Since(cutOffAt) > 2*leaseDuration {
				t.Fatal("the standby has not taken over")
			}
			time.Sleep(100 * time.Millisecond)
		}
		if gap := time.Since(lastWrite); gap < leaseDuration/3 {
			t.Errorf("the old leader's last write had %v to land, want a third of the lease", gap)
		}

		old.client.cutOff.Store(false)
		time.Sleep(leaseDuration)
		if err := old.stop(); !errors.Is(err, ErrLost) || old.mayWrite() {
			t.Errorf("the old leader's campaign ended with %v, and it may write: %t", err, old.mayWrite())
		}
		old.Resign(t.Context(), func(context.Context) { t.Error("the old leader closed up under its successor") })
		if holder := lease.holder(); holder != "second" {
			t.Errorf("the Lease is %q's, want the successor's", holder)
		}
	})
}

func TestLeaderOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lease storedLease
		leader := lease.lead(t, "only")
		leader.client.cutOff.Store(true)
		time.Sleep(10 * leaseDuration)
		if leader.mayWrite() {
			t.Error("the leader may write without having renewed the Lease")
		}

		leader.client.cutOff.Store(false)
		time.Sleep(leaseDuration)
		if !leader.mayWrite() {
			t.Error("the leader has not resumed")
		}
		if err := leader.stop(); err != nil {
			t.Errorf("the campaign ended with %v", err)
		}
	})
}

func TestResignHandsOverWithoutWaitingForTheLeaseToExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lease storedLease
		leader := lease.lead(t, "first")
		standby := lease.campaign(t, "second")
		time.Sleep(leaseDuration)

		_ = leader.stop()
		stoppedAt := time.Now()
		leader.Resign(t.Context(), func(context.Context) { t.Error("the leader closed up, though another replica goes on") })
		<-standby.elected
		if took := time.Since(stoppedAt); took > leaseDuration/3 || leader.mayWrite() {
			t.Errorf("the handover took %v, and the old leader may write: %t", took, leader.mayWrite())
		}
	})
}

func TestLastReplicaClosesUpUnderTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lease storedLease
		leader := lease.lead(t, "only")
		_ = leader.stop()

		var holder string
		var mayCallBuildkite bool
		leader.Resign(t.Context(), func(ctx context.Context) {
			holder = lease.holder()
			mayCallBuildkite = passes(ctx, leader.Fence(transportFunc(answerOK)), http.MethodPost, "/deregister")
		})
		if holder != "only" || !mayCallBuildkite {
			t.Errorf("while closing up, the Lease was %q's, and Buildkite could be called: %t", holder, mayCallBuildkite)
		}
		if holder := lease.holder(); holder != "" {
			t.Errorf("the Lease is still %q's", holder)
		}
	})
}

// This runs in real time, since fake time stands still while a goroutine waits for a mutex.
func TestResignWaitsForAWriteThatIsUnderWay(t *testing.T) {
	var lease storedLease
	leader := lease.lead(t, "first")
	lease.campaign(t, "second")

	sent, land := make(chan struct{}), make(chan struct{})
	slow := leader.FenceWrites(transportFunc(func(req *http.Request) (*http.Response, error) {
		close(sent)
		<-land
		if err := req.Context().Err(); err != nil {
			return nil, err
		}
		return answerOK(req)
	}))
	writeCtx, shutDown := context.WithCancel(t.Context())
	landed := make(chan bool)
	go func() { landed <- passes(writeCtx, slow, http.MethodPost, "/jobs") }()
	<-sent
	shutDown()
	_ = leader.stop()

	resigned, markResigned := context.WithCancel(t.Context())
	go func() {
		defer markResigned()
		leader.Resign(t.Context(), func(context.Context) {})
	}()
	for leader.mayWrite() && resigned.Err() == nil { // new writes are refused once Resign waits
		time.Sleep(time.Millisecond)
	}
	if holder := lease.holder(); holder != "first" {
		t.Errorf("the Lease is %q's before the write has landed", holder)
	}

	close(land)
	if !<-landed {
		t.Error("the shutdown broke off the write")
	}
	<-resigned.Done()
	if lease.holder() == "first" {
		t.Error("the Lease was not freed")
	}
}
