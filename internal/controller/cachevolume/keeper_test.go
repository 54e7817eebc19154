package cachevolume

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	k8stesting "k8s.io/client-go/testing"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

func TestJobGetsTheVolumeLikeliestToBeFresh(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		// From the best to the worst, for the step "test" on the branch "mine". They end in this order too.
		lasts := []wish{{step: "test", branch: "mine"}, {step: "test"}, {branch: "mine"}, {step: "older"}, {step: "newer"}}
		var grants []Grant
		for _, last := range lasts {
			grants = append(grants, r.lease(last, fresh))
		}
		for _, grant := range grants {
			r.finish(r.launch(grant))
		}
		for _, i := range []int{0, 1, 2, 4, 3} {
			if got := r.lease(lasts[0], hit); got.Lease.Claim != grants[i].Lease.Claim {
				r.Errorf("want the volume of %+v, got: %s", lasts[i], got.News)
			}
		}
	})
}

func TestPoolsAreApart(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		r.use(wish{pipeline: "app", trust: match.TrustedBranches}, fresh)
		r.use(wish{pipeline: "app", trust: match.OtherBranches}, fresh)
		r.use(wish{pipeline: "app", trust: match.Tags}, fresh)
		r.use(wish{pipeline: "web", trust: match.TrustedBranches}, fresh)
		r.lease(wish{pipeline: "app", trust: match.Untrusted}, fork)
		r.lease(wish{pipeline: "app", trust: match.TrustedBranches, retry: kubejob.NoVolume}, retried)
		r.lease(wish{pipeline: "app", trust: match.TrustedBranches, retry: kubejob.NewVolumeOnly}, fresh)
		r.lease(wish{pipeline: "app", trust: match.TrustedBranches}, hit)
	})
}

func TestLeaderThatIsOutOfDateCannotTakeALeasedVolume(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		claim := r.use(wish{}, fresh)
		frozen := r.startOutOfDate()
		r.lease(wish{}, hit)
		if got := r.leaseFrom(frozen, wish{}); got.Lease.Claim == claim {
			r.Errorf("two jobs have %s", claim)
		}
	})
}

func TestLeaseWhoseJobNeverComesEndsWithItsVolume(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		lost, slow := r.lease(wish{}, fresh), r.lease(wish{}, fresh)
		r.launch(slow)
		r.pass(timeouts.AbandonCacheLease + time.Minute)
		if r.exists(lost.Lease.Claim) || !r.exists(slow.Lease.Claim) {
			r.Errorf("the volume with no Job exists: %t; the one in use: %t", r.exists(lost.Lease.Claim), r.exists(slow.Lease.Claim))
		}
	})
}

func TestOnlyAVolumeWithNoJobCanBeGivenBack(t *testing.T) {
	run(t, api.Caches{MaxVolumes: 1}, func(r *rig) {
		r.use(wish{}, fresh)
		r.keeper.GiveBack(r.Context(), r.lease(wish{}, hit).Lease)
		landed := r.lease(wish{}, hit)
		r.launch(landed)
		r.keeper.GiveBack(r.Context(), landed.Lease)
		r.lease(wish{}, busy)
	})
}

func TestJobWaitsOnlyForAVolumeWhoseJobIsOver(t *testing.T) {
	run(t, api.Caches{MaxVolumes: 1}, func(r *rig) {
		first := r.lease(wish{}, fresh)
		job, pod := r.launch(first)
		waited := func(want result) time.Duration {
			began := time.Now()
			r.lease(wish{}, want)
			return time.Since(began)
		}
		if took := waited(busy); took > 0 {
			r.Errorf("it waited %v for a job that runs", took)
		}
		r.over[first.Lease.UUID] = "finished"
		if took := waited(busy); took != timeouts.CacheHandOver {
			r.Errorf("it waited %v for a pod that does not stop", took)
		}
		time.AfterFunc(time.Second, func() { r.finish(job, pod) })
		waited(hit)
		r.pass(time.Minute)
	})
}

