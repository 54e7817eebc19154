package stacks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
	"uuid"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// The permissions of an agent token that a stack needs.
const (
	operateStacks = "operate_stacks"
	runJobs       = "run_jobs"
)

// cleanupTimeout is how long a probe may take to deregister after its caller has left.
const cleanupTimeout = 10 * time.Second

// ErrNoJobTokens is among the errors of a probe if job acquisition tokens cannot be had.
var ErrNoJobTokens = errors.New("issuing job acquisition tokens")

// Probe registers the stack, makes each kind of call, and deregisters. It returns an error for each call that went wrong.
// The calls are about a job that does not exist, so they take and change none.
func (s *Stack) Probe(ctx context.Context) []error {
	var problems []error
	_, err := s.Open(ctx)
	if err == nil {
		problems = s.tryCalls(ctx)
	} else {
		problems = append(problems, err)
	}

	// Unless Buildkite refused it, a registration may have gone through unseen.
	registered := s.registrations.Load() > 0
	if !registered && !rest.IsTransient(err) && ctx.Err() == nil {
		return problems
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := s.Deregister(ctx); err != nil && registered {
		problems = append(problems, fmt.Errorf("deregistering stack %q: %w", s.cfg.Key, needing(operateStacks, err)))
	}
	return problems
}

func (s *Stack) tryCalls(ctx context.Context) (problems []error) {
	job := &buildkite.Job{UUID: uuid.New().String()}
	uuids := []string{job.UUID}
	const detail = "Slipway is checking its access."
	note := func(call string, err error) {
		if err != nil && !errors.Is(err, buildkite.ErrJobTaken) {
			problems = append(problems, fmt.Errorf("%s: %w", call, needing(operateStacks, err)))
		}
	}

	_, err := s.Reserve(ctx, uuids, time.Second)
	note("reserving jobs", err)
	_, err = s.IssueTokens(ctx, uuids)
	if err != nil {
		problems = append(problems, fmt.Errorf("%w: %w", ErrNoJobTokens, needing(runJobs, err)))
	}
	_, _, err = s.Fetch(ctx, job.UUID)
	note("fetching a job", err)
	_, err = s.States(ctx, uuids)
	note("reading job states", err)
	note("sending notifications", s.Notify(ctx, []buildkite.Notification{{JobUUID: job.UUID, Detail: detail}}))
	note("finishing a job", s.Fail(ctx, job, detail, -1))
	return problems
}

// needing adds to a 403 the permission that the call needs, which Buildkite's reply may not name.
func needing(permission string, err error) error {
	if rest.HasStatus(err, http.StatusForbidden) {
		return fmt.Errorf("the agent token needs the permission %s: %w", permission, err)
	}
	return err
}
