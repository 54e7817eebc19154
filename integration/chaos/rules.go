package chaos

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// rules are the guarantees, by name. Each is a pure function of the record.
var rules = map[string]func(*record, report){
	"no job is lost":                  noJobIsLost,
	"no job runs twice":               noJobRunsTwice,
	"no job is taken from its agent":  noJobIsTakenFromItsAgent,
	"the cap holds":                   theCapHolds,
	"quotas hold":                     quotasHold,
	"a job has one Job at a time":     oneJobAtATime,
	"a Job has one job, ever":         oneJobEver,
	"notifications stay within limit": notificationsStayWithinLimit,
	"nothing is left behind":          nothingIsLeftBehind,
	"no owned object is left":         noOwnedObjectIsLeft,
	"gangs start together":            gangsStartTogether,
	"no volume is shared":             noVolumeIsShared,
	"no volume crosses trust":         noVolumeCrossesTrust,
	"no volume is leaked":             noVolumeIsLeaked,
	"held pods leave slots":           heldPodsLeaveSlots,
	"no slot leaks":                   noSlotLeaks,
	"no process crashes":              noProcessCrashes,
	"the record has no gaps":          theRecordHasNoGaps,
}

// report notes one breach of a rule.
type report func(format string, args ...any)

// check returns the breaches of each rule that has any.
func check(r *record) map[string][]string {
	breaches := map[string][]string{}
	for name, rule := range rules {
		rule(r, func(format string, args ...any) {
			breaches[name] = append(breaches[name], fmt.Sprintf(format, args...))
		})
	}
	return breaches
}

func noJobIsLost(r *record, breach report) {
	for _, job := range r.jobs {
		switch {
		case !job.Over():
			breach("job %s is still %s", job.UUID, job.State)
		case job.FinishedBy != "":
			if !r.isTrueCause(job) {
				breach("job %s was failed for what did not happen: %s", job.UUID, job.FinishDetail)
			}
		case r.failing.Has(job.UUID) && job.ExitStatus != nil && *job.ExitStatus == failingStatus:
		case job.Passed(), job.State == standin.Canceled && r.cancelled.Has(job.UUID), r.wasStoppedByAFault(job):
		default:
			breach("job %s is %s (%s) without passing, and no fault explains it", job.UUID, job.State, job.SignalReason)
		}
	}
}

// brokenKey is what is wrong with the plugin of a step that cannot run.
const brokenKey = "kubernetes.podSpec"

// isTrueCause compares what Slipway said of a job that it failed with what was done to the job.
func (r *record) isTrueCause(job standin.Job) bool {
	if r.broken.Has(job.UUID) {
		return strings.Contains(job.FinishDetail, brokenKey)
	}
	if blamesItsGang(job) {
		return r.lostAMember(job)
	}
	blamesDeletion := strings.Contains(job.FinishDetail, "The pod was deleted") || strings.Contains(job.FinishDetail, "The pod was removed")
	return blamesDeletion && r.lostEveryPod(r.blamedFor(job), stackOf(job.FinishedBy))
}

func (r *record) lostEveryPod(job, stack string) bool {
	deleted := 0
	for pod, uuid := range r.deletedPods {
		if uuid == job && stackOf(pod) == stack {
			deleted++
		}
	}
	return deleted >= r.limits[stack].maxAttempts
}

func (r *record) wasStoppedByAFault(job standin.Job) bool {
	return job.SignalReason == "agent_stop" && slices.ContainsFunc(winners(job), func(agent standin.Acquire) bool {
		victim, deleted := r.deletedPods[agent.AgentName]
		return deleted && (victim == job.UUID || victim == "") || r.hasTwin(agent.AgentName)
	})
}

// hasTwin reports whether a pod's Job had another. The Job controller makes one
// when the API server dies before it confirms the first, and then deletes either.
func (r *record) hasTwin(pod string) bool {
	for other, owner := range r.owners {
		if other != pod && owner == r.owners[pod] {
			return true
		}
	}
	return false
}

// stackOf takes a stack key, or the name of a Job or a pod.
func stackOf(name string) string {
	stack, _, _ := strings.Cut(name, "-")
	return stack
}

func noJobRunsTwice(r *record, breach report) {
	for _, job := range r.jobs {
		if agents := winners(job); len(agents) > 1 {
			breach("job %s was run by %d agents", job.UUID, len(agents))
		}
	}
}

// Buildkite refuses to finish a job that an agent has, so the request is the
// breach. Only another stack's agent can get in between a look and a request.
func noJobIsTakenFromItsAgent(r *record, breach report) {
	jobs := r.jobsByUUID()
	for _, call := range r.finishes {
		job := jobs[call.job]
		for _, agent := range winners(job) {
			if job.FinishedBy != "" || stackOf(agent.AgentName) == call.stack && agent.At.Before(call.at) {
				breach("stack %s asked to finish job %s, which %s had", call.stack, job.UUID, agent.AgentName)
			}
		}
	}
}

// Two Jobs for one attempt clash by name, but a warm pod's Job clashes with nothing. So a frozen
// leader's late write can land beside one. A working leader's write is never excused.
func oneJobAtATime(r *record, breach report) {
	unfinished, late := map[[2]string][]int{}, r.lateWrites()
	for i, c := range r.changes {
		key := [2]string{c.stack, c.job}
		if c.ended {
			unfinished[key] = slices.DeleteFunc(unfinished[key], func(j int) bool { return r.changes[j].name == c.name })
			continue
		}
		for _, j := range unfinished[key] {
			first := r.changes[j]
			excused := late.Has(i) && (c.warm || first.warm)
			if !excused {
				breach("job %s got %s from %s at %s, beside %s from %s at %s", c.job,
					c.name, c.writer, c.at.Format(time.StampMilli), first.name, first.writer, first.at.Format(time.StampMilli))
			}
		}
		unfinished[key] = append(unfinished[key], i)
	}
}

func oneJobEver(r *record, breach report) {
	first := map[string]string{}
	for _, c := range r.changes {
		if job, known := first[c.name]; !known {
			first[c.name] = c.job
		} else if job != c.job && !c.ended {
			breach("%s was given job %s after job %s", c.name, c.job, job)
		}
	}
}

func notificationsStayWithinLimit(r *record, breach report) {
	const limit = 100
	for uuid, sent := range r.notifications {
		if sent > limit {
			breach("job %s was sent %d notifications", uuid, sent)
		}
	}
}

func nothingIsLeftBehind(r *record, breach report) {
	for _, object := range r.leftovers {
		breach("%s is still there", object)
	}
}

// One stack could stop altogether and lose no job, since the other would run them all.
func noSlotLeaks(r *record, breach report) {
	for stack, running := range r.finalLoad {
		if limit := r.limits[stack].maxInFlight; running < limit {
			breach("stack %s used only %d of its %d slots", stack, running, limit)
		}
	}
}

func noProcessCrashes(r *record, breach report) {
	for _, crash := range r.crashes {
		breach("%s", crash)
	}
}

// The other rules would pass on a record that had missed Jobs, so Buildkite's vouches for it.
func theRecordHasNoGaps(r *record, breach report) {
	created := map[string][]string{}
	for _, c := range r.changes {
		if !c.ended {
			created[c.job] = append(created[c.job], c.name)
		}
	}
	for _, job := range r.jobs {
		for _, agent := range job.Acquires {
			owner := agent.AgentName[:max(strings.LastIndex(agent.AgentName, "-"), 0)]
			if !slices.Contains(created[job.UUID], owner) {
				breach("pod %s belongs to no Job on record", agent.AgentName)
			}
		}
	}
}
