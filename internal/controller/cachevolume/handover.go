package cachevolume

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/util/slot"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const (
	// statesTimeout keeps a slow Buildkite from costing more than a hand-over could save.
	statesTimeout = time.Second
	pollInterval  = 20 * time.Millisecond
)

// awaitHandOver waits for a volume whose job is over, and reports whether there was one. Buildkite starts
// a build's next step while the last one's pod is still stopping, and that step would otherwise never find it warm.
func (k *Keeper) awaitHandOver(ctx context.Context, r request) bool {
	over := k.jobsThatAreOver(ctx, r)
	e := k.reserveHandOver(r, over)
	if e == nil {
		return false
	}
	k.await(ctx, func() bool { return e.isLeaving() || (!over[e.Lease.UUID] && !e.isBusy) })
	k.mu.Lock()
	defer k.mu.Unlock()
	e.isAwaited = false
	return true
}

// jobsThatAreOver looks among those that have the pool's volumes. An earlier attempt at the request's own job is over too.
func (k *Keeper) jobsThatAreOver(ctx context.Context, r request) map[string]bool {
	var started []string
	k.mu.Lock()
	for _, e := range k.where(r.couldAwait) {
		if job, isSeen := k.holderOf(e); isSeen && !job.IsParked() && job.Pod != nil && job.Pod.Spec.NodeName != "" {
			started = append(started, job.UUID)
		}
	}
	k.mu.Unlock()

	over := map[string]bool{r.terms.UUID: true}
	if len(started) > 0 {
		slot.Release(ctx)
		ctx, cancel := context.WithTimeout(ctx, statesTimeout)
		defer cancel()
		states, _ := k.Buildkite.States(ctx, started) // with no answer, the job gets another volume
		for uuid, state := range states {
			over[uuid] = over[uuid] || state.Over()
		}
	}
	return over
}

func (r request) couldAwait(e *entry) bool { return e.Pool == r.pool && !e.isLeaving() && !e.isAwaited }

// reserveHandOver lets only one job wait for each volume. One that has come free meanwhile will do too.
func (k *Keeper) reserveHandOver(r request, over map[string]bool) *entry {
	k.mu.Lock()
	defer k.mu.Unlock()
	ending := k.where(func(e *entry) bool { return r.couldAwait(e) && (e.isFree() || over[e.Lease.UUID]) })
	if len(ending) == 0 {
		return nil
	}
	latest := ending[len(ending)-1]
	latest.isAwaited = true
	return latest
}

// await reports whether a condition came true within the time of a hand-over. It calls that with the lock held.
// It releases the creation slot of ctx, which Lease acquires again.
func (k *Keeper) await(ctx context.Context, holds func() bool) bool {
	slot.Release(ctx)
	check := func(context.Context) (bool, error) {
		k.mu.Lock()
		defer k.mu.Unlock()
		return holds(), nil
	}
	return wait.PollUntilContextTimeout(ctx, pollInterval, timeouts.CacheHandOver, true, check) == nil
}
