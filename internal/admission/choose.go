package admission

import (
	"cmp"
	"slices"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// simulate charges a request if it fits, either at once or after preempting others. If the candidate is nominated, which means that
// jobs are being stopped for it, simulate returns why it waits.
func (s *preemptionSearch) simulate(request quotaRequest) (nomination *cause.Cause) {
	a := s.tenant(request.Tenant)
	if request.Plan != nil && a.stopped == nil && (request.granted == nil || s.cluster.WouldPend(request.granted.Demand)) {
		var fits bool
		nomination, fits = s.makeRoom(request.Candidate)
		if fits {
			option, _ := s.fit(request.Candidate)
			s.take(request.Candidate, option)
			return nomination
		}
	}
	if request.granted != nil && nomination == nil {
		s.take(request.Candidate, *request.granted)
	} else if request.Tenant.Order == "strict" {
		a.stopped = s.causeFor(reason{rule: strictOrder, name: a.Name})
	}
	return nomination
}

// makeRoom picks victims for a candidate that does not fit, and reports whether it then fits.
func (s *preemptionSearch) makeRoom(c *Candidate) (nomination *cause.Cause, fits bool) {
	if s.fits(c) {
		if s.wasNominated(c) && len(s.gone) > 0 {
			nomination = preempting
		}
		return nomination, true
	}
	switch chosen := s.chooseVictims(c); {
	case chosen == nil:
		return nil, false
	case slices.ContainsFunc(chosen, s.isStarting):
		return othersStarting, false // by the end of that nomination, they have started or are stuck
	default:
		s.addVictims(c, chosen)
		return preempting, true
	}
}

func (s *preemptionSearch) chooseVictims(c *Candidate) []*AdmittedJob {
	if s.wasNominated(c) || s.failures[c.Tenant] >= mostFailedSearches {
		return nil
	}
	chosen := s.fewestVictims(c)
	if chosen == nil {
		s.failures[c.Tenant]++
	}
	return chosen
}

func (s *preemptionSearch) addVictims(c *Candidate, chosen []*AdmittedJob) {
	for _, job := range chosen {
		s.remove(job)
		why := preempted("tenant %s is taking back quota that it lent", c.Tenant.Name)
		if job.Tenant == c.Tenant {
			why = preempted("a job of higher priority in tenant %s needs the room", c.Tenant.Name)
		}
		s.victims = append(s.victims, Victim{job, why})
	}
}

// fewestVictims prefers the youngest jobs as victims, unless stopping larger ones would interrupt fewer running jobs, or fewer in all.
func (s *preemptionSearch) fewestVictims(c *Candidate) []*AdmittedJob {
	possible := s.possibleVictims(c)
	slices.SortFunc(possible, func(x, y *AdmittedJob) int {
		return cmp.Or(compareVictims(c, x, y), y.Since.Compare(x.Since), cmp.Compare(x.UUID, y.UUID))
	})
	lent := s.lent(c)
	youngest := s.minimalVictims(c, possible, lent)
	if len(youngest) == 1 {
		return youngest
	}
	slices.SortStableFunc(possible, func(x, y *AdmittedJob) int {
		return cmp.Or(compareVictims(c, x, y), cmp.Compare(needCovered(c, y), needCovered(c, x)))
	})
	largest := s.minimalVictims(c, possible, lent)
	byRunning := cmp.Compare(running(largest), running(youngest))
	byCount := cmp.Compare(len(largest), len(youngest))
	if youngest == nil || (largest != nil && cmp.Or(byRunning, byCount) < 0) {
		return largest
	}
	return youngest
}
