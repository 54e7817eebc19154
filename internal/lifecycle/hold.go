package lifecycle

import (
	"maps"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
)

const (
	// heldShare is the part of any cap on jobs that held pods may take: one in so many.
	heldShare = 4
	// mostHeldWithoutCap is how many may be held where max-in-flight is 0.
	mostHeldWithoutCap = 25
)

// hasRunningWorker is true of a pod that is held, and for a moment of any whose agent has just ended.
func (f facts) hasRunningWorker() bool {
	return slices.ContainsFunc(f.Workers, func(worker string) bool { return status(f.Pod, worker).State.Running != nil })
}

// startsHolding holds when a gate has kept its container, which it does by itself so that it needs no controller.
func (d *decision) startsHolding() bool {
	isGoing := d.Deleted || d.StoppedFor != nil || d.LivePod() == nil || d.Pod.DeletionTimestamp != nil
	return d.Hold > 0 && d.HeldUntil.IsZero() && !isGoing && d.hasRunningWorker() && MayHaveAcquired(d.Observed) && !d.wasCancelled()
}

// holdEnd goes by the node's clock if that is earlier, since the controller may have been down when the job failed.
func (d *decision) holdEnd() time.Time {
	since := d.Now
	if agent := status(d.Pod, kubejob.AgentContainer).State.Terminated; agent != nil && agent.FinishedAt.Time.Before(since) {
		since = agent.FinishedAt.Time
	}
	return since.Add(d.Hold)
}

// withOwnDeadline stops a job at its own deadline. That of its Job is later by the hold, which is not for running.
func (f facts) withOwnDeadline(finding Finding) Finding {
	seconds, start := f.Job.Spec.ActiveDeadlineSeconds, f.Job.Status.StartTime
	if f.Hold == 0 || finding.Stop || seconds == nil || start == nil {
		return finding
	}
	limit := (time.Duration(*seconds)*time.Second - f.Hold).Truncate(time.Second)
	switch at := start.Add(limit); {
	case !f.Now.Before(at):
		return Finding{Cause: cause.Newf(cause.Deadline, "The Job reached its deadline of %v.", limit).Advise(deadlineAdvice), Stop: true}
	case finding.RecheckAt.IsZero() || at.Before(finding.RecheckAt):
		finding.RecheckAt = at
	}
	return finding
}

// HasRoomToHold reports whether one more pod may be held. Each takes a slot, so they get
// a quarter of any cap or quota, and never the last slot.
func HasRoomToHold(cfg *api.Config, job *kubejob.Record, held []*kubejob.Record) bool {
	tenant := match.Tenant(cfg, job.Source())
	var ofQueue, ofTenant int
	charge := maps.Clone(demand.New(job.Demand...).Charge) // which is shared
	for _, other := range held {
		if other.Queue == job.Queue {
			ofQueue++
		}
		if match.Tenant(cfg, other.Source()) == tenant {
			ofTenant++
			charge.Add(demand.New(other.Demand...).Charge, 1)
		}
	}
	var limits api.Tenant
	if i := slices.IndexFunc(cfg.Tenants, func(t api.Tenant) bool { return t.Name == tenant }); i >= 0 {
		limits = cfg.Tenants[i]
	}
	for name, quota := range demand.Amounts(limits.Quota) {
		if ofTenant > 0 && charge[name]*heldShare > quota { // a tenant may always have one, however large its steps
			return false
		}
	}
	fits := func(n, limit int) bool { return limit == 0 || (n*heldShare < limit && n+1 < limit) }
	if cfg.MaxInFlight == 0 && len(held) >= mostHeldWithoutCap {
		return false
	}
	return fits(len(held), cfg.MaxInFlight) && fits(ofQueue, cfg.QueueNamed(job.Queue).MaxInFlight) && fits(ofTenant, limits.MaxInFlight)
}
