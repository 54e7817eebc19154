package reservation

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const wholeLength = 2 * time.Minute

var job = []string{"job"}

func TestOverlappingCallsCountAsTheShorter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lateBy = 3 * time.Second
		tracker := NewTracker(func(_ context.Context, uuids []string, length time.Duration) ([]string, error) {
			if length == wholeLength {
				time.Sleep(lateBy) // it was applied first
			}
			return uuids, nil
		}, clock.RealClock{}, wholeLength)

		renewed := make(chan error)
		go func() { renewed <- tracker.Renew(t.Context(), job) }()
		synctest.Wait()
		_, err := tracker.Reserve(t.Context(), job, timeouts.FirstReservation)
		if err := errors.Join(err, <-renewed); err != nil {
			t.Fatal(err)
		}
		if got, want := tracker.Remaining(job[0]), timeouts.FirstReservation-lateBy; got != want {
			t.Errorf("%v remain, want %v", got, want)
		}
		if len(tracker.NeedRenewal(job)) != 1 {
			t.Error("the job is not due for renewal")
		}
	})
}

func TestHungRenewalLeavesTimeForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		tracker := NewTracker(func(ctx context.Context, uuids []string, _ time.Duration) ([]string, error) {
			calls++
			if calls == 2 {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return uuids, nil
		}, clock.RealClock{}, wholeLength)

		if _, err := tracker.Reserve(t.Context(), job, timeouts.FirstReservation); err != nil {
			t.Fatal(err)
		}
		time.Sleep(timeouts.RenewalCheck)
		ctx, cancel := context.WithTimeout(t.Context(), timeouts.Call)
		defer cancel()
		if err := tracker.Renew(ctx, job); err == nil || tracker.Remaining(job[0]) < timeouts.RenewalCheck {
			t.Fatalf("error %v with %v left, want an error before the next check is too late", err, tracker.Remaining(job[0]))
		}
		if err := tracker.Renew(t.Context(), job); err != nil || tracker.Remaining(job[0]) != wholeLength {
			t.Errorf("error %v with %v left, want a whole reservation", err, tracker.Remaining(job[0]))
		}
	})
}
