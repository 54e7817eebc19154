package lifecycle

import (
	"slices"
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const (
	// yieldAfter is how long a gang may hold part of the room that an older one could need.
	yieldAfter = 10 * time.Second
	// mostYields bounds what is lost to an older gang that needs other room. After that, the timeout parts them.
	mostYields = 3

	retryAll = "Retry all of the step's jobs."
)

// Member is one Job of a group.
type Member struct {
	kubejob.Observed
	// Objects are those that its Job owns.
	Objects []Object
}

// LacksRoom reports whether it waits for quota, a batch scheduler or a node.
func (m Member) LacksRoom() bool { return m.LivePod() == nil || m.Pod.Spec.NodeName == "" }

// about lets another member be diagnosed.
func (f facts) about(m Member) facts {
	return factsOf(Attempt{Observed: m.Observed, Objects: m.Objects, Config: f.Config}, RemoteState{}, f.Now)
}

// atGate is what a pod waits for once all of its own containers run.
func (f facts) atGate() obstacle {
	if f.Group.Incomplete {
		return waiting(cause.Newf(cause.Gathering, "Waiting for the rest of what starts with it to be created."))
	}
	if o := f.unreadyObject(); o.cause != nil || f.gangHasStarted() {
		return o
	}
	for _, m := range f.Siblings {
		if PhaseOf(m.Observed, f.Now) != Gated || m.IsSuspended() || f.about(m).unreadyObject().cause != nil {
			return waiting(cause.Newf(cause.Gathering, "Waiting for member %d of its gang, whose page says why.", m.Group.Rank))
		}
	}
	return obstacle{}
}

// gangHasStarted is the point from which each member is on its own.
func (f facts) gangHasStarted() bool {
	isOpened := func(m Member) bool { return !m.Group.OpenedAt.IsZero() }
	return !f.Group.OpenedAt.IsZero() || slices.ContainsFunc(f.Siblings, isOpened)
}

// brokenGang is why a member must stop because another has, before any has started.
func (f facts) brokenGang() *cause.Cause {
	if f.Group.ID == "" || f.gangHasStarted() {
		return nil
	}
	for _, m := range f.Siblings {
		if why := f.endOf(m); why != nil && !f.isAwaited(m) {
			return fromMember(why, m.Group.Rank)
		}
	}
	// A group is marked as created last, so the cache that shows the mark has shown every member.
	if !f.Group.Incomplete && len(f.Siblings)+1 < f.Group.Members {
		return cause.Newf(cause.Regrouping, "The Job of another member of its gang was removed.")
	}
	return nil
}

// endOf is what a member's end means for the others, or nil if it goes on.
// It does not wait for an outcome, which needs Buildkite, if the Job or its pod shows the end.
func (f facts) endOf(m Member) *cause.Cause {
	why := m.StoppedFor
	if why == nil && PhaseOf(m.Observed, f.Now).IsOver() {
		theirs := f.about(m)
		why = theirs.aftermath().Cause
		if theirs.Pod == nil && why.Kind == cause.AgentFailed { // its Job has yet to count the pod as failed
			why = cause.Newf(cause.PodDeleted, "The pod was removed.")
		}
	}
	switch {
	case why == nil || !why.Kind.IsPlatformFault() || m.SentBackFor() != "":
		return why
	case m.History.Losses+1 >= f.Config.MaxAttempts:
		return cause.Newf(cause.GangBroken, "It has lost its last pod. %s", why.Message).Advise(retryAll)
	}
	return cause.Newf(cause.Regrouping, "%s", why.Message)
}

// isAwaited holds, for a time, while a member's pod has yet to show why its Job failed.
func (f facts) isAwaited(m Member) bool {
	theirs := f.about(m)
	isExplained := m.StoppedFor != nil || m.Outcome != ""
	return !isExplained && theirs.podTrails() && f.Now.Before(theirs.podAwaitedUntil())
}

// fromMember makes one member's cause another's, so that all wait again or all fail.
func fromMember(theirs *cause.Cause, rank int) *cause.Cause {
	if theirs.IsFromMember {
		return theirs // it names the member that began it
	}
	why := cause.Newf(theirs.Kind, "Member %d of the gang did not start. %s", rank, theirs.Message).Advise(theirs.Advice).In(theirs.Part)
	if theirs.Kind == cause.Outlived {
		why = cause.Newf(cause.GangBroken, "Member %d of the gang ended before the gang could start. %s", rank, theirs.Message).Advise(retryAll)
	}
	why.IsFromMember = true
	return why
}

// breakUp is when the gang will stop, if a member has failed and only the cause is awaited.
func (f facts) breakUp() (l limit, isComing bool) {
	i := slices.IndexFunc(f.Siblings, f.isAwaited)
	if i < 0 || f.gangHasStarted() {
		return limit{}, false
	}
	m := f.Siblings[i]
	return limit{f.about(m).podAwaitedUntil(), fromMember(f.endOf(m), m.Group.Rank)}, true
}

// GroupIncomplete is why the Jobs of a group whose creation failed halfway are stopped.
var GroupIncomplete = cause.Newf(cause.Regrouping, "Not all that starts with it was created.")

func (f facts) groupLimits(o obstacle) (limits []limit) {
	if f.Group.Incomplete {
		limits = append(limits, limit{f.Job.CreationTimestamp.Add(timeouts.AbandonGroup), GroupIncomplete})
	}
	since := f.gatheringSince()
	isInBatchQueue := f.Pod != nil && o.endless && o.cause.Kind == cause.Suspended
	if len(f.Siblings) == 0 || f.gangHasStarted() || since.IsZero() || isInBatchQueue {
		return limits
	}
	limits = append(limits, f.tryLimit(since, f.Config.GangTimeout, "The gang did not assemble", o.cause))
	hasPartOfRoom := !Member{Observed: f.Observed}.LacksRoom() && slices.ContainsFunc(f.Siblings, Member.LacksRoom)
	if hasPartOfRoom && f.History.Regroupings < mostYields {
		limits = append(limits, f.yieldLimit(since))
	}
	return limits
}

// yieldLimit has a gang that has part of the room it needs delete its pods and queue again, so that an older one can start.
func (f facts) yieldLimit(since time.Time) limit {
	at := since.Add(yieldAfter)
	if !f.Now.Before(at) && (f.OlderGangWaits == nil || !f.OlderGangWaits()) {
		at = f.Now.Add(yieldAfter) // to ask again
	}
	return limit{at, cause.Newf(cause.Regrouping, "The gang had room for only some members, and gave it up to one that has waited longer.")}
}

// gatheringSince is when the first member began to hold room, or zero while none has a pod.
func (f facts) gatheringSince() (first time.Time) {
	for _, m := range append([]Member{{Observed: f.Observed}}, f.Siblings...) {
		if pod := m.LivePod(); pod != nil && (first.IsZero() || pod.CreationTimestamp.Time.Before(first)) {
			first = pod.CreationTimestamp.Time
		}
	}
	if first.IsZero() || f.Pod == nil {
		return first
	}
	return latest(first, f.pendingSince())
}
