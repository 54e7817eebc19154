package cachevolume

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/util/slot"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// mostLeaseTries bounds the volumes that turn out to have changed since they were seen.
const mostLeaseTries = 3

// Lease finds a volume for the Job that an attempt is about to get. It cannot fail: at worst, the grant has none.
func (k *Keeper) Lease(ctx context.Context, attempt admission.Attempt, job *batchv1.Job) Grant {
	if attempt.Plan.Cache == nil {
		return Grant{}
	}
	r := k.newRequest(attempt, job)
	if !k.isStarted() {
		return r.ignored()
	}
	defer slot.Acquire(ctx) // each wait for a volume releases it
	ctx, cancel := context.WithTimeout(ctx, timeouts.CacheLease)
	defer cancel()
	mayWait := attempt.Plan.Group.Alone() // a group's Jobs are made one by one, so their waits would add up
	grant := k.find(ctx, r, mayWait)
	k.metrics.Requests.WithLabelValues(string(grant.result)).Inc()
	return grant
}

func (k *Keeper) isStarted() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state != nil
}

func (k *Keeper) find(ctx context.Context, r request, mayWait bool) Grant {
	switch {
	case r.Trust == match.Untrusted:
		return r.goWithout(fork, "A pull request from a fork gets no volume.")
	case r.retry == kubejob.NoVolume:
		return r.goWithout(retried, "The job's last pod had trouble with its volume.")
	case r.retry == kubejob.NewVolumeOnly:
		return k.provide(ctx, r)
	}
	grant := k.reuse(ctx, r)
	if !grant.HasVolume() && mayWait && k.awaitHandOver(ctx, r) {
		grant = k.reuse(ctx, r)
	}
	if !grant.HasVolume() && k.takeFromParked(ctx, r.pool) {
		grant = k.reuse(ctx, r)
	}
	if grant.HasVolume() {
		return grant
	}
	return k.provide(ctx, r)
}

// reuse leases the best of the pool's free volumes, if there is one.
func (k *Keeper) reuse(ctx context.Context, r request) Grant {
	var tried []string
	for range mostLeaseTries {
		v := k.takeBest(r, tried)
		if v == nil {
			break
		}
		lease := r.leaseOf(v.name(), v.isUnused(), k.Clock.Now())
		lease.Architecture = v.Architecture
		err := k.annotate(ctx, v, map[string]string{
			kubejob.CacheLeaseAnnotation: kubejob.Encode(lease),
			keyAnnotation:                encode(r.key.digestInputs()), // a claim of an earlier release lacks it
		})
		if err == nil {
			return r.grant(v, lease, "No job has run with the pool's free volume yet.")
		}
		k.logFailure(err)
		tried = append(tried, v.name())
	}
	return Grant{}
}

// takeBest marks as busy the free volume that is likeliest to have what a job needs.
func (k *Keeper) takeBest(r request, tried []string) *Volume {
	k.mu.Lock()
	defer k.mu.Unlock()
	free := k.where(func(e *entry) bool { return r.suits(e, tried) })
	if len(free) == 0 {
		return nil
	}
	best := slices.MaxFunc(free, func(a, b *entry) int {
		return cmp.Or(
			cmp.Compare(b.Unreached, a.Unreached),
			cmp.Compare(r.likeness(a.LastUse), r.likeness(b.LastUse)),
			a.LastUse.EndedAt.Compare(b.LastUse.EndedAt),
		)
	})
	best.isBusy = true
	return best.Volume
}

// likeness ranks a volume's last job. The same step on another branch leaves more of use than another step on this one.
func (r request) likeness(last Use) (rank int) {
	if last.Step == r.terms.Step {
		rank += 2
	}
	if last.Branch == r.terms.Branch {
		rank++
	}
	return rank
}

// GiveBack ends the lease of a Job that Kubernetes has refused. The caller knows that no request to create it is still under way.
func (k *Keeper) GiveBack(ctx context.Context, lease kubejob.CacheLease) {
	if lease.Claim == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeouts.CacheHandOver)
	defer cancel()
	if exists, err := k.hasJob(ctx, lease); exists || err != nil {
		return
	}
	if leased := k.takeLeased(lease); leased != nil {
		k.logFailure(k.release(ctx, leased, fate{}))
	}
}

// takeLeased marks as busy the volume that has a lease. It returns nil if there is none, or it is busy already.
func (k *Keeper) takeLeased(lease kubejob.CacheLease) *Volume {
	k.mu.Lock()
	defer k.mu.Unlock()
	e := k.entries[lease.Claim]
	if e == nil || e.Lease.ID != lease.ID || e.isBusy {
		return nil
	}
	e.isBusy = true
	return e.Volume
}

// hasJob asks the API server, not a cache, whether a lease is on a Job.
func (k *Keeper) hasJob(ctx context.Context, lease kubejob.CacheLease) (bool, error) {
	if lease.Job == "" {
		return false, nil
	}
	job, err := k.K8s.BatchV1().Jobs(k.Config.Namespace).Get(ctx, lease.Job, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && kubejob.CacheLeaseOf(job).ID == lease.ID, err
}

// logFailure leaves out what only means that someone else came first.
func (k *Keeper) logFailure(err error) {
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && !errors.Is(err, context.Canceled) {
		k.Log.Warn("Cannot update a cache volume", zap.Error(err))
	}
}
