package agentapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// ErrNotAcquirable means that the job is another agent's, over or unknown.
var ErrNotAcquirable = errors.New("the job cannot be acquired")

// Agent is a registered agent.
type Agent struct {
	session
}

// Connect announces the agent.
func (a *Agent) Connect(ctx context.Context) error {
	if err := a.call(ctx, http.MethodPost, "connect", rest.Request{}, nil); err != nil {
		return fmt.Errorf("connecting the agent: %w", err)
	}
	return nil
}

// Disconnect ends the agent.
func (a *Agent) Disconnect(ctx context.Context) error {
	if err := a.call(ctx, http.MethodPost, "disconnect", rest.Request{}, nil); err != nil {
		return fmt.Errorf("disconnecting the agent: %w", err)
	}
	return nil
}

// Acquire takes the job for this agent, or returns ErrNotAcquirable.
func (a *Agent) Acquire(ctx context.Context, uuid string) (*Job, error) {
	job := a.Job(uuid)
	var reply struct {
		Env   map[string]string `json:"env"`
		Token string            `json:"token"`
	}
	req := rest.Request{Header: http.Header{"X-Buildkite-Lock-Acquire-Job": {"1"}}}
	err := a.call(ctx, http.MethodPut, job.path+"/acquire", req, &reply)
	if rest.HasStatus(err, http.StatusUnprocessableEntity, http.StatusNotFound) {
		return nil, fmt.Errorf("%w: %w", ErrNotAcquirable, err)
	}
	if err != nil {
		return nil, fmt.Errorf("acquiring the job: %w", err)
	}
	job.Env, job.token = reply.Env, cmp.Or(reply.Token, a.token)
	return job, nil
}

// Job returns a job without acquiring it, for when the reply to Acquire may
// have been lost. Buildkite refuses its calls unless the job is this agent's.
func (a *Agent) Job(uuid string) *Job {
	return &Job{session: a.session, path: "jobs/" + url.PathEscape(uuid)}
}
