package standintest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest/graphql"
)

// jobSearch holds the arguments of Organization.jobs.
type jobSearch struct {
	page
	Order           string
	State           graphql.List[standin.State]
	Type            graphql.List[string]
	Cluster         *string
	ClusterQueue    graphql.List[string]
	Clustered       *bool
	AgentQueryRules graphql.List[string]
	Priority        struct{ Number graphql.List[int] }
	Step            struct{ Key graphql.List[string] }
	Concurrency     struct{ Group graphql.List[string] }
	CreatedAtFrom   time.Time
	CreatedAtTo     time.Time
	FinishedAt      time.Time
	Passed          *bool

	queues []string // the keys of ClusterQueue
}

func (s *Server) searchJobs(args graphql.Args) (graphql.Object, error) {
	search, err := s.newJobSearch(args)
	if err != nil {
		return nil, err
	}
	var found []*standin.Job
	if s.hasJobsFor(search) {
		jobs := s.Jobs()
		for i := range slices.Backward(jobs) {
			if j := &jobs[i]; search.matches(j) {
				found = append(found, j)
			}
		}
	}
	position := func(j *standin.Job) int { return -j.CreatedOrder }
	if search.Order == "RECENTLY_ASSIGNED" {
		position = func(j *standin.Job) int { return -j.AssignedOrder }
		slices.SortFunc(found, func(a, b *standin.Job) int { return cmp.Compare(position(a), position(b)) })
	}
	return connection("Job", found, search.page, position, s.jobObject)
}

func (s *Server) newJobSearch(args graphql.Args) (*jobSearch, error) {
	search := &jobSearch{}
	if err := args.Decode(search); err != nil {
		return nil, err
	}
	for i, state := range search.State {
		search.State[i] = standin.State(strings.ToLower(string(state)))
	}
	if id := search.Cluster; id != nil && (s.Options().Unclustered || *id != nodeID("Cluster", s.Options().ClusterUUID)) {
		return nil, fmt.Errorf("no cluster has the id %q", *id)
	}
	for _, id := range search.ClusterQueue {
		q := s.queueByNodeID(id)
		if q == nil {
			return nil, fmt.Errorf("no cluster queue has the id %q", id)
		}
		search.queues = append(search.queues, q.Key)
	}
	return search, nil
}

// hasJobsFor applies the filters that are the same for every job here: all are
// command jobs, in the one cluster or in none, and in no concurrency group.
func (s *Server) hasJobsFor(search *jobSearch) bool {
	return allows(search.Type, "COMMAND") &&
		len(search.Concurrency.Group) == 0 &&
		(s.Options().Unclustered || search.Clustered == nil || *search.Clustered)
}

func (f *jobSearch) matches(j *standin.Job) bool {
	return allows(f.State, j.State) &&
		allows(f.queues, j.Spec.Queue) &&
		allows(f.Priority.Number, j.Spec.Priority) &&
		allows(f.Step.Key, j.Spec.StepKey) &&
		!slices.ContainsFunc(f.AgentQueryRules, func(rule string) bool { return !slices.Contains(j.Spec.Tags, rule) }) &&
		(f.Passed == nil || *f.Passed == j.Passed()) &&
		(f.CreatedAtFrom.IsZero() || !j.CreatedAt().Before(f.CreatedAtFrom)) &&
		(f.CreatedAtTo.IsZero() || !j.CreatedAt().After(f.CreatedAtTo)) &&
		(f.FinishedAt.IsZero() || !j.EndedAt().Before(f.FinishedAt))
}

// allows reports whether a filter is absent or lists the value.
func allows[T comparable](filter []T, value T) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}

func (s *Server) searchQueues(args graphql.Args) (graphql.Object, error) {
	var search struct {
		page
		Order string
	}
	if err := args.Decode(&search); err != nil {
		return nil, err
	}
	queues := s.Queues()
	if search.Order == "RECENTLY_CREATED" {
		slices.Reverse(queues)
	} else {
		slices.SortFunc(queues, func(a, b standin.Queue) int { return cmp.Compare(a.Key, b.Key) })
	}
	position := func(q standin.Queue) int { return slices.Index(queues, q) }
	return connection("ClusterQueue", queues, search.page, position, s.queueObject)
}
