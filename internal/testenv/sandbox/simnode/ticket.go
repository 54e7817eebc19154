package simnode

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/render/gate"
)

var exported = regexp.MustCompile(`(?m)^export (\w+)='((?:[^']|'\\'')*)'$`)

// channel is how a pod's gate hears from the controller.
type channel struct {
	secret string // "" if it has none
	gated  bool   // it waits for the pod's annotation
}

func channelOf(pod *corev1.Pod) (c channel) {
	for _, v := range pod.Spec.Volumes {
		if v.Name != "slipway-ticket" || v.Projected == nil {
			continue
		}
		for _, source := range v.Projected.Sources {
			c.gated = c.gated || source.DownwardAPI != nil
			if source.Secret != nil {
				c.secret = source.Secret.Name
			}
		}
	}
	return c
}

// awaitTicket completes an assignment, and returns the pod as it then is. Like a
// kubelet, it looks for the Secret when the pod starts, and then only when it changes.
func (p *Pool) awaitTicket(wanted context.Context, pod *corev1.Pod, job *assignment, touched <-chan *corev1.Pod) *corev1.Pod {
	c := channelOf(pod)
	for isOpen := !c.gated; !isOpen || !p.readTicket(wanted, pod.Namespace, c.secret, job); isOpen = true {
		select {
		case <-wanted.Done():
			return nil
		case pod = <-touched:
		}
	}
	return pod
}

// readTicket reports whether the assignment now has all that a gate waits for.
func (p *Pool) readTicket(ctx context.Context, namespace, name string, job *assignment) bool {
	if name == "" {
		return true
	}
	secret, err := p.client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false
	}
	for _, m := range exported.FindAllStringSubmatch(string(secret.Data[gate.AgentFile]), -1) {
		if field := job.fields()[m[1]]; field != nil {
			*field = strings.ReplaceAll(m[2], `'\''`, "'")
		}
	}
	if job.awaitsToken == "" {
		return job.uuid != ""
	}
	var ignored, life int64
	_, _ = fmt.Sscan(string(secret.Data[gate.TokenFile]), &ignored, &job.token, &life) // without one, it has no life
	job.taken = bytes.Equal(secret.Data[gate.TokenFile], gate.Taken())
	return job.uuid != "" && (job.taken || time.Since(writtenAt(secret)) < time.Duration(life)*time.Second)
}

// writtenAt stands for the time of the file that a kubelet would have made of a Secret.
func writtenAt(secret *corev1.Secret) time.Time {
	at := secret.CreationTimestamp.Time
	for _, write := range secret.ManagedFields {
		if write.Time != nil && write.Time.After(at) {
			at = write.Time.Time
		}
	}
	return at
}
