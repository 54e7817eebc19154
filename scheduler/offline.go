package scheduler

import (
	"context"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/controller/completion"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// buildkite is what this package needs of [api.Client].
type buildkite interface {
	completion.Buildkite
	Fetch(ctx context.Context, job *api.Job) (*api.Job, error)
}

// offline stands in when there is no Buildkite to tell. It knows of no job.
type offline struct{}

func (offline) Fetch(_ context.Context, job *api.Job) (*api.Job, error) { return job, nil }
func (offline) CanReserve() bool                                        { return false }
func (offline) EnsureReserved(context.Context, string) (time.Duration, error) {
	return timeouts.Create, nil
}
func (offline) Renew(context.Context, []string) error                             { return nil }
func (offline) Release(context.Context, []string) error                           { return nil }
func (offline) States(context.Context, []string) (map[string]api.JobState, error) { return nil, nil }
func (offline) IssueToken(context.Context, string) (api.JobToken, error)          { return api.JobToken{}, nil }
func (offline) Fail(context.Context, *api.Job, string, int) error                 { return api.ErrJobTaken }
func (offline) Retry(context.Context, string, api.RetryRule) (bool, error)        { return false, nil }
func (offline) Notify(context.Context, []api.Notification) error                  { return nil }

func (offline) Annotate(context.Context, string, api.Annotation) error { return api.ErrNoAPIToken }
