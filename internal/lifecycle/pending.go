package lifecycle

import (
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// obstacle is what keeps an agent from starting, and how long it is worth waiting out.
type obstacle struct {
	cause *cause.Cause
	// fatal is set if it fails the job once it has lasted for patience.
	fatal    bool
	patience time.Duration
	// endless is set if not even the pending timeout applies.
	endless bool
	// local is set if another cluster might not meet it.
	local bool
	// nodeless is set if another flavor might not.
	nodeless bool
}

func waiting(why *cause.Cause) obstacle { return obstacle{cause: why} }

func failing(why *cause.Cause, patience time.Duration) obstacle {
	return obstacle{cause: why, fatal: true, patience: patience}
}

// obstacle has no cause only if nothing but its shut gate is in the job's way.
func (f facts) obstacle() obstacle {
	switch {
	case f.IsSuspended():
		return obstacle{cause: f.suspension(), endless: true, local: true}
	case f.Pod == nil:
		return f.podless()
	case f.Pod.Spec.NodeName == "":
		return f.nodeless()
	case f.IsGateShut() && isAtGate(f.Workers, f.Pod):
		return f.atGate()
	}
	return f.onNode()
}

// judge stops at the first limit that the obstacle has outlasted.
func (f facts) judge(o obstacle) Finding {
	finding := Finding{Cause: o.cause}
	for _, l := range f.limits(o) {
		if !f.Now.Before(l.at) {
			return Finding{Cause: f.blameCache(l.verdict), Stop: true}
		}
		if finding.RecheckAt.IsZero() || l.at.Before(finding.RecheckAt) {
			finding.RecheckAt = l.at
		}
	}
	return finding
}

type limit struct {
	at      time.Time
	verdict *cause.Cause
}

func (f facts) limits(o obstacle) []limit {
	if l, isComing := f.breakUp(); isComing {
		return []limit{l} // any other could fail a member whose gang is about to try again
	}
	limits := append(f.cacheLimits(o), f.groupLimits(o)...)
	if o.nodeless && f.Flavor != "" {
		what := "No node of flavor " + f.Flavor + " took the pod"
		limits = append(limits, f.tryLimit(f.pendingSince(), f.Config.PlacementTimeout, what, o.cause))
	}
	if o.local && f.canGiveBack() {
		after := f.Config.SharedQueueGiveBackAfter
		if o.fatal {
			after = 0
		}
		why := cause.Newf(cause.GivenBack, "Given back for another cluster to take. %s", o.cause.Message)
		limits = append(limits, limit{f.Job.CreationTimestamp.Add(after), why})
	}
	if o.fatal {
		// Timed from when it was first seen, not from however long came before it.
		since := f.Now
		if f.Wait.Kind == o.cause.Kind {
			since = f.Wait.Since
		}
		limits = append(limits, limit{since.Add(o.patience), o.cause})
	}
	if !o.endless {
		limits = append(limits, limit{f.pendingSince().Add(f.Config.PodPendingTimeout), f.timedOut(o.cause)})
	}
	return limits
}

// tryLimit sends a job back for another try, on the next flavor if there is one, until it
// has had a try for each flavor and its pods together have waited as long as one may.
func (f facts) tryLimit(since time.Time, patience time.Duration, what string, last *cause.Cause) limit {
	patience = min(patience, f.Config.PodPendingTimeout)
	why := cause.Newf(cause.Unplaced, "%s within %v. %s", what, patience, last.Message)
	tries := f.History.Unplaced + 1
	if tries >= len(f.Config.Flavors) && time.Duration(tries)*patience >= f.Config.PodPendingTimeout && !f.canGiveBack() {
		why = f.timedOut(last)
	}
	return limit{since.Add(patience), why}
}

// canGiveBack is false once other clusters have had their chance at a job that may fit nowhere.
func (f facts) canGiveBack() bool {
	tried := f.Job.CreationTimestamp.Sub(f.History.Since)
	return f.Config.SharedQueue && f.HasGate && tried < f.Config.SharedQueueFailAfter
}

func (f facts) pendingSince() time.Time {
	// A wait that had no limit, such as for quota, does not count.
	switch wait := f.Wait; {
	case wait.Kind == cause.Suspended:
		return f.Now
	case f.Pod != nil:
		return latest(f.Pod.CreationTimestamp.Time, wait.LetInAt)
	case wait.Kind == cause.QuotaFull:
		return f.Now
	case wait.Kind != "":
		return wait.Since
	}
	if start := f.Job.Status.StartTime; start != nil {
		return start.Time
	}
	return f.Job.CreationTimestamp.Time
}

func (f facts) timedOut(last *cause.Cause) *cause.Cause {
	why := cause.Newf(cause.PendingTimeout, "The pod did not start within %v. %s", f.Config.PodPendingTimeout, last.Message).
		SeeLogOf(last.Container).Quoting(last.Quote).In(last.Part)
	if last.Advice == "" {
		return why.Advise("If it only needs longer, ask for pod-pending-timeout to be raised.")
	}
	return why.Advise(last.Advice)
}
