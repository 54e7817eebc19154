package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/api/internal/graphql"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// backend is one of Buildkite's APIs. It batches and paces its own calls.
type backend interface {
	// Open verifies the configuration and returns the real key of each of its queues.
	Open(ctx context.Context) (queues []string, err error)
	List(ctx context.Context, queue, cursor string, limit int) (Page, error)
	Fetch(ctx context.Context, uuid string) (command string, env map[string]string, err error)
	Reserve(ctx context.Context, uuids []string, d time.Duration) ([]string, error)
	States(ctx context.Context, uuids []string) (map[string]JobState, error)
	IssueTokens(ctx context.Context, uuids []string) (map[string]string, error)
	Fail(ctx context.Context, job *Job, message string, exitStatus int) error
	Notify(ctx context.Context, notifications []Notification) error
	Deregister(ctx context.Context) error
}

// Client talks to Buildkite, through the Stacks API or GraphQL. It is safe for
// concurrent use. Its methods wait for Buildkite's rate limits and retry a few
// times; [IsTransient] tells whether an error is worth another call.
type Client struct {
	caller       *rest.Client
	backend      backend
	graphQL      *graphql.Backend
	states       *batcher[JobState]
	tokens       *batcher[JobToken]
	reservations reservations
	source       string
	queues       []Queue
	pageSize     int
}

func newClient(caller *rest.Client, backend backend, reservation time.Duration, queues ...Queue) *Client {
	c := &Client{caller: caller, backend: backend, states: newBatcher(backend.States), queues: queues}
	c.tokens = newBatcher(c.issueTokens)
	c.reservations = newReservations(backend, caller.Clock, reservation)
	return c
}

// Source names the back end: "stacks" or "graphql".
func (c *Client) Source() string { return c.source }

// CanReserve reports whether [Client.Reserve] hides jobs from other controllers.
func (c *Client) CanReserve() bool { return c.source == sourceStacks }

// Queues returns the queues that the configuration asks to serve.
func (c *Client) Queues() []Queue { return slices.Clone(c.queues) }

// ListJobs reads a page of the scheduled jobs in the queue with that key. The
// cursor is that of the page before, or empty for the oldest jobs.
func (c *Client) ListJobs(ctx context.Context, queue, cursor string) (Page, error) {
	return c.listPage(queue, func(limit int) (Page, error) { return c.backend.List(ctx, queue, cursor, limit) })
}

// ListNewestJobs is [Client.ListJobs] for the newest page of the jobs that follow the cursor. It passes over
// any before that page. Only GraphQL has it, where reading a whole queue can take minutes.
func (c *Client) ListNewestJobs(ctx context.Context, queue, cursor string) (Page, error) {
	if c.source != sourceGraphQL {
		return Page{}, errors.New("the Stacks API lists only from the oldest job")
	}
	return c.listPage(queue, func(limit int) (Page, error) { return c.graphQL.ListNewest(ctx, queue, cursor, limit) })
}

// listPage asks for smaller pages while the reply is too large.
func (c *Client) listPage(queue string, list func(limit int) (Page, error)) (Page, error) {
	for limit := c.pageSize; ; limit = max(limit/8, 1) {
		page, err := list(limit)
		if err == nil {
			return page, nil
		}
		if !errors.Is(err, rest.ErrReplyTooLarge) || limit == 1 {
			return Page{}, fmt.Errorf("listing jobs of queue %q: %w", queue, err)
		}
	}
}

// Fetch returns a copy of the job with its Command and Env, asking Buildkite
// only if it lacks them. The error is [ErrJobTaken] if the job is unknown.
func (c *Client) Fetch(ctx context.Context, job *Job) (*Job, error) {
	fetched := *job
	if job.Env != nil {
		return &fetched, nil
	}
	var err error
	fetched.Command, fetched.Env, err = c.backend.Fetch(ctx, job.UUID)
	if errors.Is(err, rest.ErrReplyTooLarge) {
		err = fmt.Errorf("%w: %w", ErrJobUnreadable, rest.ErrReplyTooLarge) // no longer transient: the job will not shrink
	}
	if err != nil {
		return nil, fmt.Errorf("fetching job %s: %w", job.UUID, err)
	}
	if fetched.Env == nil {
		fetched.Env = map[string]string{}
	}
	return &fetched, nil
}

// States returns the jobs' states, from a read that began after the call did.
// A job that Buildkite does not know is left out, and so has the empty state.
func (c *Client) States(ctx context.Context, uuids []string) (map[string]JobState, error) {
	states, err := c.states.read(ctx, uuids)
	if err != nil {
		return nil, fmt.Errorf("reading job states: %w", err)
	}
	return states, nil
}

// Retry has Buildkite run again a job whose agent was stopped or lost, and reports whether it did. It leaves one that
// has been retried, or is at the rule's limit. It needs the configuration's BuildkiteToken, on either back end.
func (c *Client) Retry(ctx context.Context, uuid string, rule RetryRule) (bool, error) {
	retried, err := c.graphQL.Retry(ctx, uuid, rule)
	if err != nil {
		return false, fmt.Errorf("retrying job %s: %w", uuid, err)
	}
	return retried, nil
}

// ErrNoAPIToken is the error of a call that needs the configuration's BuildkiteToken.
var ErrNoAPIToken = graphql.ErrNoToken

// Annotation is Markdown on a job's page. It replaces any that has the same Context.
type Annotation = graphql.Annotation

// Annotate puts an annotation on a job. It needs the configuration's BuildkiteToken, on either back end.
func (c *Client) Annotate(ctx context.Context, uuid string, annotation Annotation) error {
	if err := c.graphQL.Annotate(ctx, uuid, annotation); err != nil {
		return fmt.Errorf("annotating job %s: %w", uuid, err)
	}
	return nil
}

// Notify shows progress on the jobs' build pages. On GraphQL it does nothing.
func (c *Client) Notify(ctx context.Context, notifications []Notification) error {
	if err := c.backend.Notify(ctx, notifications); err != nil {
		return fmt.Errorf("sending notifications: %w", err)
	}
	return nil
}

// Deregister removes the stack from Buildkite, if there is one, and closes idle
// connections. The client is not to be used afterwards.
func (c *Client) Deregister(ctx context.Context) error {
	defer c.caller.CloseIdleConnections()
	if err := c.backend.Deregister(ctx); err != nil {
		return fmt.Errorf("deregistering the stack: %w", err)
	}
	return nil
}
