package capacity

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

type snapshot struct {
	quotas    quotas
	forecasts []*forecast     // one for capacity: nodes and one for capacity-gate, if set; a job must fit each
	released  map[string]bool // by UUID
}

// Snapshot returns the room that the jobs in flight leave, for one decision in
// one goroutine. Parked pods give way to jobs, so their room counts as free.
func (c *Cache) Snapshot(admitted []*admission.AdmittedJob, parked []*corev1.Pod, now time.Time) admission.Cluster {
	s := &snapshot{quotas: c.quotasLeft(admitted, parked), released: map[string]bool{}}
	if forecastsJobPods(c.cfg) {
		s.forecasts = append(s.forecasts, c.forecast(nil, admitted, parked, now))
	}
	if c.gate != nil {
		s.forecasts = append(s.forecasts, c.forecast(c.gate, admitted, parked, now))
	}
	return s
}

func (s *snapshot) Size() demand.Resources {
	size := demand.Resources{}
	if len(s.forecasts) > 0 && s.forecasts[0].gate == nil {
		size = s.forecasts[0].size()
	}
	s.quotas.bound(size)
	return size
}

// Never asks only the quotas, since an autoscaler may add any node.
func (s *snapshot) Never(d *demand.Demand) *cause.Cause { return s.quotas.never(d) }

func (s *snapshot) Lacks(d *demand.Demand) *cause.Cause {
	if why := s.quotas.lacks(d); why != nil {
		return why
	}
	for _, f := range s.forecasts {
		if why := f.lacks(d); why != nil {
			return why
		}
	}
	return nil
}

func (s *snapshot) WouldPend(d *demand.Demand) bool {
	return slices.ContainsFunc(s.forecasts, func(f *forecast) bool {
		p := f.take(d)
		f.count(p, -1)
		return p.pending()
	})
}

func (s *snapshot) CouldEverFit(d *demand.Demand) bool {
	return !slices.ContainsFunc(s.forecasts, func(f *forecast) bool { return !f.couldEverFit(f.getPods(d)) })
}

func (s *snapshot) Take(d *demand.Demand) {
	s.quotas.take(d)
	for _, f := range s.forecasts {
		f.take(d)
	}
}

// Reserve sets nothing aside for a demand that waiting would not help.
func (s *snapshot) Reserve(d *demand.Demand) bool {
	neverAdmits := func(f *forecast) bool { return !f.couldEverFit(f.getPods(d)) && f.lacks(d) != nil } // not even by allowance
	if s.Never(d) != nil || slices.ContainsFunc(s.forecasts, neverAdmits) {
		return false
	}
	for _, f := range s.forecasts {
		if pods := f.getPods(d); f.couldEverFit(pods) {
			f.reserve(pods)
		}
	}
	s.quotas.take(d)
	return true
}

func (s *snapshot) Release(job *admission.AdmittedJob) {
	if !s.released[job.UUID] {
		s.released[job.UUID] = true
		s.count(job, -1)
	}
}

func (s *snapshot) Restore(job *admission.AdmittedJob) {
	if s.released[job.UUID] {
		delete(s.released, job.UUID)
		s.count(job, 1)
	}
}

// count leaves count/jobs.batch alone, since a Job that is stopped stays as the record.
func (s *snapshot) count(job *admission.AdmittedJob, times int) {
	s.quotas.usePods(job.Demand, int64(times))
	for _, f := range s.forecasts {
		if p := f.footprints[job.UUID]; p != nil {
			f.count(p, times)
		}
	}
}
