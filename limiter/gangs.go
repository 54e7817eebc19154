package limiter

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

// mostStrangers is how many jobs of other steps are planned in the search for one gang's members.
const mostStrangers = 1000

func (l *MaxInFlightLimiter) gangOf(entry *admission.Entry) (gang *render.Gang, planned bool) {
	if plan := l.nominationOf(entry.Job.UUID).plan; plan != nil {
		return plan.Group.Gang, true
	}
	return nil, false
}

// findMembers returns the jobs behind the heads of the queues that may be members of a gang among those.
// Only its plan tells a job's step, so it takes as many look-alikes as members are missing.
// searching has the gangs for which some of those are yet to be planned.
func (l *MaxInFlightLimiter) findMembers(heads []*admission.Entry) (more []*admission.Entry, searching sets.Set[string]) {
	if !l.config.Gangs {
		return nil, nil
	}
	included, searched, searching := sets.New(heads...), sets.New[string](), sets.New[string]()
	for _, member := range heads {
		gang, _ := l.gangOf(member)
		if gang == nil || searched.Has(gang.Name) {
			continue
		}
		searched.Insert(gang.Name)
		missing, strangers := gang.Size, 0
		for entry := range l.backlog.InOrder(*member.TenantQueue) {
			if !looksAlike(entry.Job, member.Job) {
				continue
			}
			switch theirs, planned := l.gangOf(entry); {
			case !planned:
				searching.Insert(gang.Name)
				missing--
			case theirs != nil && theirs.Name == gang.Name:
				missing--
			default:
				strangers++
			}
			if !included.Has(entry) {
				included.Insert(entry)
				more = append(more, entry)
			}
			if missing == 0 || strangers == mostStrangers {
				break
			}
		}
	}
	return more, searching
}

func looksAlike(a, b *api.Job) bool {
	return a.Pipeline == b.Pipeline && a.Branch == b.Branch && a.StepKey == b.StepKey && slices.Equal(a.Tags, b.Tags)
}

// mergeGangs makes one candidate of each gang that has a member at the head of
// a queue, and drops the other jobs from beyond the heads, whose turn has not come.
func (l *MaxInFlightLimiter) mergeGangs(
	candidates []*admission.Candidate, beyond []*admission.Entry, searching sets.Set[string],
) (merged []*admission.Candidate) {
	if !l.config.Gangs {
		return candidates
	}
	isBeyond, gangs := sets.New(beyond...), map[string][]*admission.Candidate{}
	for _, c := range candidates { // the heads come first
		gang, _ := l.gangOf(c.Entry)
		switch {
		case gang != nil && c.Plan.Refusal == nil && (gangs[gang.Name] != nil || !isBeyond.Has(c.Entry)):
			gangs[gang.Name] = append(gangs[gang.Name], c)
		case !isBeyond.Has(c.Entry):
			merged = append(merged, c)
		}
	}
	for name, members := range gangs {
		g := l.gathering(name, members)
		if searching.Has(name) {
			g.QuietFor = 0
		}
		merged = append(merged, g.Candidate(l.config.GangTimeout))
	}
	return merged
}

func (l *MaxInFlightLimiter) gathering(name string, members []*admission.Candidate) admission.Gathering {
	now := l.clock.Now()
	g := admission.Gathering{Members: members, Started: sets.New[int](), QuietFor: l.config.GangTimeout + time.Hour}
	noteProgress := func(at time.Time) { g.QuietFor = min(g.QuietFor, now.Sub(at)) }
	for _, m := range members {
		e := l.entries[m.Job.UUID]
		noteProgress(e.waitingSince(now))
		if size := m.Plan.Group.Gang.Size; l.hasSeenTheStart(m.Job.UUID, size) {
			for rank := range size {
				g.Started.Insert(rank)
			}
		}
	}
	jobs := l.state.InGang(name)
	for _, job := range jobs {
		switch {
		case !job.Group.OpenedAt.IsZero():
			g.Started.Insert(job.Group.Rank)
		case !job.IsFinished():
			noteProgress(now)
		case job.SentBackFor() != "":
			noteProgress(l.backoffEnd(job))
		}
	}
	_, wasRefused := l.brokenGangs[name]
	g.NeverStarted = g.Started.Len() == 0 && (wasRefused || len(jobs) > 0)
	return g
}

// waitingSince is when a nominated member began to wait for the rest of its gang.
func (e *entry) waitingSince(now time.Time) time.Time {
	if now.After(e.forgetAt) {
		return e.since
	}
	return e.gatheringSince
}

// hasSeenTheStart reports whether a member's own Jobs show that its gang has started. The others' may have expired.
func (l *MaxInFlightLimiter) hasSeenTheStart(uuid string, size int) bool {
	return slices.ContainsFunc(l.state.Attempts(uuid), func(job kubejob.Observed) bool {
		wasLatecomer := job.Group.ID != "" && job.Group.Members < size
		return wasLatecomer || !job.Group.OpenedAt.IsZero()
	})
}

// noteRefusedMember remembers what the retries of a gang's member will need, since a failure leaves no Job.
func (l *MaxInFlightLimiter) noteRefusedMember(uuid string) {
	const retriesTime = 24 * time.Hour
	e, now := l.entries[uuid], l.clock.Now()
	if e == nil || e.plan == nil || e.plan.Group.Gang == nil {
		return
	}
	e.gatheringSince, e.forgetAt = e.waitingSince(now), now.Add(l.config.GangTimeout)
	l.brokenGangs[e.plan.Group.Gang.Name] = now.Add(retriesTime)
}
