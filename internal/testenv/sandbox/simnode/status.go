package simnode

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An ending is how a pod's containers end.
type ending struct {
	// container is the one that code and message are for, while the others
	// exit with othersCode. Empty means all.
	container  string
	code       int
	othersCode int
	message    string
	// unknown is set if there was no container to end.
	unknown bool
}

func waitingStatus(pod *corev1.Pod, started metav1.Time, reason, message string) corev1.PodStatus {
	return podStatus(pod, corev1.PodPending, started, func(string) corev1.ContainerState {
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	})
}

func runningStatus(pod *corev1.Pod, started metav1.Time) corev1.PodStatus {
	return podStatus(pod, corev1.PodRunning, started, func(string) corev1.ContainerState {
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: started}}
	})
}

func endedStatus(pod *corev1.Pod, started metav1.Time, end ending) corev1.PodStatus {
	phase := corev1.PodSucceeded
	if end.code != 0 || end.othersCode != 0 {
		phase = corev1.PodFailed
	}
	return podStatus(pod, phase, started, func(container string) corev1.ContainerState {
		if end.container != "" && end.container != container {
			return terminated(started, metav1.Now(), ending{code: end.othersCode})
		}
		return terminated(started, metav1.Now(), end)
	})
}

func terminated(started, finished metav1.Time, end ending) corev1.ContainerState {
	reason := "Completed"
	switch {
	case end.unknown:
		reason, started, finished = "ContainerStatusUnknown", metav1.Time{}, metav1.Time{}
	case end.code != 0:
		reason = "Error"
	}
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: int32(end.code), Reason: reason, Message: end.message, StartedAt: started, FinishedAt: finished,
	}}
}

func podStatus(
	pod *corev1.Pod, phase corev1.PodPhase, started metav1.Time, stateOf func(container string) corev1.ContainerState,
) corev1.PodStatus {
	ready := corev1.ConditionFalse
	if phase == corev1.PodRunning {
		ready = corev1.ConditionTrue
	}
	status := corev1.PodStatus{
		Phase:     phase,
		StartTime: &started,
		Conditions: []corev1.PodCondition{
			{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: started},
			{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: metav1.Now()},
			{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
		},
	}
	for _, c := range pod.Spec.InitContainers {
		state := terminated(started, started, ending{})
		if isSidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways; isSidecar {
			state = stateOf(c.Name)
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(c, state))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, stateOf(c.Name)))
	}
	return status
}

func containerStatus(c corev1.Container, state corev1.ContainerState) corev1.ContainerStatus {
	running := state.Running != nil
	return corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: state, Ready: running, Started: &running}
}
