package limiter

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/controller/fault"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/monitor"
)

// NewLimiter returns a limiter that calls a handler's Create with each job that it admits. The handler must
// make a Job with the job's UUID label. Such a limiter never sees a job's pod and cannot stop a Job,
// so it refuses to start with a config that needs that. [New] has no such limits.
func NewLimiter(logger *zap.Logger, handler monitor.JobHandler, maxInFlight int, opts ...Option) *MaxInFlightLimiter {
	l := New(logger, createOnly{handler}, maxInFlight, opts...)
	if keys := admission.KeysThatNeedPlans(&l.config); len(keys) > 0 {
		l.misconfigured = fmt.Errorf("the config has %s, which a handler that can only create a job cannot honour; "+
			"give a *scheduler.Worker to limiter.New, or remove that", strings.Join(keys, ", "))
	}
	return l
}

// createOnly makes a Scheduler of a handler.
type createOnly struct{ handler monitor.JobHandler }

func (createOnly) Plan(_ context.Context, job *monitor.Job, _ int) (*admission.Plan, error) {
	return &admission.Plan{Job: job}, nil
}

func (c createOnly) Launch(ctx context.Context, admitted admission.Admission) (withJob int, err error) {
	err = c.handler.Create(ctx, admitted[0].Plan.Job) // there are no gangs
	if _, isRefusal := errors.AsType[*cause.Cause](err); isRefusal {
		return 0, err
	}
	return 1, err
}

// Refuse has nothing to do, since a handler fails a job that it refuses.
func (createOnly) Refuse(context.Context, admission.Admission, *cause.Cause) error { return nil }

// HasUnfinishedJob has no one to ask, so a Job that the cache has not shown in time is taken not to exist.
func (createOnly) HasUnfinishedJob(context.Context, string) (bool, error) { return false, nil }

func (createOnly) Stop(context.Context, *batchv1.Job, *cause.Cause) error {
	return errors.New("the handler cannot stop Jobs")
}

func (createOnly) Explain(string, *cause.Cause) bool { return true }

func (createOnly) Remind(string, string) bool { return true }

func (createOnly) Faults() *fault.Tracker { return nil }
