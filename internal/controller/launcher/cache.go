package launcher

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/render"
)

// createWithCache creates a Job with the volume of its grant or, if Kubernetes will not have that, without.
func (l *Launcher) createWithCache(ctx context.Context, attempt admission.Attempt, plain *batchv1.Job, grant cachevolume.Grant) error {
	if attempt.Plan.Cache == nil {
		_, err := l.create(ctx, plain)
		return err
	}
	job := plain.DeepCopy()
	render.WithCacheVolume(job, l.Config, attempt.Plan.Cache, grant.Lease, grant.News)
	mayBeCreated, err := l.create(ctx, job)
	if !mayBeCreated {
		l.Caches.GiveBack(ctx, grant.Lease)
	}
	if _, isRefused := errors.AsType[*cause.Cause](err); isRefused && grant.HasVolume() {
		return l.createWithCache(ctx, attempt, plain, grant.Without())
	}
	if err == nil {
		l.announceCache(attempt, grant)
	}
	return err
}

// announceCache has nothing to add for a later attempt with no volume, whose page says why it was tried again.
func (l *Launcher) announceCache(attempt admission.Attempt, grant cachevolume.Grant) {
	if grant.HasVolume() || (grant.News != "" && attempt.Number == 1) {
		l.Reporter.AnnounceCache(attempt, grant.News)
	}
}
