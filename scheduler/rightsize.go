package scheduler

import (
	"context"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

// sizing is what right-size knows of a job's step, and what the build page should be told if that is set aside.
func (w *Worker) sizing(ctx context.Context, job *api.Job) (_ render.Sizing, notices []string) {
	if w.meter == nil || !w.config.RightSize.Applies() {
		return render.Sizing{}, nil
	}
	needs, isDeclined := w.meter.Needs(ctx, job)
	if isDeclined {
		return render.Sizing{}, []string{"The step keeps its own size for now, since the cluster did not take the learned one."}
	}
	if len(needs) == 0 {
		return render.Sizing{}, nil
	}
	defaults, err := w.sizer.Defaults(ctx)
	if err != nil {
		w.log.Warn("Leaving a step its own size", zap.String("job", job.UUID), zap.Error(err))
		return render.Sizing{}, nil
	}
	return render.Sizing{Needs: needs, Defaults: defaults}, nil
}

// declineSize reports whether a refusal may be due to a learned size. If so, the job's next plan has its step's own.
func (w *Worker) declineSize(plan *admission.Plan, why *cause.Cause) bool {
	if plan.Object == nil {
		return false
	}
	job := kubejob.Read(plan.Object)
	if !job.Metering.MayOweToItsSize(why) {
		return false
	}
	w.meter.Decline(job, why)
	w.Explain(job.UUID, cause.Newf(cause.Replacing, "Trying again with the step's own size in place of the learned one. %s", why.Message))
	return true
}
