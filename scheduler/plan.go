package scheduler

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/controller/fault"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/decode"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
	"github.com/slipway-ci/slipway/internal/util/version"
	"github.com/slipway-ci/slipway/monitor"
)

// Plan fetches a job and renders it. A step that cannot run is no error: its plan is to refuse it.
func (w *Worker) Plan(ctx context.Context, listed *monitor.Job, attempt int) (*admission.Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Call)
	defer cancel()
	job, err := w.buildkite.Fetch(ctx, listed)
	if errors.Is(err, api.ErrJobUnreadable) {
		why := cause.Newf(cause.InvalidStep, "This step cannot run: %v.", err).Advise("Make its command, env and plugins smaller.")
		return &admission.Plan{Job: listed, Refusal: why}, nil
	}
	if err != nil {
		return nil, err
	}
	plan, err := w.render(ctx, job, attempt)
	if err == nil {
		err = w.measure(ctx, plan)
	}
	if err != nil {
		return nil, rest.Transient(err)
	}
	if plan.Refusal == nil {
		plan.Parts = w.attributor.PartsToAwait(ctx, plan.Object, render.ClassOf(&w.config, job))
	}
	return plan, nil
}

// render returns an error only for an outage, which is not the step's fault.
func (w *Worker) render(ctx context.Context, job *api.Job, attempt int) (_ *admission.Plan, outage error) {
	template := func(name string) (*corev1.PodSpec, error) {
		spec, err := w.templates.get(ctx, name)
		if !apierrors.IsForbidden(err) {
			outage = err
		}
		return spec, err
	}
	sizing, sizeNotes := w.sizing(ctx, job)
	result, err := render.Job(render.Input{
		Config: &w.config, Job: job, Version: version.String(), Attempt: attempt, Template: template, JobToken: w.usesJobTokens(), Sizing: sizing,
	})
	plan := &admission.Plan{Job: job, Object: result.Job, Fit: result.Fit, Group: result.Group, Cache: result.Cache}
	plan.Notices = slices.Concat(sizeNotes, result.SizeNotes)
	for _, notice := range result.Notices {
		plan.Notices = append(plan.Notices, "Ignored "+notice.String())
		w.log.Debug("Ignoring a key of the plugin", zap.String("job", job.UUID), zap.String("key", notice.Path))
	}
	for _, caution := range result.Cautions {
		plan.Notices = append(plan.Notices, "Warning: "+caution.String())
	}
	for _, warning := range result.Warnings {
		plan.Notices = append(plan.Notices, "Warning: "+warning.String())
		w.log.Warn("A step breaks a rule that only warns",
			zap.String("job", job.UUID), zap.String("pipeline", job.Pipeline), zap.Stringer("breach", warning))
	}
	if err == nil {
		return plan, outage
	}
	plan.Refusal = invalidStep(err, result.Notices)
	if plan.Refusal.Kind == cause.InvalidStep {
		w.blameConfig(plan, err)
	}
	return plan, outage
}

// blameConfig spares a step that has just the problems of a plain one. The config needs mending, and not the step.
func (w *Worker) blameConfig(plan *admission.Plan, stepErr error) {
	class := render.ClassOf(&w.config, plan.Job)
	_, plainErr := render.PlainJob(&w.config, class, w.usesJobTokens())
	if plainErr == nil || !slices.Equal(problemsOf(plainErr), problemsOf(stepErr)) {
		return
	}
	part := cause.Part{Kind: cause.Config, Class: class}
	plan.Parts = []cause.Part{part}
	plan.Refusal = fault.Of(part, cause.Newf(cause.InvalidStep, "A plain step cannot be made into a pod: %v", plainErr))
}

func problemsOf(err error) decode.Problems {
	if problems, ok := errors.AsType[decode.Problems](err); ok {
		return problems
	}
	return decode.Problems{{Message: err.Error()}}
}

// invalidStep lists the notices too, since a misspelt key often causes the error.
func invalidStep(err error, notices decode.Problems) *cause.Cause {
	var list strings.Builder
	for _, p := range slices.Concat(problemsOf(err), notices) {
		list.WriteString("\n- " + p.String())
	}
	if errors.Is(err, render.ErrForbidden) {
		return cause.Newf(cause.Forbidden, "This step asks for what it may not have:%s", list.String()).
			Advise("Change the step, or ask the cluster's operator. `slipway lint --config` finds this before a push.")
	}
	if errors.Is(err, render.ErrNotOffered) {
		return cause.Newf(cause.NotOffered, "This cluster cannot run the step:%s", list.String())
	}
	return cause.Newf(cause.InvalidStep, "This step cannot be made into a pod:%s", list.String()).
		Advise("Correct the step in the pipeline. `slipway lint` finds such mistakes before a push.")
}
