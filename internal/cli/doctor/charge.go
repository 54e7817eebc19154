package doctor

import (
	"context"
	"fmt"
	"strings"

	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/admission/capacity"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// checkDefaultCharge tells what a step that states no requests is charged, unless the config or a LimitRange gives it some.
func (e *exam) checkDefaultCharge(ctx context.Context) []finding {
	charge := admission.DefaultCharge(&e.cfg)
	if len(charge) == 0 {
		return nil
	}
	sizer := capacity.NewSizer(zap.NewNop(), e.Client, e.cfg.Namespace, clock.RealClock{})
	for class, pod := range e.plainPods {
		if class != "" {
			break
		}
		pods, err := sizer.Measure(ctx, 1, &pod.Spec, charge)
		if err != nil {
			return unchecked("sizing a default pod", err)
		}
		charge = pods.DefaultCharge
	}
	if len(charge) == 0 {
		return nil
	}
	var amounts []string
	for _, name := range charge.Names() {
		amounts = append(amounts, demand.Describe(name, charge[name]))
	}
	return []finding{{
		what:   fmt.Sprintf("a step that states no requests is charged %s, or its quota if that is less", strings.Join(amounts, " and ")),
		fix:    "Set default-charge to change that. Its pod still requests nothing; to give it requests, set default-resource-class-name.",
		unsure: true,
	}}
}
