package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// statuses lists those of every container, in starting order.
func statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	if pod == nil {
		return nil
	}
	if len(pod.Status.InitContainerStatuses) == 0 {
		return slices.Clip(pod.Status.ContainerStatuses) // the cache's own, so only to be read
	}
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// status is empty if the container has none.
func status(pod *corev1.Pod, container string) corev1.ContainerStatus {
	if pod == nil {
		return corev1.ContainerStatus{}
	}
	for _, list := range [][]corev1.ContainerStatus{pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses} {
		for i := range list {
			if list[i].Name == container {
				return list[i]
			}
		}
	}
	return corev1.ContainerStatus{}
}

// spec is empty if the pod has no such container.
func spec(pod *corev1.Pod, container string) corev1.Container {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == container {
			return c
		}
	}
	return corev1.Container{}
}

func isSidecar(pod *corev1.Pod, container string) bool {
	return ptr.Deref(spec(pod, container).RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

// AwaitsInitContainer reports whether a pod is held up by an init container or a sidecar that has its image and has been run.
func AwaitsInitContainer(pod *corev1.Pod) bool {
	return pod != nil && slices.ContainsFunc(pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
		hasRun := s.State.Waiting == nil || s.LastTerminationState.Terminated != nil
		isDone := s.State.Terminated != nil && s.State.Terminated.ExitCode == 0
		if isSidecar(pod, s.Name) {
			isDone = ptr.Deref(s.Started, false)
		}
		return hasRun && !isDone && s.Name != kubejob.CopyAgentContainer
	})
}

func isStillThere(s corev1.ContainerStatus) bool { return s.State.Terminated == nil }

func hasOnlySidecarsLeft(pod *corev1.Pod) bool {
	return pod != nil && len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(pod.Status.ContainerStatuses, isStillThere)
}
