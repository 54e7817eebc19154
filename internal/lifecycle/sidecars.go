package lifecycle

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// SidecarNews is what the build page should be told of one sidecar.
type SidecarNews struct {
	Name string
	// Exits counts its runs that ended before the job did. Exit describes the last of those, if there is one.
	Exits int32
	Exit  *cause.Cause
	// WithPrevious and WithCurrent say which of its logs to show: that of its run before the latest, and that of the latest.
	WithPrevious, WithCurrent bool
}

// sidecars lists the statuses of the pod's sidecars, except those that a webhook injected, such as a mesh proxy.
func (f facts) sidecars() (sidecars []corev1.ContainerStatus) {
	if f.Pod == nil || !f.HasGate {
		return nil
	}
	for _, s := range f.Pod.Status.InitContainerStatuses {
		isDeclared := f.DeclaredSidecars == nil || slices.Contains(f.DeclaredSidecars, s.Name)
		if isDeclared && isSidecar(f.Pod, s.Name) {
			sidecars = append(sidecars, s)
		}
	}
	return sidecars
}

// firstSidecarExits is the news while the job runs. A sidecar that keeps crashing is named once, and again at the end.
func (f facts) firstSidecarExits() (news []SidecarNews) {
	for _, s := range f.sidecars() {
		// Until the kubelet has filed the run as the previous one, a restart could take its log away while that is read.
		if s.LastTerminationState.Terminated != nil && s.State.Terminated == nil && f.Sidecars.Exits[s.Name] == 0 {
			news = append(news, f.newsOf(s))
		}
	}
	return news
}

// finalSidecarNews is the news once the job has ended: exits that are untold, and every sidecar's log if the job failed.
func (f facts) finalSidecarNews() (news []SidecarNews) {
	if f.Sidecars.IsFinal || f.Deleted || !MayHaveAcquired(f.Observed) {
		return nil
	}
	hasFailed := !f.workersPassed() && !f.wasCancelled()
	for _, s := range f.sidecars() {
		n := f.newsOf(s)
		if n.Exits == f.Sidecars.Exits[s.Name] && !hasFailed {
			continue
		}
		n.WithCurrent = n.WithCurrent || (hasFailed && s.State.Waiting == nil)
		news = append(news, n)
	}
	return news
}

func (f facts) wasCancelled() bool {
	return f.Remote.State == api.JobCanceled || f.Remote.State == api.JobCanceling
}

func (f facts) newsOf(s corev1.ContainerStatus) SidecarNews {
	news := SidecarNews{Name: s.Name, Exits: s.RestartCount}
	exit := s.LastTerminationState.Terminated
	switch {
	case f.endedBeforeTheJob(s.State.Terminated):
		exit, news.WithCurrent = s.State.Terminated, true
		news.Exits++
	case exit == nil:
		return news
	case s.State.Waiting != nil: // for its next restart
		news.WithPrevious = true
		news.Exits++
	default:
		news.WithPrevious = true
	}
	how := fmt.Sprintf("exited with code %d", exit.ExitCode)
	if exit.Reason == "OOMKilled" {
		how += ", out of memory" + f.memoryLimit(s.Name) + ","
	}
	news.Exit = cause.Newf(cause.SidecarExited, "Sidecar %s %s before the job ended. Exits so far: %d; restarts: %d.",
		s.Name, how, news.Exits, s.RestartCount)
	return news
}

// endedBeforeTheJob tells a sidecar's own exit from the one that the kubelet asks for once the agent has ended.
// Their times are in whole seconds, so within the agent's last second only an odd exit code in a failed job counts.
func (f facts) endedBeforeTheJob(exit *corev1.ContainerStateTerminated) bool {
	agent := status(f.Pod, kubejob.AgentContainer).State.Terminated
	if exit == nil || agent == nil {
		return exit != nil && f.Pod.DeletionTimestamp == nil && f.Pod.Status.Phase == corev1.PodRunning
	}
	wasAskedTo := exit.ExitCode == 0 || exit.ExitCode == exitTerminated || exit.ExitCode == exitKilled
	isSameSecond := exit.FinishedAt.Equal(&agent.FinishedAt)
	return exit.FinishedAt.Before(&agent.FinishedAt) || (isSameSecond && !wasAskedTo && !f.workersPassed())
}
