package completion

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/util/redact"
)

const (
	mostLogBytesRead  = 256 << 10
	mostLogBytesShown = 1800
	// logTimeout is short since a kubelet may be dead, and a failure is worth more without its log than late.
	logTimeout = 10 * time.Second
)

// containerRun is one of the two of a container whose logs the kubelet keeps.
type containerRun bool

const currentRun, previousRun containerRun = false, true

// lastLines is as much of a container's tail as a failure's message has room for.
func (p *pass) lastLines(ctx context.Context, container string) string {
	log := p.tail(ctx, container, currentRun)
	return strings.ToValidUTF8(log[max(len(log)-mostLogBytesShown, 0):], "")
}

// tail returns the end of a container's log, redacted. It is empty if that cannot be done safely.
func (p *pass) tail(ctx context.Context, container string, of containerRun) string {
	pod := p.LivePod()
	if pod == nil || container == "" || p.Config.FailureLogLines == 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	log, err := p.readLog(ctx, pod, container, of)
	var secrets []string
	if err == nil {
		secrets, err = p.secretsOf(ctx, pod)
	}
	if err != nil {
		p.Log.Info("Leaving a container's log off the build page", zap.String("job", p.UUID), zap.String("container", container), zap.Error(err))
		return ""
	}
	return strings.TrimSpace(redact.Text(log, secrets))
}

// maskQuote remembers what may be shown of the words of the API server or the container runtime, which may be nothing.
func (p *pass) maskQuote(ctx context.Context, quote string) {
	mask := p.maskRuntimeError
	if p.Pod == nil {
		mask = p.maskRefusal
	}
	masked := mask(ctx, quote)
	p.remember(func(m *memory) { m.Quote, m.MaskedQuote = quote, masked })
}

// maskRefusal reads the Job, since the cache drops its pod template.
func (p *pass) maskRefusal(ctx context.Context, words string) string {
	job, err := p.K8s.BatchV1().Jobs(p.Job.Namespace).Get(ctx, p.Job.Name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return redact.Refusal(words, redact.Literals(job))
}

func (p *pass) maskRuntimeError(ctx context.Context, words string) string {
	if p.Config.FailureLogLines == 0 {
		return ""
	}
	secrets, err := p.secretsOf(ctx, p.Pod)
	if err != nil {
		return ""
	}
	return redact.Text(words, secrets)
}

func (e *Executor) readLog(ctx context.Context, pod *corev1.Pod, container string, of containerRun) (string, error) {
	data, err := e.K8s.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: container, Previous: of == previousRun,
		TailLines: new(int64(e.Config.FailureLogLines)), LimitBytes: new(int64(mostLogBytesRead)),
	}).DoRaw(ctx)
	log := string(data)
	if len(log) >= mostLogBytesRead { // the cut may have halved a secret
		log = log[:strings.LastIndex(log, "\n")+1]
	}
	return log, err
}

// secretsOf returns the values that the pod was given and must not show.
func (e *Executor) secretsOf(ctx context.Context, pod *corev1.Pod) ([]string, error) {
	values := e.privateEnv(pod)
	for _, name := range secretNames(pod) {
		secret, err := e.K8s.CoreV1().Secrets(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading what to mask: %w", err)
		}
		for _, value := range secret.Data {
			values = append(values, string(value))
		}
	}
	return values, nil
}

func (e *Executor) privateEnv(pod *corev1.Pod) (values []string) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, env := range c.Env {
			isListed := func(pattern string) bool { matches, _ := path.Match(pattern, env.Name); return matches }
			if redact.IsPrivate(env.Name) || slices.ContainsFunc(e.Config.AdditionalRedactedVars, isListed) {
				values = append(values, env.Value)
			}
		}
	}
	return values
}

// secretNames lists the Secrets that the pod's containers can read.
func secretNames(pod *corev1.Pod) (names []string) {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, e := range c.Env {
			if e.ValueFrom != nil && e.ValueFrom.SecretKeyRef != nil {
				names = append(names, e.ValueFrom.SecretKeyRef.Name)
			}
		}
		for _, source := range c.EnvFrom {
			if source.SecretRef != nil {
				names = append(names, source.SecretRef.Name)
			}
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
