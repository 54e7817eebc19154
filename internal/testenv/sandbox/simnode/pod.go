package simnode

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	retryInterval = time.Second

	// exitTerminated is the status of a process that SIGTERM ended.
	exitTerminated = 143
)

// neverStarted is what a kubelet makes up for the containers of a pod that was
// deleted before they were created.
var neverStarted = ending{code: 137, unknown: true, message: "The container could not be located when the pod was terminated"}

// runPod takes a pod through its life. wanted ends when the pod is deleted,
// and ctx when the node goes.
func (p *Pool) runPod(ctx, wanted context.Context, pod *corev1.Pod, touched <-chan *corev1.Pod) {
	if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
		started := metav1.Now()
		end := p.runContainers(ctx, wanted, pod, started, touched)
		p.report(ctx, pod, p.withMessages(pod, endedStatus(pod, started, end)))
	}
	<-wanted.Done()
	p.call(ctx, func() error {
		return p.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64),
			Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
		})
	})
}

func (p *Pool) runContainers(ctx, wanted context.Context, pod *corev1.Pod, started metav1.Time, touched <-chan *corev1.Pod) ending {
	if p.options.Prepare != nil {
		p.report(wanted, pod, waitingStatus(pod, started, "ContainerCreating", ""))
		p.options.Prepare(wanted, pod)
	}
	// As on a real node, a pod waits for a Secret that is missing.
	var job *assignment
	err := wait.PollUntilContextCancel(wanted, retryInterval, true, func(context.Context) (bool, error) {
		var err error
		job, err = p.assignmentOf(wanted, pod)
		if err != nil {
			p.report(wanted, pod, waitingStatus(pod, started, "CreateContainerConfigError", err.Error()))
		}
		return err == nil, nil
	})
	if err != nil || wanted.Err() != nil {
		return neverStarted
	}

	p.report(ctx, pod, runningStatus(pod, started))
	if job != nil {
		pod = p.awaitTicket(wanted, pod, job, touched)
	}
	if wanted.Err() != nil {
		return ending{code: exitTerminated} // at the gate
	}
	if job != nil {
		return p.playAgent(ctx, wanted, pod, job)
	}
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		<-wanted.Done()
		return ending{code: exitTerminated}
	}
	code := p.options.Hold(wanted, pod)
	if wanted.Err() != nil {
		code = exitTerminated
	}
	return ending{code: code}
}

func (p *Pool) withMessages(pod *corev1.Pod, ended corev1.PodStatus) corev1.PodStatus {
	for _, s := range ended.ContainerStatuses {
		if exit := s.State.Terminated; exit.Message == "" && p.options.Message != nil {
			exit.Message = p.options.Message(pod, s.Name)
		}
	}
	return ended
}

func (p *Pool) report(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) {
	// The UID keeps the patch off a later pod of the same name.
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"uid": pod.UID}, "status": status})
	p.call(ctx, func() error {
		_, err := p.client.CoreV1().Pods(pod.Namespace).
			Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	})
}

// isMarkedUnready holds for the running pods of a node that the node controller has given up.
func isMarkedUnready(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	})
}

// reportPodReady corrects that, as a kubelet does. It is refused if the pod has changed since.
func (p *Pool) reportPodReady(ctx context.Context, pod *corev1.Pod) {
	pod = pod.DeepCopy()
	for i, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			pod.Status.Conditions[i] = corev1.PodCondition{Type: c.Type, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
		}
	}
	p.call(ctx, func() error {
		_, err := p.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	})
}

// call retries a write to a pod until it succeeds or the pod is gone.
func (p *Pool) call(ctx context.Context, write func() error) {
	_ = wait.PollUntilContextCancel(ctx, retryInterval, true, func(context.Context) (bool, error) {
		p.calls <- struct{}{}
		defer func() { <-p.calls }()
		err := write()
		// The last two are how a UID that does not match is refused.
		return err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err), nil
	})
}
