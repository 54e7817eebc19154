package completion

import (
	"context"
	"time"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/report/journal"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/status"
)

// journalPhase is a phase in the words of the status API, which tell what a developer waits for.
func journalPhase(job kubejob.Observed, remote lifecycle.RemoteState, now time.Time) journal.Phase {
	switch {
	case lifecycle.PhaseOf(job, now).IsOver():
		return journal.Ended
	case lifecycle.HasLaunched(job) && remote.HasRun():
		return journal.Running
	case lifecycle.HasLaunched(job):
		return journal.Acquire
	case lifecycle.AwaitsInitContainer(job.Pod):
		return journal.InitContainers
	case job.Pod != nil && job.Pod.Spec.NodeName != "":
		return journal.ImagePull
	}
	return journal.Scheduling
}

func (e *Executor) keepJournal(job kubejob.Observed, remote lifecycle.RemoteState, now time.Time) {
	e.Journal.Enter(job.UUID, job.Number, journalPhase(job, remote, now), now, job.Source)
	e.Journal.Place(job.UUID, placeOf(job))
}

func placeOf(job kubejob.Observed) journal.Place {
	place := journal.Place{Name: job.Job.Name, Attempt: job.Number}
	if job.Pod != nil {
		place.Node = job.Pod.Spec.NodeName
	}
	return place
}

// InFlight describes the jobs that have an unfinished Job.
func (e *Executor) InFlight() (rows []status.Job) {
	for _, job := range e.State.Unfinished() {
		rows = append(rows, e.describe(job))
	}
	return rows
}

// InFlightNow describes those of some jobs that have an unfinished Job. It first asks Buildkite
// about any whose agent may have just taken it, which the routine check would tell only seconds later.
func (e *Executor) InFlightNow(ctx context.Context, uuids []string) (rows []status.Job) {
	var jobs []kubejob.Observed
	var unsure []string
	for _, uuid := range uuids {
		for _, job := range e.State.Attempts(uuid) {
			if job.IsFinished() || job.Deleted {
				continue
			}
			jobs = append(jobs, job)
			if journalPhase(job, e.memories.get(job.Job.UID).remote, e.Clock.Now()) == journal.Acquire {
				unsure = append(unsure, uuid)
			}
		}
	}
	if len(unsure) > 0 {
		e.refresh(ctx, jobs, unsure)
	}
	for _, job := range jobs {
		rows = append(rows, e.describe(job))
	}
	return rows
}

func (e *Executor) refresh(ctx context.Context, jobs []kubejob.Observed, uuids []string) {
	const patience = 3 * time.Second // somebody waits for the answer
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	askedAt := e.Clock.Now()
	states, _ := e.Buildkite.States(ctx, uuids) // without them, what was last known will do
	for _, job := range jobs {
		if state, isKnown := states[job.UUID]; isKnown {
			e.memories.update(job.Job.UID, func(m *memory) { m.remote = m.remote.With(state, askedAt) })
			e.keepJournal(job, e.memories.get(job.Job.UID).remote, e.Clock.Now())
		}
	}
}

func (e *Executor) describe(job kubejob.Observed) status.Job {
	now, source, remembered := e.Clock.Now(), job.Source(), e.memories.get(job.Job.UID)
	row := status.Describe(source, match.Tenant(e.Config, source))
	row.Phase, row.Since, row.Place = journalPhase(job, remembered.remote, now), job.AdmittedAt(), placeOf(job)
	switch {
	case job.IsHeld(now):
		row.Phase, row.HeldUntil = journal.Held, job.HeldUntil
	case row.Phase != journal.Running && row.Phase != journal.Ended:
		finding := lifecycle.Examine(e.gather(job, remembered.Memory), remembered.remote, now)
		row.Reason = status.ReasonOf(remembered.Show(finding.Cause))
	}
	return row
}

func (e *Executor) census() (census metrics.Census) {
	now := e.Clock.Now()
	for _, job := range e.State.Unfinished() {
		if job.Pod != nil {
			census.WithPod++
		} else if job.Job.Status.StartTime != nil {
			census.WithoutPod++
		}
		if !lifecycle.PhaseOf(job, now).IsOver() && !lifecycle.HasLaunched(job) {
			census.OnTheWay++
		}
	}
	return census
}
