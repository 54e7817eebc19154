package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	probeStartTimeout = 5 * time.Minute // it may be first to pull the agent image
	probeCallTimeout  = 15 * time.Second

	simulatedLabel = "sandbox.slipway.dev/simulated" // on the sandbox's simulated nodes

	addressAdvice = "give --advertise an address of this machine that pods can reach, and see that no firewall is in the way"
)

// probe finds out whether pods reach this machine, by having one call it. Only
// the call's arrival counts.
type probe struct {
	path    string
	reached atomic.Bool
}

func newProbe() *probe { return &probe{path: "/probe-" + rand.Text()} }

func (p *probe) ServeHTTP(http.ResponseWriter, *http.Request) { p.reached.Store(true) }

func (p *probe) check(ctx context.Context, r *run) error {
	ctx, cancel := context.WithTimeout(ctx, probeStartTimeout)
	defer cancel()
	pods := r.cluster.client.CoreV1().Pods(r.cluster.namespace)
	pod := p.pod(r)
	if err := r.cluster.createPod(ctx, pod); err != nil {
		return fmt.Errorf("creating a pod: %w", err)
	}

	lastPending, waiting := time.Now(), "it is pending"
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if p.reached.Load() || err != nil {
			return p.reached.Load(), err
		}
		if why := unscheduled(current); why != "" && why != waiting {
			waiting = why
			r.out.say("The probe pod is waiting: %s", why)
		}
		if current.Status.Phase == corev1.PodPending {
			lastPending = time.Now()
		}
		return false, probeFailure(current, time.Since(lastPending))
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the probe pod did not start in %v: %s", probeStartTimeout, waiting)
	}
	return err
}

// simulated reports whether this is a sandbox that could not start a real node.
func (c *cluster) simulated(ctx context.Context) bool {
	nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	return err == nil && len(nodes.Items) > 0 &&
		!slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return !metav1.HasLabel(n.ObjectMeta, simulatedLabel) })
}

// createPod waits out the moment in which a new namespace has no service account.
func (c *cluster) createPod(ctx context.Context, pod *corev1.Pod) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		_, err = c.client.CoreV1().Pods(c.namespace).Create(ctx, pod, metav1.CreateOptions{})
		return !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "looking up service account"), nil
	})
	return err
}

// pod calls with git, which any agent image has. It meets the restricted Pod
// Security level, and goes where the config sends job pods.
func (p *probe) pod(r *run) *corev1.Pod {
	var patch corev1.PodSpec
	_ = json.Unmarshal(r.cfg.PodSpecPatch, &patch) // There may be none; the config has checked any.
	small := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	return &corev1.Pod{
		ObjectMeta: r.cluster.meta(r.id + "-probe"),
		Spec: corev1.PodSpec{
			RestartPolicy:                corev1.RestartPolicyNever,
			AutomountServiceAccountToken: new(false),
			ImagePullSecrets:             patch.ImagePullSecrets,
			NodeSelector:                 patch.NodeSelector,
			Tolerations:                  patch.Tolerations,
			Containers: []corev1.Container{{
				Name:                     "probe",
				Image:                    r.cfg.Image,
				ImagePullPolicy:          r.cfg.DefaultImagePullPolicy,
				Command:                  []string{"git", "ls-remote", "http://" + r.address + p.path},
				Resources:                corev1.ResourceRequirements{Requests: small, Limits: small},
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				SecurityContext: &corev1.SecurityContext{
					RunAsUser:                new(int64(65534)),
					RunAsNonRoot:             new(true),
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
}

func unscheduled(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Message
		}
	}
	return ""
}

// probeFailure returns why a pod that has not called will not, or nil if it still may.
func probeFailure(pod *corev1.Pod, runningFor time.Duration) error {
	for _, status := range pod.Status.ContainerStatuses {
		if ended := status.State.Terminated; ended != nil {
			return fmt.Errorf("the probe pod ended without arriving (%s); %s",
				strings.Join(strings.Fields(cmp.Or(ended.Message, ended.Reason)), " "), addressAdvice)
		}
		pullErrors := []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}
		if w := status.State.Waiting; w != nil && slices.Contains(pullErrors, w.Reason) {
			return fmt.Errorf("the cluster cannot pull the agent image %s; set image in --config to one that it can: %s", status.Image, w.Message)
		}
	}
	switch {
	case pod.Status.Phase == corev1.PodFailed:
		return fmt.Errorf("the probe pod failed: %s", pod.Status.Message)
	case runningFor > probeCallTimeout:
		return fmt.Errorf("nothing arrived from the probe pod in %v; %s", probeCallTimeout, addressAdvice)
	}
	return nil
}
