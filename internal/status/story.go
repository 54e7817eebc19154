package status

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/report/journal"
)

const mayBe = "be on a queue that it does not serve, not be runnable yet, or have ended before the last failover or too many jobs ago"

var (
	errUnknownJob   = errors.New("this controller does not know the job. It may " + mayBe)
	errUnknownBuild = errors.New("this controller knows no job of the build. They may " + mayBe)
)

// find returns, without their timelines, the jobs that a reference names. Each source of them is more current than the one before.
func (s *State) find(ctx context.Context, ref Ref) map[string]Story {
	matches := func(job *api.Job) bool { return ref.Matches(job.UUID, job.Pipeline, job.BuildNumber) }
	found := map[string]Story{}
	for _, uuid := range s.Journal.Find(matches) {
		found[uuid] = s.fromMemory(s.Journal.Story(uuid))
	}
	for i, job := range s.Left {
		if matches(job) {
			found[job.UUID] = Story{Job: s.unmatchedRow(i)}
		}
	}
	for i, position := range s.QueuePositions {
		if matches(position.Job) {
			found[position.Job.UUID] = Story{Job: s.waitingRow(i)}
		}
	}
	uuids := sets.KeySet(found)
	for _, job := range s.Flight {
		if ref.Matches(job.UUID, job.Pipeline, job.Build) {
			uuids.Insert(job.UUID)
		}
	}
	for _, job := range s.FlightNow(ctx, uuids.UnsortedList()) {
		found[job.UUID] = Story{Job: job, HasSlot: true}
	}
	return found
}

// story tells of the one job whose UUID starts so.
func (s *State) story(ctx context.Context, prefix string) (*Story, error) {
	ref := Ref{Prefix: prefix}
	found := s.find(ctx, ref)
	uuids := slices.Sorted(maps.Keys(found))
	switch {
	case len(uuids) == 0:
		return nil, errUnknownJob
	case len(uuids) > 1:
		return nil, ref.Ambiguous(uuids)
	}
	story := found[uuids[0]]
	story.Job, story.Timeline = s.linked(story.Job), []Event{}
	for _, m := range s.Journal.Story(story.UUID).Marks {
		story.Timeline = append(story.Timeline, Event{Time: m.At, Phase: m.Phase, Reason: ReasonOf(m.Cause), Failed: m.Failed})
	}
	if story.Phase == journal.Waiting && !story.OutOfSight {
		story.Timeline = append(story.Timeline, Event{Time: story.Since, Phase: journal.Waiting})
		slices.SortStableFunc(story.Timeline, func(a, b Event) int { return a.Time.Compare(b.Time) })
	}
	if s.RunOf != nil {
		story.Usage = s.RunOf(story.UUID)
	}
	return &story, nil
}

// build lists a build's jobs by their steps.
func (s *State) build(ctx context.Context, ref Ref) (jobs []Job, err error) {
	if ref.Build > 0 {
		for _, story := range s.find(ctx, ref) {
			jobs = append(jobs, s.linked(story.Job))
		}
	}
	if len(jobs) == 0 {
		return nil, errUnknownBuild
	}
	slices.SortFunc(jobs, func(a, b Job) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Position, b.Position), cmp.Compare(a.UUID, b.UUID))
	})
	return jobs, nil
}

func (s *State) ended(source *api.Job, place journal.Place, last journal.Mark) Job {
	job := Describe(source, match.Tenant(s.Config, source))
	job.Phase, job.Since, job.Reason, job.Place = journal.Ended, last.At, ReasonOf(last.Cause), place
	return job
}

// fromMemory describes a job from the journal alone.
func (s *State) fromMemory(past journal.Story) Story {
	if len(past.Marks) == 0 { // it had ended when this leader first saw its Job
		return Story{Job: s.ended(&past.Job, past.Place, journal.Mark{})}
	}
	var failure *journal.Mark
	last := journal.Mark{Phase: journal.Waiting}
	for _, m := range past.Marks {
		if m.Failed {
			failure = &m
		}
		last = journal.Mark{At: m.At, Phase: cmp.Or(m.Phase, last.Phase), Cause: m.Cause}
	}
	switch {
	case failure != nil:
		return Story{Job: s.ended(&past.Job, past.Place, *failure)}
	case last.Phase == journal.Ended:
		return Story{Job: s.ended(&past.Job, past.Place, journal.Mark{At: last.At})}
	}
	job := s.ended(&past.Job, past.Place, last)
	job.Phase = last.Phase
	return Story{Job: job, OutOfSight: true}
}
