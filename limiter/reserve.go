package limiter

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

var gangSplit = cause.Newf(cause.Gathering, "Waiting for its gang, of which a member is cancelled or is another cluster's.")

// reserve takes the lowest rank of a gang as a lock, and the others only once it has that.
// Two clusters that asked for all at once could each get a part.
func (l *MaxInFlightLimiter) reserve(ctx context.Context, admissions []admission.Admission) (sets.Set[string], error) {
	var firsts, others []string
	for _, admitted := range admissions {
		firsts = append(firsts, admitted[0].Plan.Job.UUID)
	}
	reserved, err := l.reserveJobs(ctx, firsts)
	if err != nil {
		return reserved, err
	}
	for _, admitted := range admissions {
		if reserved.Has(admitted[0].Plan.Job.UUID) {
			others = append(others, admitted[1:].UUIDs()...)
		}
	}
	more, err := l.reserveJobs(ctx, others)
	return reserved.Union(more), err
}

func (l *MaxInFlightLimiter) reserveJobs(ctx context.Context, uuids []string) (sets.Set[string], error) {
	if l.buildkite == nil || len(uuids) == 0 {
		return sets.New(uuids...), nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeouts.Reserve)
	defer cancel()
	length := min(timeouts.FirstReservation, time.Duration(l.config.ReservationExpirySeconds)*time.Second)
	reserved, err := l.buildkite.Reserve(ctx, uuids, length)
	if err != nil {
		l.metrics.FailedReservations.Inc()
	}
	return sets.New(reserved...), err
}

// giveUpGang takes out of its queue a gang of which only some members could be reserved, and releases
// those. Its random backoff parts two clusters that went for the same gang. The caller holds the lock.
func (l *MaxInFlightLimiter) giveUpGang(ctx context.Context, uuids []string, reserved sets.Set[string]) {
	backoff := wait.Jitter(firstBackoff, 2)
	var spare []string
	for _, uuid := range uuids {
		l.excludeFor(uuid, backoff)
		if reserved.Has(uuid) {
			l.scheduler.Explain(uuid, gangSplit)
			spare = append(spare, uuid)
		}
	}
	if l.buildkite != nil && len(spare) > 0 {
		go func() { _ = l.buildkite.Release(ctx, spare) }() // failing that, they lapse
	}
}
