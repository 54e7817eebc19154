package cachevolume

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const (
	reconcileInterval = time.Second
	// leastInterval keeps a burst of changes from costing a pass each.
	leastInterval = 50 * time.Millisecond
	// retryInterval follows a write that failed, and recheckInterval a call that found a volume as it was thought to be.
	retryInterval   = 5 * time.Second
	recheckInterval = time.Minute
)

func (k *Keeper) run(ctx context.Context) {
	tick := k.Clock.NewTicker(reconcileInterval)
	defer tick.Stop()
	for {
		k.reconcile(ctx)
		if rest.Sleep(ctx, k.Clock, leastInterval) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
		case <-k.wake:
		}
	}
}

// reconcile ends the leases that have served, and deletes the volumes that are not to be kept. It does not wait for its calls.
func (k *Keeper) reconcile(ctx context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.Clock.Now()
	begin := func(e *entry, f fate) {
		e.isBusy = true
		go k.carryOut(ctx, e.Volume, f)
	}
	excess := -k.limits.MaxTotal.Value()
	for _, e := range k.entries {
		f := k.fateOf(e, now)
		if f != (fate{}) && !e.isBusy && !now.Before(e.quietUntil) {
			k.learnFrom(e, f)
			begin(e, f)
		}
		if !e.isLeaving() && !e.isBusy && f.removal == "" {
			excess += e.bytes()
		}
	}
	if excess > 0 { // as when max-total has been lowered
		for _, e := range k.where((*entry).isFree) {
			if excess > 0 && !now.Before(e.quietUntil) {
				begin(e, fate{removal: evicted})
			}
			excess -= e.bytes()
		}
	}
	k.troubles.forgetOld(now)
	k.updateGauges()
}

// fateOf needs the lock.
func (k *Keeper) fateOf(e *entry, now time.Time) fate {
	if e.isLeaving() {
		return fateOfLeaving(e.Volume, now)
	}
	if e.isLeased() {
		job, isSeen := k.holderOf(e)
		switch {
		case isSeen:
			return fateOfLeased(job, isOver(job) && k.isMounted(e.name()), now)
		case now.Sub(e.Lease.Since) > timeouts.AbandonCacheLease:
			return fate{removal: abandoned}
		}
		return fate{}
	}
	switch {
	case e.isLost():
		return fate{removal: unusable}
	case now.Sub(e.idleSince()) > k.limits.MaxIdle:
		return fate{removal: idle}
	}
	return fate{}
}

// fateOfLeaving deletes a claim again if it lingers, which shows whether the watch has missed its going.
func fateOfLeaving(v *Volume, now time.Time) fate {
	if now.Sub(v.Claim.DeletionTimestamp.Time) > recheckInterval {
		return fate{removal: evicted}
	}
	return fate{}
}

// holderOf returns the Job that has a volume's lease, even after it has been deleted. The caller holds the lock.
func (k *Keeper) holderOf(e *entry) (_ kubejob.Observed, isSeen bool) {
	if e.holder.Record != nil {
		e.holder = k.state.Follow(e.holder)
		return e.holder, true
	}
	jobs := k.state.Attempts(e.Lease.UUID)
	if e.Lease.UUID == "" { // it was for a parked pod, which may have a job by now
		jobs = k.state.Named(e.Lease.Job)
	}
	for _, job := range jobs {
		if job.Cache.ID == e.Lease.ID {
			e.holder = job
		}
	}
	return e.holder, e.holder.Record != nil
}

func (k *Keeper) isMounted(claim string) bool {
	return slices.ContainsFunc(k.state.PodsMounting(claim), func(pod *corev1.Pod) bool { return !hasEnded(pod) })
}

// learnFrom notes how a new volume turned out. The caller holds the lock.
func (k *Keeper) learnFrom(e *entry, f fate) {
	switch {
	case !e.Lease.IsNew:
	case f.removal == unusable:
		k.noteTrouble(e.Pool, longPause, e.holder.StoppedFor.Message)
	case f.wasUsed:
		k.troubles.noteSuccess(e.Pool)
	}
}

func (k *Keeper) carryOut(ctx context.Context, v *Volume, f fate) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Call)
	defer cancel()
	if f.removal == abandoned {
		// Its Job may be another controller's, or our watch may be behind.
		if exists, err := k.hasJob(ctx, v.Lease); exists || err != nil {
			k.wrote(v, v.Claim, nil)
			k.leaveAlone(v, recheckInterval)
			return
		}
	}
	if f.needsJobState {
		isFinished, err := k.hasJobFinished(ctx, v)
		if err != nil {
			k.logFailure(err)
			k.wrote(v, v.Claim, nil)
			k.leaveAlone(v, retryInterval)
			return
		}
		if !isFinished {
			f = fate{removal: damaged}
		}
	}
	if f.failedWorker != "" && k.ranOutOfSpace(ctx, f.failedPod, f.failedWorker) {
		f = fate{removal: full}
	}
	var err error
	if f.release {
		err = k.release(ctx, v, f)
	} else {
		err = k.remove(ctx, v, f.removal)
	}
	k.logFailure(err)
	switch {
	case apierrors.IsConflict(err):
		k.leaveAlone(v, reconcileInterval)
	case err != nil:
		k.leaveAlone(v, retryInterval)
	case v.isLeaving():
		k.leaveAlone(v, recheckInterval)
	}
}

// hasJobFinished reports whether the job that holds v has the state finished, as opposed to canceled, timed_out or any other.
func (k *Keeper) hasJobFinished(ctx context.Context, v *Volume) (bool, error) {
	var uuid string
	k.mu.Lock()
	if e := k.entries[v.name()]; e != nil && e.holder.Record != nil {
		uuid = e.holder.UUID // the lease of a claimed warm pod may have none
	}
	k.mu.Unlock()
	if uuid == "" {
		return false, nil
	}
	states, err := k.Buildkite.States(ctx, []string{uuid})
	return states[uuid] == api.JobFinished, err
}

func (k *Keeper) leaveAlone(v *Volume, pause time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e := k.entries[v.name()]; e != nil {
		e.quietUntil = k.Clock.Now().Add(pause)
	}
}
