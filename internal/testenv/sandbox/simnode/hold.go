package simnode

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

// holdOf is how long the gate of a pod's first command would stay after a failure.
func holdOf(pod *corev1.Pod) (hold time.Duration) {
	for _, env := range pod.Spec.Containers[0].Env {
		if env.Name == gate.HoldSecondsVar {
			hold, _ = time.ParseDuration(env.Value + "s")
		}
	}
	return hold
}

// hold keeps that container running after the others have ended, as its gate does.
func (p *Pool) hold(ctx, wanted context.Context, pod *corev1.Pod, exitStatus int) ending {
	command, now := pod.Spec.Containers[0].Name, metav1.Now()
	p.report(ctx, pod, podStatus(pod, corev1.PodRunning, now, func(container string) corev1.ContainerState {
		if container == command {
			return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
		}
		return terminated(now, now, ending{})
	}))
	_ = rest.Sleep(wanted, clock.RealClock{}, holdOf(pod)) // a deletion ends it early
	return ending{container: command, code: exitStatus}
}
