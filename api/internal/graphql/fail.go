package graphql

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
	"github.com/slipway-ci/slipway/internal/buildkite/agentapi"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// windDown is how long a short-lived agent goes on after its caller has left.
const windDown = 10 * time.Second

// Fail acts as an agent for the job, since GraphQL can only cancel one, and
// that carries no message and triggers no retry.
func (b *Backend) Fail(ctx context.Context, job *buildkite.Job, message string, exitStatus int) error {
	agent, err := b.agentAPI().Register(ctx, agentapi.Registration{
		Name:    "slipway-" + job.UUID,
		Version: b.cfg.Version,
		Tags:    agentTags(job),
	})
	if err != nil {
		return err
	}
	// A job left acquired would hang until Buildkite gives its agent up for lost.
	ctx, cancel := outlive(ctx, windDown)
	defer cancel()
	defer func() {
		if err := agent.Disconnect(ctx); err != nil {
			b.caller.Logger.Warn("Leaving an agent for Buildkite to time out", zap.String("job", job.UUID), zap.Error(err))
		}
	}()

	if err := agent.Connect(ctx); err != nil {
		return err
	}
	running, err := start(ctx, agent, job.UUID)
	if err != nil {
		return err
	}
	return b.finish(ctx, running, message, exitStatus)
}

// start acquires and starts the job. Either call is refused when it is a retry
// whose first attempt went through unseen, so one refusal settles nothing.
func start(ctx context.Context, agent *agentapi.Agent, uuid string) (*agentapi.Job, error) {
	job, err := agent.Acquire(ctx, uuid)
	if errors.Is(err, agentapi.ErrNotAcquirable) {
		job = agent.Job(uuid)
		if job.Start(ctx) != nil {
			return nil, fmt.Errorf("%w: %w", buildkite.ErrJobTaken, err)
		}
		return job, nil
	}
	if err != nil {
		return nil, err
	}
	_ = job.Start(ctx) // if it really has not started, finishing it will say so
	return job, nil
}

// finish ends the job even if its message cannot be uploaded, since nobody else can end it now.
func (b *Backend) finish(ctx context.Context, job *agentapi.Job, message string, exitStatus int) error {
	if err := job.UploadChunk(ctx, message+"\n"); err != nil {
		b.caller.Logger.Warn("A failed job's log may lack its message", zap.String("message", message), zap.Error(err))
	}
	err := job.Finish(ctx, exitStatus, buildkite.SignalReason(exitStatus))
	if rest.HasStatus(err, http.StatusUnprocessableEntity, http.StatusUnauthorized) {
		// The job is over, and its token expired with it.
		return fmt.Errorf("%w: %w", buildkite.ErrJobTaken, err)
	}
	return err
}

func agentTags(job *buildkite.Job) []string {
	if job.Queue == "" {
		return job.Tags
	}
	tags := slices.DeleteFunc(slices.Clone(job.Tags), func(tag string) bool { return strings.HasPrefix(tag, "queue=") })
	return append(tags, "queue="+job.Queue)
}

// outlive returns a context that ends a grace period after its parent.
func outlive(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}
