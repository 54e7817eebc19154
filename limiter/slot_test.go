package limiter

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/zap/zaptest"
	"k8s.io/client-go/informers"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/util/slot"
)

// volumeWaitScheduler blocks the launch of each job named cached-N until volumeReady, and then until createAllowed.
type volumeWaitScheduler struct {
	*rig
	volumeReady, createAllowed chan struct{}
	acquiredCount              atomic.Int32
}

func (s *volumeWaitScheduler) Launch(ctx context.Context, admitted admission.Admission) (int, error) {
	if strings.HasPrefix(admitted[0].Plan.Job.UUID, "cached") {
		slot.Release(ctx)
		slot.Release(ctx)
		<-s.volumeReady
		slot.Acquire(ctx)
		s.acquiredCount.Add(1)
		<-s.createAllowed
	}
	return s.rig.Launch(ctx, admitted)
}

func TestJobsThatWaitForVolumesBlockNoOtherJob(t *testing.T) {
	run(t, func(r *rig) {
		scheduler := &volumeWaitScheduler{rig: r, volumeReady: make(chan struct{}), createAllowed: make(chan struct{})}
		r.limiter = New(zaptest.NewLogger(r), scheduler, 0)
		r.must(r.limiter.RegisterInformer(r.Context(), informers.NewSharedInformerFactory(r.k8s, 0)))
		waitingCount := r.limiter.reserveAhead() + 1
		for i := range waitingCount {
			r.see(fmt.Sprint("cached-", i))
		}
		r.see("uncached")
		r.expect(waitingCount+1, "uncached")

		close(scheduler.volumeReady)
		synctest.Wait()
		if actual, expected := int(scheduler.acquiredCount.Load()), r.limiter.config.JobCreationConcurrency; actual != expected {
			t.Errorf("%d Jobs are being created at once, expected %d", actual, expected)
		}
		for range waitingCount { // one at a time, since the fake watch has a small buffer
			scheduler.createAllowed <- struct{}{}
			synctest.Wait()
		}
	})
}
