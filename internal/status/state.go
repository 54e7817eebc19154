package status

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/report/history"
	"github.com/slipway-ci/slipway/internal/report/journal"
)

// State is a leader at one moment. It is not changed once made.
type State struct {
	Overview
	Config *api.Config
	// Organization is its slug, or empty if that is not known.
	Organization string
	Tenants      []Tenant
	// QueuePositions become rows only as they are asked for, since there can be very many.
	QueuePositions []admission.QueuePosition
	Flight         []Job
	// FlightNow describes afresh those of some jobs that are in flight.
	FlightNow func(ctx context.Context, uuids []string) []Job
	// Left are some of the jobs that no tag matches, oldest first.
	Left         []*api.Job
	Warm         []WarmPod
	CacheVolumes []CacheVolume
	Journal      *journal.Journal
	// History and RunOf are nil if usage is not measured.
	History *history.History
	RunOf   func(uuid string) *usage.Run
}

// Query picks part of a list.
type Query struct {
	// Filter is text that a job's UUID, pipeline, branch, step, queue, tenant or cause must hold, in any case.
	Filter        string
	Offset, Limit int
}

func (q Query) keeps(job *Job) bool {
	fields := []string{job.UUID, job.Pipeline, job.Branch, job.Step, job.Queue, job.Tenant, string(cmp.Or(job.Reason, &Reason{}).Cause)}
	return slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), q.Filter) })
}

func paged[T any](q Query, all []T) Page[T] {
	start := min(q.Offset, len(all))
	end := min(start+q.Limit, len(all))
	page := Page[T]{Items: append([]T{}, all[start:end]...), Total: len(all)}
	if end < len(all) {
		page.Next = end
	}
	return page
}

// jobs pages n rows, and makes only those that it has to look at.
func (s *State) jobs(q Query, n int, row func(i int) Job) Page[Job] {
	q.Filter = strings.ToLower(q.Filter)
	kept := make([]int, 0, n)
	for i := range n {
		if q.Filter == "" || q.keeps(new(row(i))) {
			kept = append(kept, i)
		}
	}
	indexes := paged(q, kept)
	page := Page[Job]{Items: []Job{}, Total: indexes.Total, Next: indexes.Next}
	for _, i := range indexes.Items {
		page.Items = append(page.Items, s.linked(row(i)))
	}
	return page
}

func (s *State) linked(job Job) Job {
	if s.Organization != "" && job.Build > 0 {
		org := url.PathEscape(s.Organization)
		pipeline := url.PathEscape(job.Pipeline)
		job.URL = fmt.Sprintf("https://buildkite.com/%s/%s/builds/%d#%s", org, pipeline, job.Build, url.PathEscape(job.UUID))
	}
	return job
}

func (s *State) waitingRow(i int) Job {
	position := s.QueuePositions[i]
	job := Describe(position.Job, position.Tenant)
	job.Phase, job.Since, job.Position, job.Reason = journal.Waiting, position.Since, position.Position, ReasonOf(position.Cause)
	if job.Reason != nil {
		job.Reason.Advice = cmp.Or(job.Reason.Advice, operatorAdvice[job.Reason.Cause])
	}
	return job
}

func (s *State) waiting(q Query) Page[Job] { return s.jobs(q, len(s.QueuePositions), s.waitingRow) }

func (s *State) unmatchedRow(i int) Job {
	left := s.Left[i]
	job := Describe(left, "")
	served := slices.Concat(s.Config.Tags, s.Config.QueueNamed(left.Queue).Tags)
	why := cause.Newf(cause.Unmatched, "It is left in Buildkite for its tags. It asks for %.200s, and this controller serves %.200s.",
		strings.Join(left.Tags, ", "), cmp.Or(strings.Join(served, ", "), "only the queue"))
	job.Phase, job.Since = journal.Waiting, left.ScheduledAt
	const advice = "Correct the step's agents, or add the tag to the controller's tags. Or else another agent must take it."
	job.Reason = ReasonOf(why.Advise(advice))
	return job
}

func (s *State) unmatched(q Query) Page[Job] { return s.jobs(q, len(s.Left), s.unmatchedRow) }

func (s *State) flightRow(i int) Job { return s.Flight[i] }

func (s *State) inFlight(q Query) Page[Job] { return s.jobs(q, len(s.Flight), s.flightRow) }

func (s *State) failureRows() (n int, row func(i int) Job) {
	failures := s.Journal.Failures()
	return len(failures), func(i int) Job { return s.ended(&failures[i].Job, failures[i].Place, failures[i].Mark) }
}

func (s *State) failures(q Query) Page[Job] {
	n, row := s.failureRows()
	return s.jobs(q, n, row)
}

// cacheVolumes filters by pipeline and by the cache's name.
func (s *State) cacheVolumes(q Query) Page[CacheVolume] {
	return paged(q, slices.DeleteFunc(slices.Clone(s.CacheVolumes), func(v CacheVolume) bool {
		return !strings.Contains(strings.ToLower(v.Pipeline+"\n"+v.Name), strings.ToLower(q.Filter))
	}))
}
