package limiter

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// Nothing in this file changes the limiter. The caller holds the lock.

// fewestBatches and mostBatches bound how many batches of Job creation are reserved at once.
const fewestBatches, mostBatches = 4, 10

// observation is what one cycle knows of the cluster.
type observation struct {
	now       time.Time
	inFlight  cluster.InFlight
	unsettled []kubejob.Observed
}

// observe reads the Jobs in flight first, so that one which fails meanwhile is in both lists, and never in neither.
func (l *MaxInFlightLimiter) observe() observation {
	inFlight := l.state.InFlight(l.usage != nil)
	return observation{now: l.clock.Now(), inFlight: inFlight, unsettled: l.state.Unsettled()}
}

func (l *MaxInFlightLimiter) snapshot(seen observation, candidates []*admission.Candidate) admission.Snapshot {
	s := l.room(seen)
	s.Candidates = candidates
	s.Batch = l.reserveAhead() - l.count(launching)
	if l.usage != nil {
		s.Admitted, s.Past = l.usage.admitted, l.usage.past
	}
	if l.capacity != nil {
		admitted, parked := s.Admitted, l.parkedPods()
		s.Cluster = func() admission.Cluster { return l.capacity.Snapshot(admitted, parked, seen.now) }
	}
	return s
}

// room counts what is in flight against the caps.
func (l *MaxInFlightLimiter) room(seen observation) admission.Snapshot {
	s := admission.Snapshot{Now: seen.now, Policy: l.policy, MaxInFlight: l.MaxInFlight, InFlight: seen.inFlight.Count}
	s.QueueRoom = map[string]int{}
	for _, queue := range l.config.Queues {
		if queue.MaxInFlight > 0 {
			s.QueueRoom[queue.Name] = queue.MaxInFlight - seen.inFlight.ByQueue[queue.Name]
		}
	}
	for _, job := range seen.unsettled {
		if mayNeedSlotAgain(job, seen.now) {
			s.Keep(job.Queue, 1)
		}
	}
	return s
}

// mayNeedSlotAgain holds, for a time, for a Job that has failed and that the executor may be about to mark for another attempt.
func mayNeedSlotAgain(job kubejob.Observed, now time.Time) bool {
	isUndecided := job.Outcome == "" && job.HasGate && job.SentBackFor() == ""
	return isUndecided && job.HasFailed() && now.Sub(job.FinishedAt()) < timeouts.Verdict
}

// reserveAhead is how many jobs may be reserved and still lack a Job. Buildkite
// takes six reservations a second, and creation must not run dry between two.
// But a slow client limit must not leave jobs waiting until theirs lapse.
func (l *MaxInFlightLimiter) reserveAhead() int {
	batch := l.config.JobCreationConcurrency
	return min(max(l.config.K8sClientRateLimiterQPS, fewestBatches*batch), mostBatches*batch)
}

func (l *MaxInFlightLimiter) parkedPods() (pods []*corev1.Pod) {
	for _, job := range l.state.Parked() {
		if pod := job.LivePod(); pod != nil && !job.IsFinished() {
			pods = append(pods, pod)
		}
	}
	return pods
}
