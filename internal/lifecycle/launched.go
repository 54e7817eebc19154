package lifecycle

import (
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// launched leaves the pod to its agent, unless the agent cannot be on its way to the job.
func (f facts) launched() Finding {
	if !f.HasGate {
		// The agent has the job, and will fail it when a container does not turn up.
		return Finding{Cause: f.containerObstacle().cause}
	}
	if why := f.deadWorker(); why != nil {
		return Finding{Cause: why, Stop: true}
	}
	if why := f.tokenTrouble(); why != nil {
		return f.lackingToken(why)
	}
	if f.IsClaimed() {
		return f.handedOver()
	}
	if f.Remote.UntakenAt.Sub(f.Memory.FirstSeen.Launch) > f.Config.PodPendingTimeout {
		why := cause.Newf(cause.AgentFailed, "The agent has run for %v without taking the job.", f.Config.PodPendingTimeout)
		why = why.In(cause.ContainerPart(kubejob.AgentContainer)).Advise(agentAdvice).SeeLogOf(kubejob.AgentContainer)
		return Finding{Cause: why, Stop: true}
	}
	return Finding{Cause: f.failedDependents()}
}

func (f facts) lackingToken(why *cause.Cause) Finding {
	if f.Now.Sub(latest(f.pendingSince(), f.ClaimedAt)) >= f.Config.PodPendingTimeout {
		return Finding{Cause: f.timedOut(why), Stop: true}
	}
	refusedSince := f.Memory.Token.RefusedSince
	return Finding{Cause: why, Stop: !refusedSince.IsZero() && f.Now.Sub(refusedSince) >= f.Config.EmptyJobGracePeriod}
}

// deadWorker finds a worker that ended before it reached its gate, which the
// agent's gate cannot see and would wait for for ever.
func (f facts) deadWorker() *cause.Cause {
	for _, name := range f.Workers {
		exit := status(f.Pod, name).State.Terminated
		if exit == nil {
			continue
		}
		// A command that fails looks the same, so the job must have been found untaken since.
		diedEarly := exit.ExitCode != 0 && f.Remote.UntakenAt.After(f.Memory.FirstSeen.WorkerFailure)
		if !diedEarly && !neverStarted(exit) {
			continue
		}
		why := f.exited(name, exit)
		if why.Kind == cause.OutOfMemory || f.latestEvent("FailedPostStartHook", name) != nil {
			return why
		}
		return why.Advise("Its image must suit the node's architecture, and have /bin/sh or the shell that BUILDKITE_SHELL names.")
	}
	return nil
}
