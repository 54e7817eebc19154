package admission

import (
	"cmp"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
)

// QueuePosition is where a waiting job is, and why.
type QueuePosition struct {
	Job    *api.Job
	Tenant string
	// Position counts from 1 within its tenant. Which tenant is next depends on what ends first.
	Position int
	Since    time.Time
	Cause    *cause.Cause
}

var onlyQueued = cause.Newf(cause.Queued, "Waiting for its turn. No limit holds it back.")

// Waiter is a job in the backlog, and why it waits.
type Waiter struct {
	*Entry
	why *cause.Cause
}

// Waiters lists every job in the backlog. known gives a job's reason, if it has one. A job without one gets the reason of the nearest
// job ahead of it in its queue.
func (b *Backlog) Waiters(known func(*Entry) *cause.Cause) []Waiter {
	waiters := make([]Waiter, 0, b.Len())
	for queue := range b.TenantQueues() {
		var ahead, behind *cause.Cause = nil, onlyQueued
		for entry := range b.InOrder(queue) {
			why := known(entry)
			if why != nil && why != ahead {
				ahead, behind = why, cause.Newf(why.Kind, "Behind other jobs. The nearest with a reason: %s", why.Message)
			}
			waiters = append(waiters, Waiter{entry, cmp.Or(why, behind)})
		}
	}
	return waiters
}

// QueuePositions orders waiters by tenant and position. Entries never change, so the backlog may change meanwhile. The jobs in away
// are to be requeued later, and come last in their tenants.
func QueuePositions(waiters []Waiter, away []QueuePosition) []QueuePosition {
	slices.SortFunc(waiters, func(x, y Waiter) int { return Compare(x.Entry, y.Entry) })
	slices.SortFunc(away, func(x, y QueuePosition) int {
		return cmp.Or(x.Since.Compare(y.Since), cmp.Compare(x.Job.UUID, y.Job.UUID))
	})

	positions := make([]QueuePosition, 0, len(waiters)+len(away))
	for _, w := range waiters {
		positions = append(positions, QueuePosition{Job: w.Job, Tenant: w.Tenant.Name, Since: w.Seen, Cause: w.why})
	}
	positions = append(positions, away...)
	slices.SortStableFunc(positions, func(x, y QueuePosition) int { return cmp.Compare(x.Tenant, y.Tenant) })
	for i := range positions {
		positions[i].Position = 1
		if i > 0 && positions[i-1].Tenant == positions[i].Tenant {
			positions[i].Position = positions[i-1].Position + 1
		}
	}
	return positions
}
