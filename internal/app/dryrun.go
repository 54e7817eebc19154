package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/render"
)

// dryRun has the API server validate the Job of a plain step, in each resource
// class, so that a mistake in the config stops the start and not every build.
// Any other answer is let pass: a policy, say, may want something that steps add.
func (c *controller) dryRun(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	for _, class := range render.Classes(&c.cfg) {
		job, err := render.PlainJob(&c.cfg, class, render.ExpectsJobTokens(&c.cfg))
		if err != nil {
			continue // a patch may name containers and volumes of the steps'
		}
		_, err = c.k8s.BatchV1().Jobs(c.cfg.Namespace).Create(ctx, job, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		switch {
		case !isInvalidSpec(err):
		case class == "":
			return fmt.Errorf("invalid config: check pod-spec-patch and the other defaults for pods: %w", err)
		default:
			return fmt.Errorf("invalid config: check resource-classes.%s: %w", class, err)
		}
	}
	return nil
}

func isInvalidSpec(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return strings.HasPrefix(c.Field, "spec.") })
}
