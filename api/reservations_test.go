package api

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

// simulate runs a test in fake time, with a client of the Stacks API and one job that it has reserved for 30 s.
func simulate(t *testing.T, test func(f *fixture, client *Client, uuid string)) {
	synctest.Test(t, func(t *testing.T) {
		f := newSimulation(t, sourceStacks, standin.Options{})
		f.opts = append(f.opts, WithTransport(&slowNetwork{next: inProcess{f.bk}, fixture: f}))
		client, uuid := f.connect(), f.addJobs(1)[0]
		if reserved, err := client.Reserve(f.Context(), []string{uuid}, 30*time.Second); len(reserved) != 1 {
			t.Fatalf("Reserve() = %v, %v", reserved, err)
		}
		test(f, client, uuid)
	})
}

// slowNetwork loses the calls whose path ends as its fixture says.
type slowNetwork struct {
	next    http.RoundTripper
	fixture *fixture
}

func (n *slowNetwork) RoundTrip(req *http.Request) (*http.Response, error) {
	if lost := n.fixture.lostCalls; lost != "" && strings.HasSuffix(req.URL.Path, lost) {
		n.fixture.lostAt = append(n.fixture.lostAt, time.Now())
		<-req.Context().Done()
		return nil, io.ErrUnexpectedEOF
	}
	return n.next.RoundTrip(req)
}

func (f *fixture) reserveElsewhere(uuid string) {
	f.Helper()
	f.opts = append(f.opts, WithStackKey("other"))
	if reserved, err := f.connect().Reserve(f.Context(), []string{uuid}, time.Hour); len(reserved) != 1 {
		f.Fatalf("another cluster cannot reserve the job: %v", err)
	}
}

func TestFinishIsTriedOnlyWhileTheJobIsReservedHere(t *testing.T) {
	simulate(t, func(f *fixture, client *Client, uuid string) {
		f.lostCalls = "/finish"
		if err := client.Fail(f.Context(), &Job{UUID: uuid}, "No.", -1); !IsTransient(err) {
			f.Fatalf("Fail() = %v", err)
		}
		if looks, tries := f.bk.Calls(standin.StackGetStates), len(f.lostAt); looks != tries {
			f.Errorf("%d looks at the job before %d tries", looks, tries)
		}
		if until := f.bk.Job(uuid).ReservedUntil; !time.Now().Before(until) {
			f.Errorf("the last try lasted until %v after the reservation", time.Since(until))
		}

		time.Sleep(time.Minute)
		f.reserveElsewhere(uuid)
		f.lostAt = nil
		if err := client.Fail(f.Context(), &Job{UUID: uuid}, "No.", -1); !errors.Is(err, ErrJobTaken) || len(f.lostAt) > 0 {
			f.Errorf("Fail() = %v after %d tries, for another cluster's job", err, len(f.lostAt))
		}
	})
}

func TestLapsedReservationIsMadeAgainOrGivenUp(t *testing.T) {
	simulate(t, func(f *fixture, client *Client, uuid string) {
		for range 3 {
			usable, err := client.EnsureReserved(f.Context(), uuid)
			if until := f.bk.Job(uuid).ReservedUntil; err != nil || usable < 10*time.Second || !time.Now().Add(usable).Before(until) {
				f.Fatalf("EnsureReserved() = %v, %v, with %v left", usable, err, time.Until(until))
			}
			time.Sleep(40 * time.Second)
		}
		f.reserveElsewhere(uuid)
		if _, err := client.EnsureReserved(f.Context(), uuid); !errors.Is(err, ErrJobTaken) {
			f.Errorf("EnsureReserved() = %v for another cluster's job", err)
		}
	})
}

func TestRenewalNeverLandsAfterARelease(t *testing.T) {
	simulate(t, func(f *fixture, client *Client, uuid string) {
		f.failNext(standin.StackReserve, 1, standintest.Fault{Delay: 10 * time.Second})
		var renewals sync.WaitGroup
		for range 2 { // the second waits behind the first
			renewals.Go(func() { _ = client.Renew(f.Context(), []string{uuid}) })
			time.Sleep(time.Second)
		}
		if err := client.Release(f.Context(), []string{uuid}); err != nil {
			f.Fatal(err)
		}
		renewals.Wait()
		time.Sleep(2 * time.Second)
		if jobs := f.listAll(client); len(jobs) != 1 {
			f.Errorf("the job is hidden for another %v", time.Until(f.bk.Job(uuid).ReservedUntil))
		}
	})
}

func TestTokenExpiresWithTheReservationByOurOwnClock(t *testing.T) {
	simulate(t, func(f *fixture, client *Client, uuid string) {
		renewedAt := time.Now()
		if err := client.Renew(f.Context(), []string{uuid}); err != nil {
			f.Fatal(err)
		}
		f.failNext(standin.StackTokens, 1, standintest.Fault{Delay: 11 * time.Second})
		token, err := client.IssueToken(f.Context(), uuid)
		if want := renewedAt.Add(2 * time.Minute); err != nil || token.Value == "" || !token.ExpiresAt.Equal(want) {
			f.Errorf("IssueToken() = %v, %v; want one that expires at %v", token, err, want)
		}
	})
}
