package metering

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

const (
	// DeclineFor is how long a step keeps its own size after the cluster has refused a learned one.
	DeclineFor = time.Hour

	// loadPatience is how long after a leader's start a job may wait for the history.
	loadPatience = 3 * time.Second
	// retryPatience is how long a retry may wait to hear how the try before it ended. Buildkite offers it before the kubelet tells.
	retryPatience = 10 * time.Second
	retryPoll     = 50 * time.Millisecond
)

// declinedStep keeps forks apart, so that they cannot stop the sizing of the step itself.
type declinedStep struct {
	usage.Step
	isFork bool
}

// Needs returns, by container name, the function that gives the size which a job's container should have.
func (m *Meter) Needs(ctx context.Context, job *api.Job) (needs map[string]usage.NeedFunc, isDeclined bool) {
	step := usage.StepOf(job)
	_, isStepDeclined := m.declined.Get(declinedStep{step, match.Fork(m.Config, job)})
	if _, isJobDeclined := m.declined.Get(job.UUID); isJobDeclined || isStepDeclined {
		return nil, true
	}
	m.awaitHistory(ctx)
	if retries := job.Env["BUILDKITE_RETRY_COUNT"]; retries != "" && retries != "0" {
		m.awaitEarlierTries(ctx, job)
	}
	needs = map[string]usage.NeedFunc{}
	for _, past := range m.History.Pasts(step) {
		if past.Need() != (usage.Need{}) { // if all runs give no need, no subset of them does
			needs[past.Container] = past.ComputeNeed
		}
	}
	return needs, false
}

// Decline has a job keep its step's own size, since a learned size must never be why a job fails.
// If the size is clearly to blame, so do the step's other jobs for a while.
func (m *Meter) Decline(job *kubejob.Record, why *cause.Cause) {
	if m == nil {
		return
	}
	m.declined.Set(job.UUID, true, DeclineFor)
	if why.NamesSize() {
		step := usage.Step{Pipeline: job.Job.Annotations[kubejob.PipelineAnnotation], Name: job.Metering.Step}
		m.declined.Set(declinedStep{step, job.Metering.IsFork}, true, DeclineFor)
	}
}

func (m *Meter) awaitHistory(ctx context.Context) {
	if m.History.IsLoaded() {
		return
	}
	select {
	case <-m.History.Loaded():
	case <-m.Clock.After(loadPatience - m.Clock.Since(m.startedAt)):
	case <-ctx.Done():
	}
}

func (m *Meter) awaitEarlierTries(ctx context.Context, job *api.Job) {
	// Its own earlier attempts are among them, and have been accounted for.
	earlier := m.State.InLineage(usage.LineageOf(job))
	_ = wait.PollUntilContextTimeout(ctx, retryPoll, retryPatience, true, func(context.Context) (bool, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		earlier = slices.DeleteFunc(earlier, func(try kubejob.Observed) bool {
			return m.accounted[try.Job.UID] || m.State.UUIDOf(try.Job.UID) == ""
		})
		return len(earlier) == 0, nil
	})
}
