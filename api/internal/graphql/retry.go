package graphql

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
)

// ending is how a job ended, and whether it has been retried.
type ending struct {
	ID           string
	State        string
	ExitStatus   string
	SignalReason string
	Retried      bool
	RetriesCount int
}

// cutShort is false for a job that ended by its own command, whatever then befell its pod.
func (e ending) cutShort() bool {
	hasOwnStatus := e.ExitStatus != "" && !strings.HasPrefix(e.ExitStatus, "-")
	return e.failed() && (e.SignalReason == "AGENT_STOP" || !hasOwnStatus)
}

func (e ending) failed() bool { return e.State == "FINISHED" && e.ExitStatus != "0" }

// Retry needs only the API token, so it also works on a back end that was never opened.
func (b *Backend) Retry(ctx context.Context, uuid string, rule buildkite.RetryRule) (bool, error) {
	job, err := b.readEnding(ctx, uuid, urgent)
	if err != nil {
		return false, err
	}
	isDue := job.cutShort() || (rule.AnyFailure && job.failed())
	if !isDue || job.Retried || job.RetriesCount >= rule.Limit {
		return false, nil
	}
	// Buildkite retries a job once, so repeating this after a lost reply does no harm.
	_, err = retryJob(ctx, b.spending(2, urgent), job.ID)
	return err == nil, err
}

// readEnding returns the zero value for a job that Buildkite does not know.
func (b *Backend) readEnding(ctx context.Context, uuid string, p pace) (job ending, err error) {
	found, err := readEnding(ctx, b.spending(1, p), uuid)
	if err != nil || found.Job == nil {
		return job, err
	}
	if err := json.Unmarshal(*found.Job, &job); err != nil {
		return job, fmt.Errorf("decoding the job: %w", err)
	}
	return job, nil
}
