package admission

import (
	"slices"
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

const (
	// nominationTime is how long a job stays nominated after its victims were last seen stopping. A nominated job goes first, and nothing
	// more is preempted for it. The informers need this long to show the freed room.
	nominationTime = 5 * time.Second
	// mostFailedSearches is how many of one tenant's jobs may find no victims before the cycle stops searching for that tenant.
	mostFailedSearches = 3
)

// Victim is a job in flight that is to be stopped.
type Victim struct {
	*AdmittedJob
	Cause *cause.Cause
}

func drained(admitted []*AdmittedJob) (victims []Victim) {
	for _, job := range admitted {
		if job.Tenant.Stop == "drain" && job.stoppable() && job.Job != nil {
			victims = append(victims, Victim{job, preempted("tenant %s is being drained", job.Tenant.Name)})
		}
	}
	return victims
}

func preempted(why string, tenant string) *cause.Cause {
	return cause.Newf(cause.Preempted, "Preempted: "+why+".", tenant).Advise("The step is not at fault; retry the job.")
}

func (job *AdmittedJob) stoppable() bool { return !job.Leaving && job.Stage != Ended }

// wasNominated reports whether an earlier decision is preempting jobs for the candidate.
func (q *quotaState) wasNominated(c *Candidate) bool { return c.nominatedAt(q.Now) }

// isNominated reports whether this decision or an earlier one is.
func (q *quotaState) isNominated(c *Candidate) bool { return c.newlyNominated || q.wasNominated(c) }

func (p Patience) nominatedAt(now time.Time) bool {
	return !p.NominatedAt.IsZero() && now.Sub(p.NominatedAt) < nominationTime
}

func (q *quotaState) leaving() (leaving []*AdmittedJob) {
	for _, job := range q.Admitted {
		if job.Leaving || job.Stage == Ended {
			leaving = append(leaving, job)
		}
	}
	return leaving
}

// preempt replays the cycle's requests against the cluster as it will be once the jobs that are already stopping have gone, and picks
// victims for those that still do not fit. So nothing is preempted for room that is about to come free.
func (sc *schedulingCycle) preempt(s Snapshot) *schedulingCycle {
	if len(sc.requests) == 0 {
		return sc
	}
	future := newPreemptionSearch(newQuotaState(s))
	nominations := map[*Entry]*cause.Cause{}
	for _, request := range sc.requests {
		if why := future.simulate(request); why != nil {
			for _, m := range request.jobs() {
				nominations[m.Entry] = why
			}
		}
	}
	// Later jobs may have been admitted into room that a newly nominated job needs. So schedule again, with that room reserved.
	if again := markNewlyNominated(s, nominations); again != nil {
		replay := schedule(*again)
		if !replay.keepsNominations(s, future.victims, nominations) {
			return sc
		}
		sc = replay
	}
	for i := range sc.Waits {
		if w := &sc.Waits[i]; nominations[w.Entry] != nil {
			w.Cause, w.NominatedAt = nominations[w.Entry], sc.Now
		}
	}
	sc.Victims = future.victims
	return sc
}

// keepsNominations reports whether, after this cycle's admissions, the victims still free enough for each newly nominated job.
// Reserving does not guarantee that: a lender can take back quota that a nominated borrower counted on.
func (sc *schedulingCycle) keepsNominations(s Snapshot, victims []Victim, nominations map[*Entry]*cause.Cause) bool {
	future := newPreemptionSearch(newQuotaState(s))
	for _, v := range victims {
		future.remove(v.AdmittedJob)
	}
	for _, request := range sc.requests {
		if request.granted != nil {
			future.take(request.Candidate, *request.granted)
		}
	}
	return !slices.ContainsFunc(sc.requests, func(request quotaRequest) bool {
		return request.newlyNominated && nominations[request.Entry] == preempting && (request.granted != nil || !future.fits(request.Candidate))
	})
}

// markNewlyNominated returns a copy of the snapshot with the newly nominated candidates marked, or nil if there are none.
func markNewlyNominated(s Snapshot, nominations map[*Entry]*cause.Cause) (marked *Snapshot) {
	s.Candidates = slices.Clone(s.Candidates)
	for i, c := range s.Candidates {
		if nominations[c.Entry] != nil && !c.nominatedAt(s.Now) {
			nominee := *c
			nominee.newlyNominated, s.Candidates[i], marked = true, &nominee, &s
		}
	}
	return marked
}
