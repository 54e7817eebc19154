// Package launcher gives an admitted job its Job: a new one, a warm pod's, or one of a group that is created together.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/controller/egress"
	"github.com/slipway-ci/slipway/internal/controller/warmpool"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// Buildkite is what a launcher needs of [api.Client].
type Buildkite interface {
	EnsureReserved(ctx context.Context, uuid string) (time.Duration, error)
	IssueToken(ctx context.Context, uuid string) (api.JobToken, error)
}

// Reporter hears of a launch's progress.
type Reporter interface {
	Explain(uuid string, why *cause.Cause) (isTold bool)
	// Announce is told which Job an attempt got.
	Announce(attempt admission.Attempt, news string)
	// AnnounceCache is told whether it got a cache volume.
	AnnounceCache(attempt admission.Attempt, news string)
}

// Launcher is safe for concurrent use.
type Launcher struct {
	Log       *zap.Logger
	K8s       kubernetes.Interface
	Objects   objects.Client
	Buildkite Buildkite
	Config    *api.Config
	Clock     clock.Clock
	Metrics   *metrics.Scheduler
	Reporter  Reporter
	Warm      *warmpool.Pool
	Caches    *cachevolume.Keeper
	Egress    *egress.Labeler
}

// errNotReserved means that nothing was written, since the job is no longer this cluster's to start.
var errNotReserved = errors.New("the job's reservation has lapsed, and Buildkite gives no new one")

// Launch returns how many of the attempts, from the first, have a Job or may have one.
// If the error is a *cause.Cause, the others can never have one.
func (l *Launcher) Launch(ctx context.Context, admitted admission.Admission) (withJob int, err error) {
	if admitted[0].Number == 1 {
		defer func() { l.Warm.CountJobs(withJob) }()
	}
	if !admitted[0].Plan.Group.Alone() {
		return l.launchGroup(ctx, admitted)
	}
	err = l.launchAlone(ctx, admitted[0])
	if leavesNoJob(err) {
		return 0, err
	}
	return 1, err
}

// leavesNoJob is false for an error after which a Job may exist all the same.
func leavesNoJob(err error) bool {
	_, isRefusal := errors.AsType[*cause.Cause](err)
	return isRefusal || errors.Is(err, errNotReserved)
}

func (l *Launcher) launchAlone(ctx context.Context, attempt admission.Attempt) error {
	job := l.jobFor(attempt)
	isClaimed, err := l.claim(ctx, attempt, job)
	if isClaimed || err != nil {
		return err
	}
	err = l.createWithCache(ctx, attempt, job, l.Caches.Lease(ctx, attempt, job))
	if errors.Is(err, errNameSpent) {
		attempt.Number++
		return l.launchAlone(ctx, attempt)
	}
	if err != nil {
		return err
	}
	l.logLaunch("Created a Job", attempt, job.Name)
	l.Reporter.Announce(attempt, "Created Job "+job.Name)
	return nil
}

// jobFor numbers a plan's Job, puts it on its flavor, and notes on it what its job is charged.
func (l *Launcher) jobFor(attempt admission.Attempt) *batchv1.Job {
	job := render.ForAttempt(attempt.Plan.Object, l.Config.JobPrefix, attempt.Number, attempt.History)
	l.Egress.LabelNewPod(job.Spec.Template.Labels)
	if charged := attempt.Option.Demand; charged != nil {
		job.Annotations[kubejob.DemandAnnotation] = kubejob.Encode(charged.Pods)
	}
	if flavor := attempt.Option.Flavor; flavor != nil {
		job.Annotations[kubejob.FlavorAnnotation] = flavor.Name
		demand.PutOn(&job.Spec.Template.Spec, flavor)
	}
	return job
}

// claim reports whether the attempt got a warm pod. Only a first attempt may, so that a warm pod which fails is followed by a new one.
func (l *Launcher) claim(ctx context.Context, attempt admission.Attempt, cold *batchv1.Job) (bool, error) {
	fit := attempt.Plan.Fit
	if fit == nil || attempt.Number > 1 || (fit.Obstacle == "" && fit.Shape.Flavor != attempt.Option.FlavorName()) {
		return false, nil
	}
	ctx, cancel, err := l.whileReserved(ctx, kubejob.UUID(cold))
	if err != nil {
		return false, err
	}
	defer cancel()
	wish := l.Caches.WishOf(attempt, cold)
	claimed, err := l.Warm.Claim(ctx, warmpool.Claimant{Fit: *fit, Source: attempt.Plan.Job, Cold: cold, Cache: wish}, l.tokenForClaim)
	if claimed == nil {
		return false, err
	}
	l.logLaunch("Claimed a warm pod", attempt, claimed.Name)
	if wish != nil {
		l.announceCache(attempt, l.Caches.Transfer(ctx, wish, claimed))
	} else {
		l.announceCache(attempt, l.Caches.Lease(ctx, attempt, cold)) // which has no volume, and says why
	}
	l.Reporter.Announce(attempt, "Claimed the warm pod of Job "+claimed.Name)
	return true, nil
}

// tokenForClaim goes into the claim's own Secret. If there is none, the executor brings one later, or says why not.
func (l *Launcher) tokenForClaim(ctx context.Context, uuid string) []byte {
	ctx, cancel := context.WithTimeout(ctx, timeouts.ClaimToken)
	defer cancel()
	token, _ := IssueToken(ctx, l.Buildkite, l.Clock, uuid)
	return token.File
}

// whileReserved returns a context that ends before the job's reservation does.
func (l *Launcher) whileReserved(ctx context.Context, uuid string) (context.Context, context.CancelFunc, error) {
	usable, err := l.Buildkite.EnsureReserved(ctx, uuid)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errNotReserved, err)
	}
	ctx, cancel := context.WithTimeout(ctx, min(usable, timeouts.Create))
	return ctx, cancel, nil
}

func (l *Launcher) logLaunch(headline string, attempt admission.Attempt, name string) {
	job := attempt.Plan.Job
	l.Log.Info(headline, zap.String("job", job.UUID), zap.String("name", name), zap.String("pipeline", job.Pipeline))
}
