package graphql

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
)

const (
	// pageCost is for the queue, organization, connection, page info and list of edges.
	pageCost = 5
	// listedJobCost is for the edge, the job and its priority.
	listedJobCost = 3
	// minPageSize keeps most of a page's cost in its jobs.
	minPageSize = 20
	// minNewestSize is how many of the newest jobs are read however short points are.
	minNewestSize = 3
)

// List reads up to limit scheduled jobs that follow the cursor. When points are
// short it reads a smaller page soon, not a full one late.
func (b *Backend) List(ctx context.Context, queue, cursor string, limit int) (buildkite.Page, error) {
	size := min(limit, max(b.affordableJobs(background), minPageSize))
	return b.list(ctx, queue, pageRange{newerThan: cursor, oldest: size}, background)
}

// ListNewest reads the newest of the jobs that follow the cursor, up to limit. It passes over
// any between, so that its cost does not depend on how many jobs wait.
func (b *Backend) ListNewest(ctx context.Context, queue, cursor string, limit int) (buildkite.Page, error) {
	if err := b.budget.awaitPromptTurn(ctx, listingCost(minNewestSize)); err != nil {
		return buildkite.Page{}, err
	}
	size := min(limit, max(b.affordableJobs(surplus), minNewestSize))
	page, err := b.list(ctx, queue, pageRange{newerThan: cursor, newest: size}, prompt)
	page.More = false
	return page, err
}

// pageRange selects the oldest or the newest few of the jobs that follow a cursor. One count is zero.
type pageRange struct {
	newerThan      string
	oldest, newest int
}

func listingCost(jobs int) int { return pageCost + jobs*listedJobCost }

func (b *Backend) affordableJobs(p pace) int { return (b.budget.spare(p) - pageCost) / listedJobCost }

func (b *Backend) list(ctx context.Context, queue string, w pageRange, p pace) (buildkite.Page, error) {
	client := b.spending(listingCost(w.oldest+w.newest), p)
	client.partial = true
	if b.clusterID == "" {
		return b.listUnclustered(ctx, client, queue, w)
	}
	return b.listClustered(ctx, client, queue, w)
}

// queueStatus is what a listing says about its queue.
type queueStatus struct {
	DispatchPaused bool `json:"dispatchPaused"`
}

func (b *Backend) listClustered(ctx context.Context, client query, queue string, w pageRange) (buildkite.Page, error) {
	id, ok := b.queueIDs[queue]
	if !ok {
		return buildkite.Page{}, fmt.Errorf("the cluster has no queue %q", queue)
	}
	found, err := listClusteredJobs(ctx, client, b.cfg.Org, b.clusterID, id, w.newest, w.oldest, w.newerThan)
	if err != nil {
		return buildkite.Page{}, err
	}
	page := b.page(queue, w.newerThan, found.Organization.Jobs)
	page.Paused = found.Queue.DispatchPaused
	return page, nil
}

func (b *Backend) listUnclustered(ctx context.Context, client query, queue string, w pageRange) (buildkite.Page, error) {
	// A filter on the default queue would miss the jobs that have no queue rule.
	var rules []string
	if queue != unclusteredDefaultQueue {
		rules = []string{"queue=" + queue}
	}
	found, err := listUnclusteredJobs(ctx, client, b.cfg.Org, rules, w.newest, w.oldest, w.newerThan)
	if err != nil {
		return buildkite.Page{}, err
	}
	page := b.page(queue, w.newerThan, found.Organization.Jobs)
	page.Jobs = slices.DeleteFunc(page.Jobs, func(job *buildkite.Job) bool {
		return cmp.Or(lookup(job.Tags, "queue"), unclusteredDefaultQueue) != queue
	})
	return page, nil
}

func (r *listClusteredJobsResponse) verify() error {
	if r.Queue == nil {
		return errors.New("the reply does not say whether the queue is paused")
	}
	return r.Organization.Jobs.verifyPresent()
}

func (r *listUnclusteredJobsResponse) verify() error { return r.Organization.Jobs.verifyPresent() }

// verifyPresent keeps a missing page from being taken for an empty one, which would say that every job has left.
func (p *jobPage) verifyPresent() error {
	if p == nil {
		return errors.New("the reply is not a page of jobs")
	}
	return nil
}

// page reverses Buildkite's newest-first jobs into a page that is oldest first.
func (b *Backend) page(queue, cursor string, found *jobPage) buildkite.Page {
	listings := make([]json.RawMessage, 0, len(found.Edges))
	for _, edge := range slices.Backward(found.Edges) {
		listings = append(listings, edge.Node)
	}
	return buildkite.Page{
		Jobs:   buildkite.DecodeJobs[listedJob](b.caller.Logger, queue, listings),
		Cursor: cmp.Or(found.PageInfo.StartCursor, cursor),
		More:   found.PageInfo.HasPreviousPage && len(listings) > 0,
	}
}

type listedJob struct {
	UUID            string
	Priority        struct{ Number int }
	AgentQueryRules []string
	ScheduledAt     time.Time
	RunnableAt      time.Time
	Env             []string
}

// Job drops the env: thousands of jobs may wait, and fetching it again is one point.
func (j listedJob) Job() buildkite.Job {
	number, _ := strconv.Atoi(lookup(j.Env, "BUILDKITE_BUILD_NUMBER")) // it only makes a link
	return buildkite.Job{
		BuildNumber: number,
		UUID:        j.UUID,
		Priority:    j.Priority.Number,
		Tags:        j.AgentQueryRules,
		ScheduledAt: cmp.Or(j.RunnableAt, j.ScheduledAt),
		Pipeline:    lookup(j.Env, "BUILDKITE_PIPELINE_SLUG"),
		Branch:      lookup(j.Env, "BUILDKITE_BRANCH"),
		StepKey:     lookup(j.Env, "BUILDKITE_STEP_KEY"),
	}
}

// lookup returns the last value of key in a list of key=value.
func lookup(pairs []string, key string) string {
	for _, pair := range slices.Backward(pairs) {
		if value, ok := strings.CutPrefix(pair, key+"="); ok {
			return value
		}
	}
	return ""
}
