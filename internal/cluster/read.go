package cluster

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// observe needs the lock.
func (s *State) observe(e *jobEntry) kubejob.Observed {
	job := e.record.Job
	o := kubejob.Observed{Record: e.record, Pod: s.pods.current(job.UID), QuietSince: e.quietSince}
	o.Deleted = e.isGone || job.DeletionTimestamp != nil
	if last, wasDeleted := s.pods.deleted[job.UID]; wasDeleted && o.Pod == nil {
		o.Pod, o.PodGone, o.PodGoneAt = last.pod, true, last.at
		if last.at.After(o.QuietSince) {
			o.QuietSince = last.at
		}
	}
	return o
}

func (s *State) observeAll(entries iter.Seq[*jobEntry]) (all []kubejob.Observed) {
	for e := range entries {
		all = append(all, s.observe(e))
	}
	return all
}

// Job returns one Job, if it is known.
func (s *State) Job(uid types.UID) (_ kubejob.Observed, known bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e := s.jobs.byUID[uid]; e != nil {
		return s.observe(e), true
	}
	return kubejob.Observed{}, false
}

// Follow brings an observation of a Job up to date. Once the Job is forgotten, it is as it was last seen, but deleted.
func (s *State) Follow(last kubejob.Observed) kubejob.Observed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e := s.jobs.byUID[last.Job.UID]; e != nil {
		return s.observe(e)
	}
	if !last.Deleted {
		last.QuietSince = s.clock.Now()
	}
	o := s.observe(&jobEntry{record: last.Record, isGone: true, quietSince: last.QuietSince})
	if o.Pod == nil && last.Pod != nil {
		o.Pod, o.PodGone = last.Pod, true
	}
	return o
}

// Attempts returns the Jobs of a Buildkite job, the latest last. They include those that were deleted too early.
func (s *State) Attempts(uuid string) []kubejob.Observed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	attempts := s.observeAll(slices.Values(s.jobs.byUUID[uuid]))
	slices.SortFunc(attempts, func(a, b kubejob.Observed) int { return kubejob.CompareAttempts(a.Record, b.Record) })
	return attempts
}

// HasSuccessor reports whether a later attempt at a Job's job has a Job. For a deleted Job, one that is expected counts too.
func (s *State) HasSuccessor(job kubejob.Observed) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	isLater := func(e *jobEntry) bool { return kubejob.CompareAttempts(e.record, job.Record) > 0 }
	return slices.ContainsFunc(s.jobs.byUUID[job.UUID], isLater) || (job.Deleted && s.expected[job.UUID] != nil)
}

// BarsAttempt reports whether a job must not be started now: a Job of it is expected, is unfinished, or has yet to be reported.
func (s *State) BarsAttempt(uuid string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	bars := func(e *jobEntry) bool { return !e.isGone && e.record.BarsAnother() }
	return s.expected[uuid] != nil || slices.ContainsFunc(s.jobs.byUUID[uuid], bars)
}

// Unfinished returns the Jobs that take a slot.
func (s *State) Unfinished() []kubejob.Observed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.unfinished()
}

func (s *State) unfinished() []kubejob.Observed {
	all := make([]kubejob.Observed, 0, len(s.jobs.unfinished))
	for _, entries := range s.jobs.unfinished {
		for _, e := range entries {
			all = append(all, s.observe(e))
		}
	}
	return all
}

// Unsettled returns the finished Jobs that are yet to be reported, or need another attempt.
func (s *State) Unsettled() []kubejob.Observed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.observeAll(maps.Keys(s.jobs.unsettled))
}

// Parked returns the Jobs of warm pods that have no job, finished or not.
func (s *State) Parked() []kubejob.Observed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.observeAll(maps.Keys(s.jobs.parked))
}

// Named returns the Jobs that have or had a name. It looks at every Job.
func (s *State) Named(name string) []kubejob.Observed {
	return s.where(func(r *kubejob.Record) bool { return r.Job.Name == name })
}

// InLineage returns the Jobs of a job and of its retries. It looks at every Job.
func (s *State) InLineage(lineage string) []kubejob.Observed {
	return s.where(func(r *kubejob.Record) bool { return r.Metering.Lineage == lineage })
}

// where is for the questions that are too rare to have an index.
func (s *State) where(matches func(*kubejob.Record) bool) (jobs []kubejob.Observed) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, e := range s.jobs.byUID {
		if matches(e.record) {
			jobs = append(jobs, s.observe(e))
		}
	}
	return jobs
}

// InGroup returns the Jobs that were created together.
func (s *State) InGroup(id string) []kubejob.Observed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.observeAll(slices.Values(s.jobs.byGroup[id]))
}

// InGang returns the Jobs that a gang has, of any of its attempts.
func (s *State) InGang(gang string) []kubejob.Observed {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.observeAll(slices.Values(s.jobs.byGang[gang]))
}

// Gangs names the gangs that have Jobs.
func (s *State) Gangs() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.jobs.byGang))
}

// PodsOf returns the pods that are labelled with a Buildkite job, whatever their Jobs.
func (s *State) PodsOf(uuid string) []*corev1.Pod {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.pods.byUUID[uuid])
}

// PodsMounting returns the pods that have a claim, finished or not. It looks at every pod.
func (s *State) PodsMounting(claim string) (pods []*corev1.Pod) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, pod := range s.pods.byUID {
		if Mounts(pod, claim) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// Mounts reports whether a pod has a claim among its volumes.
func Mounts(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}

// UUIDOf is the Buildkite job of a Job or a pod, or empty if that is none of ours.
func (s *State) UUIDOf(object types.UID) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if e := s.jobs.byUID[object]; e != nil {
		return e.record.UUID
	}
	if pod := s.pods.byUID[object]; pod != nil {
		return kubejob.UUID(pod)
	}
	return ""
}

// JobsWithAJob is the number of Buildkite jobs that have a Job, finished or not.
func (s *State) JobsWithAJob() (n int) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, entries := range s.jobs.byUUID {
		if slices.ContainsFunc(entries, func(e *jobEntry) bool { return !e.isGone }) {
			n++
		}
	}
	return n
}
