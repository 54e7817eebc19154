package admission

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// startTime is how long after its admission a job cannot be preempted. Most start within it, and stopping one just as its agent starts
// would interrupt a running job.
const startTime = 3 * time.Second

// preemptionSearch looks for jobs to stop. It works on its own quotaState, apart from that of the scheduling cycle.
type preemptionSearch struct {
	*quotaState
	// stoppable are the jobs of each tenant that could be victims.
	stoppable map[*Tenant][]*AdmittedJob
	gone      map[*AdmittedJob]bool
	failures  map[*Tenant]int
	victims   []Victim
}

func newPreemptionSearch(q *quotaState) *preemptionSearch {
	s := &preemptionSearch{quotaState: q, stoppable: map[*Tenant][]*AdmittedJob{}, gone: map[*AdmittedJob]bool{}, failures: map[*Tenant]int{}}
	for _, job := range q.Admitted {
		if job.stoppable() && job.Tenant.Stop != "drain" && (job.Preemptible || job.Stage < Started) {
			s.stoppable[job.Tenant] = append(s.stoppable[job.Tenant], job)
		}
	}
	for _, job := range q.leaving() {
		s.remove(job)
	}
	s.sortByTenant(s.Candidates) // for the owners' claims
	s.needsNode = true
	return s
}

func (s *preemptionSearch) remove(job *AdmittedJob) {
	s.release(job)
	s.gone[job] = true
}

func (s *preemptionSearch) isStarting(job *AdmittedJob) bool {
	return job.Job == nil || (!job.Preemptible && s.Now.Sub(job.Since) < startTime)
}

func (s *preemptionSearch) fits(c *Candidate) bool {
	if s.lacksSlot(c) != nil {
		return false
	}
	_, blockers := s.fit(c)
	return blockers == nil
}

// possibleVictims lists the jobs that the config lets a candidate preempt.
func (s *preemptionSearch) possibleVictims(c *Candidate) (possible []*AdmittedJob) {
	allowed := s.Policy.config.Preemption
	if slices.Contains(allowed, "priority") {
		for _, job := range s.stoppable[c.Tenant] {
			if job.Priority < c.Job.Priority {
				possible = append(possible, job)
			}
		}
	}
	if lent := s.lent(c); slices.Contains(allowed, "reclaim") && len(lent) > 0 {
		for tenant, admitted := range s.stoppable {
			if tenant != c.Tenant && tenant.Cohort == c.Tenant.Cohort && s.borrows(tenant, lent) {
				possible = append(possible, admitted...)
			}
		}
	}
	return slices.DeleteFunc(possible, func(job *AdmittedJob) bool { return s.gone[job] })
}

// lent lists the resources that a candidate lacks, though it is within its tenant's nominal quota, because others have borrowed them.
func (s *preemptionSearch) lent(c *Candidate) (names []corev1.ResourceName) {
	a, need := s.tenant(c.Tenant), c.options()[0].Demand.Charge
	for _, name := range a.limited {
		if need[name] > 0 && a.exceedsCohort(name, need[name]) && a.covers(a.used, need) {
			names = append(names, name)
		}
	}
	return names
}

func (s *preemptionSearch) borrows(t *Tenant, names []corev1.ResourceName) bool {
	return slices.ContainsFunc(names, func(name corev1.ResourceName) bool { return s.tenant(t).used[name] > t.Nominal[name] })
}

// minimalVictims removes possible victims in order until the candidate fits. It then puts back, last first, each one that the
// candidate does not need. It returns nil if removing all of them is not enough, and leaves the quota state unchanged.
func (s *preemptionSearch) minimalVictims(c *Candidate, possible []*AdmittedJob, lent []corev1.ResourceName) (needed []*AdmittedJob) {
	var taken []*AdmittedJob
	fits := false
	for _, job := range possible {
		if job.Tenant != c.Tenant && !s.borrows(job.Tenant, lent) {
			continue
		}
		s.release(job)
		taken = append(taken, job)
		if s.fits(c) {
			fits = true
			break
		}
	}
	for _, job := range slices.Backward(taken) {
		s.restore(job)
		if fits && !s.fits(c) {
			s.release(job)
			needed = append(needed, job)
		}
	}
	for _, job := range needed {
		s.restore(job)
	}
	return needed
}

// compareVictims puts first the jobs that have not started, then other tenants' jobs, then the lowest priority.
func compareVictims(c *Candidate, x, y *AdmittedJob) int {
	order := cmp.Or(trueFirst(x.Stage < Started, y.Stage < Started), trueFirst(x.Tenant != c.Tenant, y.Tenant != c.Tenant))
	if order == 0 && x.Tenant == c.Tenant {
		return cmp.Compare(x.Priority, y.Priority)
	}
	return order
}

// needCovered sums, over resources, the fraction of a candidate's need that stopping the job would free.
func needCovered(c *Candidate, job *AdmittedJob) (sum float64) {
	need := c.options()[0].Demand.Charge
	for _, name := range need.Names() {
		if need[name] > 0 {
			sum += min(float64(job.Demand.Charge[name])/float64(need[name]), 1)
		}
	}
	return sum
}

func running(admitted []*AdmittedJob) (n int) {
	for _, job := range admitted {
		if job.Stage >= Started {
			n++
		}
	}
	return n
}
