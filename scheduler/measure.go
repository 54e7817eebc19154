package scheduler

import (
	"context"
	"strings"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/controller/launcher"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// measure gives a plan its options, if the config makes its size or its placement matter.
func (w *Worker) measure(ctx context.Context, plan *admission.Plan) error {
	if w.charges == nil || plan.Refusal != nil {
		return nil
	}
	defaultCharge := w.charges.For(plan.Job)
	var all []demand.Pods
	for _, pods := range launcher.PodsOf(plan) {
		measured, err := w.sizer.Measure(ctx, pods.Count, &pods.Template.Spec, defaultCharge)
		if err != nil {
			return err
		}
		all = append(all, measured)
	}
	plan.Options = admission.OptionsFor(demand.New(all...), w.config.Flavors)
	if len(plan.Options) == 0 {
		var names []string
		for _, flavor := range w.config.Flavors {
			names = append(names, flavor.Name)
		}
		const message = "The step's node selector or affinity rules out every flavor of this cluster: %s."
		plan.Refusal = cause.Newf(cause.NotOffered, message, strings.Join(names, ", ")).
			Advise("Correct it, or ask for a flavor with such nodes.")
	}
	return nil
}
