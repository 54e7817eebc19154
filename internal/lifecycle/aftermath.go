package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const (
	agentAdvice    = "Check the agent token, agent-config, and that pods can reach Buildkite."
	deadlineAdvice = "If the step needs longer, set jobActiveDeadlineSeconds in its kubernetes plugin."
)

// podTrails reports whether the Job shows a failure that its pod, which has a watch
// of its own, has yet to. A Job fails only once its pod has ended or is being deleted.
func (f facts) podTrails() bool {
	if f.Pod == nil {
		return f.Job.Status.Failed > 0
	}
	isOver := f.Pod.Status.Phase == corev1.PodFailed || f.Pod.Status.Phase == corev1.PodSucceeded
	isGoing := f.PodGone || f.Pod.DeletionTimestamp != nil
	return !isOver && !isGoing && f.HasFailed()
}

// podAwaitedUntil is when to go on without a pod that trails.
func (f facts) podAwaitedUntil() time.Time {
	return cmp.Or(f.FinishedAt(), f.QuietSince).Add(timeouts.PodLag)
}

// aftermath explains an attempt whose agent has ended or never will start.
func (f facts) aftermath() Finding {
	why := cmp.Or(f.StoppedFor, f.jobDeleted(), f.deadline(), f.disruption(), f.refusedCache(), f.crash(), f.stoppedByGate())
	if why == nil || why.Kind == cause.Outlived {
		return Finding{Cause: agentExit(status(f.Pod, kubejob.AgentContainer).State.Terminated)}
	}
	return Finding{Cause: why, Disturbed: !f.workersPassed()}
}

func (f facts) jobDeleted() *cause.Cause {
	if !f.Deleted || f.IsFinished() {
		return nil
	}
	return cause.Newf(cause.PodDeleted, "Job %s was deleted, and its pod with it.", f.Job.Name).Advise(notTheStep)
}

// stoppedByGate passes on the termination message in which the agent's gate says why it stopped the agent.
func (f facts) stoppedByGate() *cause.Cause {
	exit := status(f.Pod, kubejob.AgentContainer).State.Terminated
	_, stopReason := parseAgentMessage(exit)
	if stopReason == "" || (exit.Reason != "Completed" && exit.Reason != "Error") {
		return nil
	}
	if spec(f.Pod, kubejob.AgentContainer).TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		return nil // the message may be the end of its log
	}
	return cause.Newf(cause.ContainerFailed, "%.300s", stopReason)
}

// workersPassed reports whether the job ran to its end, whatever then befell the pod.
func (f facts) workersPassed() bool {
	if f.Pod == nil {
		return kubejob.Condition(f.Job, batchv1.JobComplete) != nil
	}
	return !slices.ContainsFunc(f.Pod.Spec.Containers, func(c corev1.Container) bool {
		isWorker := slices.ContainsFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == "BUILDKITE_CONTAINER_ID" })
		exit := status(f.Pod, c.Name).State.Terminated
		return isWorker && (exit == nil || exit.ExitCode != 0)
	})
}

func (f facts) deadline() *cause.Cause {
	seconds, start := f.Job.Spec.ActiveDeadlineSeconds, f.Job.Status.StartTime
	if f.Pod != nil && f.Pod.Status.Reason == "DeadlineExceeded" {
		return cause.Newf(cause.Deadline, "The pod reached its activeDeadlineSeconds.").Advise("Raise it in the step's podSpec.")
	}
	if seconds == nil || start == nil {
		return nil
	}
	// The pod's deletion can be seen before the Job says what it was for.
	limit, failed := time.Duration(*seconds)*time.Second, kubejob.Condition(f.Job, batchv1.JobFailed)
	removed := !f.IsFinished() && f.Pod != nil && f.Pod.DeletionTimestamp != nil && f.Now.After(start.Add(limit))
	if !removed && (failed == nil || failed.Reason != batchv1.JobReasonDeadlineExceeded) {
		return nil
	}
	parkedFor := time.Duration(kubejob.ParkedSeconds(f.Job, f.ClaimedAt)) * time.Second
	why := cause.Newf(cause.Deadline, "The Job reached its deadline of %v.", limit-parkedFor)
	if f.Wait.Told != "" && !gateMayHaveOpened(f.Record, f.Pod) {
		why.Message += " " + f.Wait.Told
	}
	return why.Advise(deadlineAdvice)
}

// crash finds a container that ran out of memory, an init container that failed,
// a worker that could not start, or a sidecar that kept exiting, in that order.
func (f facts) crash() *cause.Cause {
	all := statuses(f.Pod)
	for _, s := range all {
		if exit := cmp.Or(sidecarCrash(f.Pod, s), s.State.Terminated); exit != nil && exit.Reason == "OOMKilled" {
			return f.exited(s.Name, exit)
		}
	}
	for i, s := range all {
		isInit := i < len(f.Pod.Status.InitContainerStatuses)
		if exit := s.State.Terminated; exit != nil && exit.ExitCode != 0 && !isSidecar(f.Pod, s.Name) && (isInit || neverStarted(exit)) {
			return f.exited(s.Name, exit)
		}
	}
	for _, s := range all {
		if exit := sidecarCrash(f.Pod, s); exit != nil && exit.ExitCode != 0 && s.RestartCount >= sidecarRestarts {
			return f.exited(s.Name, exit)
		}
	}
	return nil
}

func neverStarted(exit *corev1.ContainerStateTerminated) bool {
	return exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun"
}

// exited explains the end of one container.
func (f facts) exited(name string, exit *corev1.ContainerStateTerminated) *cause.Cause {
	return f.whyExited(name, exit).In(cause.ContainerPart(name))
}

func (f facts) whyExited(name string, exit *corev1.ContainerStateTerminated) *cause.Cause {
	who := "Container " + name
	if isSidecar(f.Pod, name) {
		who = "Sidecar " + name
	} else if slices.ContainsFunc(f.Pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name }) {
		who = "Init container " + name
	}
	switch {
	case exit.Reason == "OOMKilled":
		return cause.Newf(cause.OutOfMemory, "%s ran out of memory%s.", who, f.memoryLimit(name)).Advise("Give it more memory, or use less.")
	case f.latestEvent("FailedPostStartHook", name) != nil:
		return cause.Newf(cause.ContainerFailed, "%s was stopped because its postStart hook failed.", who).
			Advise("Correct the hook's command.")
	case neverStarted(exit):
		return cause.Newf(cause.ContainerFailed, "%s cannot be started.", who).Quoting(exit.Message).Advise("Check its image and its command.")
	}
	return cause.Newf(cause.ContainerFailed, "%s exited with code %d.", who, exit.ExitCode).
		Advise("Check its command and its settings.").SeeLogOf(name)
}

func (f facts) memoryLimit(container string) string {
	if limit, ok := spec(f.Pod, container).Resources.Limits[corev1.ResourceMemory]; ok {
		return fmt.Sprintf(" at its limit of %s", &limit)
	}
	if pod := f.Pod.Spec.Resources; pod != nil && !pod.Limits.Memory().IsZero() {
		return fmt.Sprintf(" at the pod's limit of %s", pod.Limits.Memory())
	}
	return ": it has no limit, and the node had no more"
}

func agentExit(agent *corev1.ContainerStateTerminated) *cause.Cause {
	if agent == nil {
		return cause.Newf(cause.AgentFailed, "The pod ended without running the agent.")
	}
	return cause.Newf(cause.AgentFailed, "The agent exited with code %d without finishing the job.", agent.ExitCode).
		Advise(agentAdvice).SeeLogOf(kubejob.AgentContainer).In(cause.ContainerPart(kubejob.AgentContainer))
}
