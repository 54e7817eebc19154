package cachevolume

import (
	"cmp"
	"context"
	"slices"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/render"
)

// Wish is a job's for a volume of its pool. A warm pod can be parked on the strength of it.
type Wish struct{ request request }

// Pool is the same for two wishes only if they may share volumes.
func (w *Wish) Pool() string { return w.request.pool }

// WishOf returns nil for an attempt that can have no volume.
func (k *Keeper) WishOf(attempt admission.Attempt, job *batchv1.Job) *Wish {
	if attempt.Plan.Cache == nil || attempt.Plan.Cache.Trust == match.Untrusted || !k.isStarted() {
		return nil
	}
	return &Wish{k.newRequest(attempt, job)}
}

// Equip gives the Job of a pod that is to be parked a volume. It returns a zero lease if none is free.
// It makes none, since an empty one would save no job any work.
func (k *Keeper) Equip(ctx context.Context, wish *Wish, parked *batchv1.Job) kubejob.CacheLease {
	r := wish.request
	r.terms.Job, r.terms.UUID, r.isForParking = parked.Name, "", true
	grant := k.reuse(ctx, r)
	if grant.HasVolume() {
		render.WithCacheVolume(parked, k.Config, r.CacheRequest, grant.Lease, r.warmNews())
	}
	return grant.Lease
}

func (r request) warmNews() string { return r.news("hit. Its volume was waiting in a warm pod.") }

// Transfer notes on a volume which job has claimed its warm pod. The lease holds even if that fails.
func (k *Keeper) Transfer(ctx context.Context, wish *Wish, claimed *batchv1.Job) Grant {
	r, lease := wish.request, kubejob.CacheLeaseOf(claimed)
	lease.UUID, lease.Branch, lease.Step = r.terms.UUID, r.terms.Branch, r.terms.Step
	if v := k.takeLeased(lease); v != nil {
		k.logFailure(k.annotate(ctx, v, map[string]string{kubejob.CacheLeaseAnnotation: kubejob.Encode(lease)}))
	}
	k.metrics.Requests.WithLabelValues(string(hit)).Inc()
	return Grant{Lease: lease, News: r.warmNews(), result: hit, request: r}
}

// Spare counts the volumes with which pods could be parked now.
func (k *Keeper) Spare(wish *Wish) int {
	r := wish.request
	r.isForParking = true
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.where(func(e *entry) bool { return r.suits(e, nil) }))
}

// makeRoomFromParked removes parked pods until volumes that are free could make room for a new one, and reports whether they can.
// It removes none in vain.
func (k *Keeper) makeRoomFromParked(ctx context.Context, r request) bool {
	for {
		k.mu.Lock()
		excess := k.totalBytes() + r.Size.Value() - k.limits.MaxTotal.Value()
		_, isEnough := k.victims(excess)
		for _, e := range k.where(k.isParked) {
			excess -= e.bytes()
		}
		_, couldBeEnough := k.victims(excess)
		k.mu.Unlock()
		if isEnough || !couldBeEnough || !k.takeFromParked(ctx, "") {
			return isEnough
		}
	}
}

// takeFromParked removes a parked pod for the sake of its volume, and reports whether that came free. An empty pool means any.
func (k *Keeper) takeFromParked(ctx context.Context, pool string) bool {
	for range mostLeaseTries {
		isFree, err := k.removeParked(ctx, pool)
		if !apierrors.IsConflict(err) || rest.Sleep(ctx, k.Clock, leastInterval) != nil { // its Job has changed, or has been claimed
			k.logFailure(err)
			return isFree
		}
	}
	return false
}

func (k *Keeper) removeParked(ctx context.Context, pool string) (isFree bool, _ error) {
	k.mu.Lock()
	held := k.where(func(e *entry) bool { return e.Pool == cmp.Or(pool, e.Pool) && !e.isAwaited && k.isParked(e) })
	if len(held) == 0 {
		k.mu.Unlock()
		return false, nil
	}
	e := held[0]
	holder, lease := e.holder, e.Lease
	e.isAwaited = true
	k.mu.Unlock()
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		e.isAwaited = false
	}()

	if err := cluster.DeleteParked(ctx, k.K8s, holder.Job); err != nil && !apierrors.IsNotFound(err) {
		return false, err
	}
	k.Log.Info("Removed a warm pod, since a job needs its volume", zap.String("name", lease.Job), zap.String("claim", lease.Claim))
	return k.await(ctx, func() bool { return e.isLeaving() || (e.Lease.ID != lease.ID && !e.isBusy) }), nil
}

// isParked reports whether a volume is in a warm pod that has no job. The caller holds the lock.
func (k *Keeper) isParked(e *entry) bool {
	if !e.isLeased() || e.Lease.UUID != "" || e.isLeaving() {
		return false
	}
	job, isSeen := k.holderOf(e)
	return isSeen && job.IsParked()
}

// suits reports whether a request may have a volume that it has not tried.
func (r request) suits(e *entry, tried []string) bool {
	isKeptFromIt := r.isForParking && (e.isAwaited || e.isUnused() || e.Unreached > 0)
	return e.Pool == r.pool && e.isFree() && !isKeptFromIt && !slices.Contains(tried, e.name())
}
