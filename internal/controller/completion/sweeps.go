package completion

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// acquiredCheckInterval is how often a job is checked once an agent minds it. That only catches a pod whose agent failed to.
const acquiredCheckInterval = time.Minute

// every runs a sweep: work that is done for all jobs at once, so that it takes one call.
func (e *Executor) every(ctx context.Context, interval time.Duration, sweep func(context.Context) error) {
	tick := e.Clock.NewTicker(interval)
	defer tick.Stop()
	for {
		if err := e.bounded(ctx, sweep); err != nil && ctx.Err() == nil {
			e.Log.Warn("Cannot reach Buildkite about the jobs in flight; will try again", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
		}
	}
}

// liveJobs are the Jobs whose job may yet be run by this cluster, or is being run.
func (e *Executor) liveJobs(now time.Time) []kubejob.Observed {
	return slices.DeleteFunc(append(e.State.Unfinished(), e.State.Unsettled()...), func(job kubejob.Observed) bool {
		return lifecycle.PhaseOf(job, now).IsOver() && job.Outcome != kubejob.Retrying
	})
}

// checkStates is how a cancel, or another cluster's taking a job, comes to be known.
func (e *Executor) checkStates(ctx context.Context) error {
	now := e.Clock.Now()
	jobs := slices.DeleteFunc(e.liveJobs(now), func(job kubejob.Observed) bool {
		remote := e.memories.get(job.Job.UID).remote
		return lifecycle.HasLaunched(job) && remote.State.Acquired() && now.Sub(remote.CheckedAt) < acquiredCheckInterval
	})
	if len(jobs) == 0 {
		return nil
	}
	states, err := e.Buildkite.States(ctx, uuidsOf(jobs))
	if err != nil {
		return fmt.Errorf("checking for cancellations: %w", err)
	}
	for _, job := range jobs {
		state, stillWaits := states[job.UUID], false
		e.memories.update(job.Job.UID, func(m *memory) {
			stillWaits = state.Waiting() && state == m.remote.State
			m.remote = m.remote.With(state, now)
		})
		// That a job still waits shows something only about a pod that could have taken it.
		if pod := job.LivePod(); !stillWaits || (pod != nil && pod.Spec.NodeName != "") {
			e.enqueue(job.UUID)
		}
	}
	return nil
}

// renewalCheckInterval is well inside the short reservation that a new Job has.
func (e *Executor) renewalCheckInterval() time.Duration {
	return min(timeouts.RenewalCheck, time.Duration(e.Config.ReservationExpirySeconds)*time.Second/4)
}

// renewReservations keeps jobs reserved until an agent has them. The client knows which are due.
func (e *Executor) renewReservations(ctx context.Context) error {
	if !e.Buildkite.CanReserve() {
		return nil
	}
	jobs := slices.DeleteFunc(e.liveJobs(e.Clock.Now()), func(job kubejob.Observed) bool {
		isGivenUp := job.Deleted || (job.StoppedFor != nil && job.Outcome != kubejob.Retrying)
		return !job.HasGate || isGivenUp || e.memories.get(job.Job.UID).remote.IsTaken()
	})
	if len(jobs) == 0 {
		return nil
	}
	return e.Buildkite.Renew(ctx, uuidsOf(jobs))
}

func uuidsOf(jobs []kubejob.Observed) []string {
	uuids := make([]string, len(jobs))
	for i, job := range jobs {
		uuids[i] = job.UUID
	}
	slices.Sort(uuids)
	return slices.Compact(uuids)
}
