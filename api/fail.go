package api

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

const (
	// maxFailureBytes is within the Stacks API's 4 KB however that is counted.
	maxFailureBytes = 4000
	mostFinishTries = 4
)

// MaxNotificationBytes is the length at which a notification is truncated.
const MaxNotificationBytes = buildkite.MaxNotificationBytes

var finishBackoff = rest.Backoff(200*time.Millisecond, 5*time.Second)

// Fail ends a job that no agent has acquired, with the message on its build
// page. It uses only the job's UUID, Queue and Tags. The error is [ErrJobTaken]
// if the job is no longer ours to finish.
func (c *Client) Fail(ctx context.Context, job *Job, message string, exitStatus int) error {
	// A blank message is refused with the same status as a job that is taken.
	message = cmp.Or(strings.TrimSpace(message), "The job could not be started.")
	if err := c.fail(ctx, job, buildkite.Truncate(message, maxFailureBytes), exitStatus); err != nil {
		return fmt.Errorf("failing job %s: %w", job.UUID, err)
	}
	return nil
}

// fail looks at the job before each try, since Buildkite does not promise to refuse a stack that finishes a running job.
func (c *Client) fail(ctx context.Context, job *Job, message string, exitStatus int) error {
	backoff := finishBackoff
	for tries := 1; ; tries++ {
		states, err := c.States(ctx, []string{job.UUID})
		if err != nil {
			return err
		}
		if !states[job.UUID].Waiting() {
			return ErrJobTaken
		}
		if !c.CanReserve() {
			return c.backend.Fail(ctx, job, message, exitStatus) // by acquiring the job, which Buildkite arbitrates
		}
		err = c.finishWhileReserved(ctx, job, message, exitStatus)
		if !IsTransient(err) || tries == mostFinishTries {
			return err
		}
		if interrupted := rest.Sleep(ctx, c.caller.Clock, backoff.Step()); interrupted != nil {
			return err
		}
	}
}

// finishWhileReserved gives up before another cluster could get the job.
func (c *Client) finishWhileReserved(ctx context.Context, job *Job, message string, exitStatus int) error {
	usable, err := c.EnsureReserved(ctx, job.UUID)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, usable)
	defer cancel()
	return c.backend.Fail(ctx, job, message, exitStatus)
}
