package standin

import (
	"cmp"
	"slices"
	"time"
	"uuid"
)

// job is the live form of a Job.
type job struct {
	Job
	queue *Queue
	build *build

	agent *agent // the one that acquired it
	token string
	log   jobLog

	deadline  time.Time     // zero while it is not in Server.deadlines
	heapIndex int           // its place there
	changed   chan struct{} // made by the first waiter, closed by the next change
}

func (s *Server) newJob(spec JobSpec) *job {
	if spec.UUID == "" {
		spec.UUID = uuid.New().String()
	}
	if spec.StepUUID == "" {
		spec.StepUUID = uuid.New().String()
	}
	spec.Pipeline = cmp.Or(spec.Pipeline, "pipeline")
	spec.PipelineUUID = cmp.Or(spec.PipelineUUID, derivedUUID("pipeline", spec.Pipeline))
	spec.BuildNumber = cmp.Or(spec.BuildNumber, 1)
	spec.Repo = cmp.Or(spec.Repo, "file:///no-repository")
	spec.Branch = cmp.Or(spec.Branch, "main")
	spec.Commit = cmp.Or(spec.Commit, "HEAD")
	if rule := "queue=" + spec.Queue; spec.Queue != "" && !slices.Contains(spec.Tags, rule) {
		spec.Tags = append([]string{rule}, spec.Tags...)
	}
	spec.Queue = cmp.Or(queueTag(spec.Tags), s.queues[0].Key)

	sequence := s.nextSequence()
	return &job{
		UUID: spec.UUID, Spec: spec, CreatedOrder: sequence, AssignedOrder: sequence,
		queue: s.ensureQueue(spec.Queue),
		build: s.ensureBuild(spec.Pipeline, spec.BuildNumber),
	}
}

// snapshot copies nothing large: a job's slices only grow, so a clipped view of
// them never changes.
func (j *job) snapshot() Job {
	record := j.Job
	record.Log = j.log.text.String()
	record.Notifications = slices.Clip(j.Notifications)
	record.Annotations = slices.Clip(j.Annotations)
	record.Acquires = slices.Clip(j.Acquires)
	record.Transitions = slices.Clip(j.Transitions)
	return record
}

// move is the only way a job changes state.
func (s *Server) move(j *job, state State, at time.Time) {
	if j.State != state {
		j.State = state
		j.Transitions = append(j.Transitions, Transition{State: state, At: at})
	}
	s.updateDeadline(j)
	j.announce()
}

// end records a job's result. A job that was being stopped ends as what stopped it.
func (s *Server) end(j *job, exitStatus int, at time.Time) {
	j.ExitStatus = &exitStatus
	switch j.State {
	case Canceling:
		s.move(j, Canceled, at)
	case TimingOut:
		s.move(j, TimedOut, at)
	default:
		s.move(j, Finished, at)
	}
}

// cancel reports false if the job is past cancelling.
func (s *Server) cancel(j *job) bool {
	now := s.opts.Clock.Now()
	switch {
	case j.State.runnable():
		s.move(j, Canceled, now)
	case j.State == Accepted || j.State == Running:
		s.move(j, Canceling, now)
	default:
		return false
	}
	return true
}

// retry schedules a job's step again, in the same place among its parallel jobs. It returns nil if the job cannot be retried.
func (s *Server) retry(j *job) *job {
	if !j.Over() || j.Passed() || j.RetriedIn != "" {
		return nil
	}
	spec := j.Spec
	spec.UUID, spec.Queue = "", "" // its rule is among the tags
	retry := s.schedule(spec)
	j.RetriedIn, retry.Retries = retry.UUID, j.Retries+1
	return retry
}

// announce wakes whoever waits for the job to change.
func (j *job) announce() {
	if j.changed != nil {
		close(j.changed)
		j.changed = nil
	}
}
