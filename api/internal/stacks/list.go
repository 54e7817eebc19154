package stacks

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// List reads up to limit scheduled jobs that follow the cursor.
func (s *Stack) List(ctx context.Context, queue, cursor string, limit int) (buildkite.Page, error) {
	query := url.Values{"queue_key": {queue}, "limit": {strconv.Itoa(limit)}}
	if cursor != "" {
		query.Set("after", cursor)
	}
	var reply struct {
		Jobs     []json.RawMessage `json:"jobs"`
		PageInfo struct {
			HasNextPage bool   `json:"has_next_page"`
			EndCursor   string `json:"end_cursor"`
		} `json:"page_info"`
		Queue *struct {
			// Buildkite's documentation names the first flag, and its own client reads the second.
			DispatchPaused bool `json:"dispatch_paused"`
			Paused         bool `json:"paused"`
		} `json:"cluster_queue"`
	}
	req := rest.Request{Method: http.MethodGet, Gate: s.scopes.list}
	req.Verify = func() error {
		// Taken for an empty page, it would say that every job has left.
		return expect(reply.Queue != nil, "a page of jobs")
	}
	if err := s.call(ctx, "scheduled-jobs?"+query.Encode(), req, &reply); err != nil {
		return buildkite.Page{}, err
	}
	return buildkite.Page{
		Jobs:   buildkite.DecodeJobs[listedJob](s.caller.Logger, queue, reply.Jobs),
		Cursor: cmp.Or(reply.PageInfo.EndCursor, cursor),
		More:   reply.PageInfo.HasNextPage && len(reply.Jobs) > 0,
		Paused: reply.Queue.DispatchPaused || reply.Queue.Paused,
	}, nil
}

type listedJob struct {
	ID          string    `json:"id"`
	Priority    int       `json:"priority"`
	Rules       []string  `json:"agent_query_rules"`
	ScheduledAt time.Time `json:"scheduled_at"`
	RunnableAt  time.Time `json:"runnable_at"`
	Pipeline    struct{ Slug string }
	Build       struct {
		Branch string
		Number int
	}
	Step struct{ Key string }
}

func (j listedJob) Job() buildkite.Job {
	return buildkite.Job{
		UUID:        j.ID,
		Priority:    j.Priority,
		Tags:        j.Rules,
		ScheduledAt: cmp.Or(j.RunnableAt, j.ScheduledAt),
		Pipeline:    j.Pipeline.Slug,
		Branch:      j.Build.Branch,
		StepKey:     j.Step.Key,
		BuildNumber: j.Build.Number,
	}
}
