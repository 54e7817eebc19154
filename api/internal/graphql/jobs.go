package graphql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	genqlient "github.com/Khan/genqlient/graphql"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// statesPerQuery is also the most states that count as urgent.
const statesPerQuery = 50

// Fetch reads a job's command and env.
func (b *Backend) Fetch(ctx context.Context, uuid string) (command string, env map[string]string, err error) {
	found, err := fetchJob(ctx, b.spending(1, urgent), uuid)
	if err != nil {
		return "", nil, err
	}
	if found.Job == nil {
		return "", nil, buildkite.ErrJobTaken
	}
	var job struct {
		Command string
		Env     []string
	}
	if err := json.Unmarshal(*found.Job, &job); err != nil {
		return "", nil, fmt.Errorf("%w: %w", buildkite.ErrJobUnreadable, err)
	}
	env = make(map[string]string, len(job.Env))
	for _, pair := range job.Env {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return job.Command, env, nil
}

// Reserve returns the jobs that are still scheduled, as GraphQL cannot reserve.
// A listing may be minutes old, and the point that this costs saves a pod.
func (b *Backend) Reserve(ctx context.Context, uuids []string, _ time.Duration) ([]string, error) {
	states, err := b.states(ctx, uuids, urgent)
	return slices.DeleteFunc(slices.Clone(uuids), func(uuid string) bool {
		return states[uuid] != buildkite.JobScheduled
	}), err
}

// IssueTokens always fails, as a token is issued only for a reserved job.
func (b *Backend) IssueTokens(context.Context, []string) (map[string]string, error) {
	return nil, errors.New("GraphQL has no job acquisition tokens")
}

// States reads the states of the jobs that Buildkite knows. A question about
// many is a routine check, which could use up every point, so it gives way.
func (b *Backend) States(ctx context.Context, uuids []string) (map[string]buildkite.JobState, error) {
	if len(uuids) > statesPerQuery {
		return b.states(ctx, uuids, background)
	}
	return b.states(ctx, uuids, urgent)
}

// states returns what it has read even with an error.
func (b *Backend) states(ctx context.Context, uuids []string, p pace) (map[string]buildkite.JobState, error) {
	states := make(map[string]buildkite.JobState, len(uuids))
	for batch := range slices.Chunk(uuids, statesPerQuery) {
		var jobs map[string]*struct{ State string }
		if err := b.spending(len(batch), p).MakeRequest(ctx, statesRequest(batch), &genqlient.Response{Data: &jobs}); err != nil {
			return states, err
		}
		for i, uuid := range batch {
			job, ok := jobs[alias(i)]
			if !ok {
				return states, rest.Transient(errors.New("the reply leaves out a job"))
			}
			if job != nil {
				states[uuid] = buildkite.JobState(strings.ToLower(job.State))
			}
		}
	}
	return states, nil
}

// statesRequest has an aliased field per job, since no filter takes a list of
// UUIDs. That is why it cannot be generated.
func statesRequest(uuids []string) *genqlient.Request {
	variables := make(map[string]string, len(uuids))
	var parameters, fields strings.Builder
	for i, uuid := range uuids {
		variables[alias(i)] = uuid
		fmt.Fprintf(&parameters, "$%s: ID! ", alias(i))
		fmt.Fprintf(&fields, "%[1]s: job(uuid: $%[1]s) { ... on JobTypeCommand { state } } ", alias(i))
	}
	return &genqlient.Request{
		OpName:    "jobStates",
		Query:     fmt.Sprintf("query jobStates(%s) { %s}", &parameters, &fields),
		Variables: variables,
	}
}

func alias(i int) string { return fmt.Sprintf("job%d", i) }
