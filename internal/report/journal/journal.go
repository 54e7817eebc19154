// Package journal remembers what lately happened to jobs, for whoever asks. It is bounded and
// in memory, so a failover empties it, and nothing that Slipway decides depends on it.
package journal

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/lru"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

const (
	mostJobs     = 5000
	mostMarks    = 50
	mostFailures = 500
)

// Phase is how far a job has come. A further attempt starts again at Waiting.
type Phase string

// The phases, in order.
const (
	Waiting    Phase = "waiting"    // queued
	Admission  Phase = "admission"  // being reserved, and given a Job
	Scheduling Phase = "scheduling" // for a pod and a node
	ImagePull  Phase = "image-pull" // for its containers to get their images, and run
	// InitContainers is for an init container to end, or a sidecar to start. It can alternate with ImagePull.
	InitContainers Phase = "init-containers"
	Acquire        Phase = "acquire" // for its agent to be seen to have it
	Running        Phase = "running"
	Ended          Phase = "ended"
	// Held is a job that has ended, and whose pod is kept. No mark has it.
	Held Phase = "held"
)

var ranks = map[Phase]int{Waiting: 1, Admission: 2, Scheduling: 3, ImagePull: 4, InitContainers: 4, Acquire: 5, Running: 6, Ended: 7}

// Place is where a job's latest attempt is, or was.
type Place struct {
	// Name is that of its Kubernetes Job.
	Name    string `json:"name,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	Node    string `json:"node,omitempty"`
}

// Mark is the start of a phase, or something that was said of a job.
type Mark struct {
	At    time.Time
	Phase Phase // empty if it is a cause
	Cause *cause.Cause
	// Failed is set if the cause ended the job.
	Failed bool
}

// Story is one job's marks, oldest first.
type Story struct {
	// Job has no command and no env. Until the job is admitted, it has only its UUID.
	Job   api.Job
	Marks []Mark
	Place Place

	attempt int
	last    Mark // of a phase
}

// Failure is a job that was failed or cut short.
type Failure struct {
	Job   api.Job
	Place Place
	Mark
}

// Journal is safe for concurrent use. A nil one remembers nothing.
type Journal struct {
	phases *prometheus.HistogramVec

	mu       sync.Mutex
	stories  map[string]*Story
	recent   *lru.Cache // of their UUIDs, to know which to forget
	failures []Failure
}

// New returns an empty journal, which also times the phases.
func New(r prometheus.Registerer) *Journal {
	j := &Journal{phases: metrics.NewPhases(r), stories: map[string]*Story{}}
	j.recent = lru.NewWithEvictionFunc(mostJobs, func(uuid lru.Key, _ any) { delete(j.stories, fmt.Sprint(uuid)) })
	return j
}

// Enter notes that an attempt has reached a phase, unless it was known to have.
// describe is called only for a job that the journal knows by no more than its UUID.
func (j *Journal) Enter(uuid string, attempt int, phase Phase, at time.Time, describe func() *api.Job) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.story(uuid)
	if attempt < s.attempt || (attempt == s.attempt && (phase == s.last.Phase || ranks[phase] < ranks[s.last.Phase])) {
		return
	}
	if s.attempt == 0 {
		s.Job = *describe()
		s.Job.Command, s.Job.Env = "", nil
	}
	if attempt == s.attempt && phase != Ended {
		j.phases.WithLabelValues(string(s.last.Phase)).Observe(max(at.Sub(s.last.At), 0).Seconds())
	}
	// If a job is first seen after it ended, it is not known when or how it ended.
	seenBeforeEnd := s.attempt > 0 || phase != Ended
	s.attempt, s.last = attempt, (Mark{At: at, Phase: phase})
	if seenBeforeEnd {
		s.add(s.last)
	}
}

// Note adds what was said of a job.
func (j *Journal) Note(uuid string, at time.Time, why *cause.Cause, failed bool) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s, mark := j.story(uuid), Mark{At: at, Cause: &cause.Cause{Kind: why.Kind, Message: why.Message, Advice: why.Advice}, Failed: failed}
	s.add(mark)
	if failed {
		j.failures = append(j.failures[max(len(j.failures)-mostFailures+1, 0):], Failure{s.Job, s.Place, mark})
	}
}

// Place notes where an attempt is, unless a later one is known.
func (j *Journal) Place(uuid string, place Place) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if s := j.story(uuid); place.Attempt > s.Place.Attempt || (place.Attempt == s.Place.Attempt && place.Node != "") {
		s.Place = place
	}
}

func (j *Journal) story(uuid string) *Story {
	if j.stories[uuid] == nil {
		j.stories[uuid] = &Story{Job: api.Job{UUID: uuid}}
	}
	j.recent.Add(uuid, nil)
	return j.stories[uuid]
}

// add appends a mark. When the story is full it never drops the first mark, from which the job's total wait is measured.
func (s *Story) add(m Mark) {
	if len(s.Marks) == mostMarks {
		s.Marks = slices.Delete(s.Marks, 1, 2)
	}
	s.Marks = append(s.Marks, m)
	slices.SortStableFunc(s.Marks, func(a, b Mark) int { return a.At.Compare(b.At) })
}

// Story returns a copy of a job's, which has no marks if nothing is known of it.
func (j *Journal) Story(uuid string) Story {
	j.mu.Lock()
	defer j.mu.Unlock()
	if s := j.stories[uuid]; s != nil {
		return Story{Job: s.Job, Marks: slices.Clone(s.Marks), Place: s.Place}
	}
	return Story{}
}

// Find returns the UUIDs of the jobs that have a story, and that match.
func (j *Journal) Find(matches func(*api.Job) bool) (uuids []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for uuid, s := range j.stories {
		if (len(s.Marks) > 0 || s.Place.Name != "") && matches(&s.Job) {
			uuids = append(uuids, uuid)
		}
	}
	return uuids
}

// Failures returns the latest, newest first.
func (j *Journal) Failures() []Failure {
	j.mu.Lock()
	defer j.mu.Unlock()
	failures := slices.Clone(j.failures)
	slices.Reverse(failures)
	return failures
}
