package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

// registerTime is what an agent gets of a token's life, or a third of it if that is less.
const registerTime = 10 * time.Second

var (
	errNotIssued = errors.New("it has issued none, as for a job that is not reserved here")
	// ErrSecretRefused means that waiting will not get a token to its pod.
	ErrSecretRefused = errors.New("its Secret is refused")
)

// Token is a job acquisition token as a gate reads it, and the time until which the gate will.
type Token struct {
	File  []byte
	UseBy time.Time
}

// IssueToken asks Buildkite for a job's token.
func IssueToken(ctx context.Context, buildkite Buildkite, clock clock.PassiveClock, uuid string) (Token, error) {
	token, err := buildkite.IssueToken(ctx, uuid)
	if err != nil {
		return Token{}, err
	}
	if token.Value == "" || strings.ContainsAny(token.Value, " \n") {
		return Token{}, errNotIssued
	}
	now := clock.Now()
	life := token.ExpiresAt.Sub(now)
	life = (life - min(registerTime, life/3)).Truncate(time.Second)
	return Token{File: gate.Token(token.Value, now, life), UseBy: now.Add(life)}, nil
}

// WriteToken puts a token file in the Secret that brings a Job's pod its ticket.
func WriteToken(ctx context.Context, k8s kubernetes.Interface, job *batchv1.Job, file []byte) error {
	owner := metaapply.OwnerReference().WithAPIVersion("batch/v1").WithKind("Job").WithName(job.Name).WithUID(job.UID)
	secret := coreapply.Secret(kubejob.TicketSecret(job.Name), job.Namespace)
	secret.WithOwnerReferences(owner).WithData(map[string][]byte{gate.TokenFile: file})
	_, err := k8s.CoreV1().Secrets(job.Namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: "slipway", Force: true})
	if err != nil {
		return whyNotWritten(err)
	}
	return nil
}

var secretsQuota = regexp.MustCompile(`exceeded quota: [a-z0-9.-]+`)

// whyNotWritten leaves out the API server's words, since a webhook's could hold the token.
func whyNotWritten(err error) error {
	reason := cmp.Or(secretsQuota.FindString(err.Error()), string(apierrors.ReasonForError(err)), "no answer")
	if apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsInvalid(err) {
		return fmt.Errorf("%w (%s)", ErrSecretRefused, reason)
	}
	return fmt.Errorf("its Secret cannot be written (%s)", reason)
}

// DeleteTicket removes the Secret of an agent that has ended, so that finished Jobs fill no quota and keep no token.
func DeleteTicket(ctx context.Context, k8s kubernetes.Interface, job *batchv1.Job) error {
	err := k8s.CoreV1().Secrets(job.Namespace).Delete(ctx, kubejob.TicketSecret(job.Name), metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
