package standin

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// AddJob schedules a job and returns its UUID.
func (s *Server) AddJob(spec JobSpec) string {
	defer s.lock()()
	return s.schedule(spec).UUID
}

func (s *Server) schedule(spec JobSpec) *job {
	j := s.newJob(spec)
	s.jobs = append(s.jobs, j)
	s.jobsByUUID[j.UUID] = j
	s.move(j, Scheduled, s.opts.Clock.Now())
	return j
}

// Cancel cancels a job as a user would: at once if no agent has it, otherwise
// by way of Canceling. It reports false if the job is unknown or past cancelling.
func (s *Server) Cancel(uuid string) bool {
	defer s.lock()()
	j := s.jobsByUUID[uuid]
	return j != nil && s.cancel(j)
}

// TimeOut does to a running job what the expiry of its timeout would. It reports false if the job is not running.
func (s *Server) TimeOut(uuid string) bool {
	defer s.lock()()
	j := s.jobsByUUID[uuid]
	if j == nil || j.State != Running {
		return false
	}
	s.move(j, TimingOut, s.opts.Clock.Now())
	return true
}

// Retry retries a job as a user would. It returns the new job's UUID, or "" if the job cannot be retried.
func (s *Server) Retry(uuid string) string {
	defer s.lock()()
	if j := s.jobsByUUID[uuid]; j != nil && s.retry(j) != nil {
		return j.RetriedIn
	}
	return ""
}

// Annotate adds an annotation as Buildkite's API would, in place of any with the same context.
func (s *Server) Annotate(uuid string, annotation Annotation) {
	defer s.lock()()
	if j := s.jobsByUUID[uuid]; j != nil {
		others := slices.DeleteFunc(slices.Clone(j.Annotations), func(a Annotation) bool { return a.Context == annotation.Context })
		j.Annotations = slices.Concat(others, []Annotation{annotation})
		j.announce()
	}
}

// Job returns a job's record, or the zero Job if there is no such job.
func (s *Server) Job(uuid string) Job {
	defer s.lock()()
	if j := s.jobsByUUID[uuid]; j != nil {
		return j.snapshot()
	}
	return Job{}
}

// JobContext is what Buildkite derives for a job from its build.
type JobContext struct {
	BuildUUID    string
	BuildURL     string
	PipelineUUID string
	Env          map[string]string
}

// JobContext returns a job's context, or the zero JobContext if there is no such job.
func (s *Server) JobContext(uuid string) JobContext {
	defer s.lock()()
	j := s.jobsByUUID[uuid]
	if j == nil {
		return JobContext{}
	}
	return JobContext{BuildUUID: j.build.uuid, BuildURL: s.buildURL(j), PipelineUUID: j.Spec.PipelineUUID, Env: s.env(j)}
}

// Jobs returns the record of every job, oldest first.
func (s *Server) Jobs() []Job {
	defer s.lock()()
	records := make([]Job, len(s.jobs))
	for i, j := range s.jobs {
		records[i] = j.snapshot()
	}
	return records
}

// Wait calls done with a job's record, now and after changes, until it returns
// true or ctx ends. Either way it returns the last record. Changes in quick
// succession arrive as one, so ask Job.Entered about a state that passes.
func (s *Server) Wait(ctx context.Context, uuid string, done func(Job) bool) (Job, error) {
	for {
		record, changed, deadline := s.watch(uuid)
		if changed == nil {
			return record, fmt.Errorf("waiting for job %s: no such job", uuid)
		}
		if done(record) {
			return record, nil
		}
		s.sleep(ctx, changed, deadline)
		if ctx.Err() != nil {
			return record, fmt.Errorf("waiting for job %s, which is %s: %w", uuid, record.State, context.Cause(ctx))
		}
	}
}

func (s *Server) watch(uuid string) (record Job, changed <-chan struct{}, deadline time.Time) {
	defer s.lock()()
	j := s.jobsByUUID[uuid]
	if j == nil {
		return Job{}, nil, time.Time{}
	}
	if j.changed == nil {
		j.changed = make(chan struct{})
	}
	return j.snapshot(), j.changed, j.deadline
}

func (s *Server) sleep(ctx context.Context, changed <-chan struct{}, deadline time.Time) {
	var due <-chan time.Time
	if !deadline.IsZero() {
		before := s.opts.Clock.Now()
		timer := s.opts.Clock.NewTimer(deadline.Sub(before))
		defer timer.Stop()
		// A fake clock that jumped before the timer existed would make it late.
		if now := s.opts.Clock.Now(); !now.Before(deadline) || now.Sub(before) > 10*time.Millisecond {
			return
		}
		due = timer.C()
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-due:
	}
}