func TestStorageIsBounded(t *testing.T) {
	run(t, api.Caches{MaxTotal: gibibytes(2), MaxIdle: time.Hour}, func(r *rig) {
		a, b := r.use(wish{pipeline: "a"}, fresh), r.use(wish{pipeline: "b"}, fresh)
		r.use(wish{pipeline: "a"}, hit)
		c := r.lease(wish{pipeline: "c"}, fresh)
		if !r.exists(a) || r.exists(b) {
			r.Errorf("the recent volume exists: %t; the oldest: %t", r.exists(a), r.exists(b))
		}
		r.launch(c)
		job, pod := r.launch(r.lease(wish{pipeline: "a"}, hit))
		r.lease(wish{pipeline: "d"}, overBudget)

		r.finish(job, pod)
		r.pass(time.Hour + time.Second)
		if r.exists(a) || !r.exists(c.Lease.Claim) {
			r.Errorf("the idle volume exists: %t; the one in use: %t", r.exists(a), r.exists(c.Lease.Claim))
		}
	})
}

func TestLoweredBudgetIsMetByTheNextLeader(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		older, newer := r.use(wish{pipeline: "a"}, fresh), r.use(wish{pipeline: "b"}, fresh)
		r.cfg.Caches = &api.Caches{MaxTotal: gibibytes(1)}
		r.start()
		r.pass(time.Minute)
		if r.exists(older) || !r.exists(newer) {
			r.Errorf("the older volume exists: %t; the newer: %t", r.exists(older), r.exists(newer))
		}
	})
}

func TestFailedVolumesPauseTheirPoolsAndThenAll(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		r.use(wish{pipeline: "kept"}, fresh)
		for _, pipeline := range []string{"a", "b", "c"} {
			grant := r.lease(wish{pipeline: pipeline}, fresh)
			job, _ := r.launch(grant)
			why := cause.Newf(cause.CacheUnavailable, "It did not come.").In(cause.VolumePart(kubejob.CacheVolume))
			job.Annotations[kubejob.CauseAnnotation] = kubejob.Encode(why)
			r.update(job)
			if r.exists(grant.Lease.Claim) {
				r.Error("the volume that did not come is kept")
			}
			r.lease(wish{pipeline: pipeline}, troubled)
		}
		r.lease(wish{pipeline: "d"}, troubled)
		r.lease(wish{pipeline: "kept"}, hit)
		r.pass(longPause)
		r.lease(wish{pipeline: "a"}, fresh)
	})
}

func TestVolumeGoesOnceThreePodsInARowCannotReachIt(t *testing.T) {
	run(t, api.Caches{}, func(r *rig) {
		claim := r.use(wish{}, fresh)
		giveUp := func(times int) {
			for range times {
				job, pod := r.launch(r.lease(wish{}, hit))
				job.Annotations[kubejob.CauseAnnotation] = kubejob.Encode(cause.Newf(cause.CacheUnavailable, "No node."))
				r.finish(job, pod)
			}
		}
		giveUp(2)
		r.use(wish{}, hit)
		giveUp(3)
		r.pass(time.Minute)
		if r.exists(claim) {
			r.Error("it is kept")
		}
	})
}

func TestClaimThatMayExistCountsUntilItIsLookedFor(t *testing.T) {
	for name, test := range map[string]struct {
		err  error
		next result
	}{
		"refused":   {apierrors.NewBadRequest("no"), fresh},
		"no answer": {errors.New("no answer"), overBudget},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, api.Caches{MaxTotal: gibibytes(1)}, func(r *rig) {
				err := test.err
				r.k8s.PrependReactor("create", claimsResource.Resource, func(k8stesting.Action) (bool, runtime.Object, error) {
					return err != nil, nil, err
				})
				r.lease(wish{pipeline: "a"}, troubled)
				err = nil
				r.lease(wish{pipeline: "b"}, test.next)
				r.pass(timeouts.AbandonCacheLease + time.Minute)
				r.lease(wish{pipeline: "a"}, fresh)
			})
		})
	}
}
