package warmpool

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/render/gate"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

var claimBackoff = rest.Backoff(50*time.Millisecond, 2*time.Second)

// TokenSource returns the token file for a job, or nil if there is none to be had.
type TokenSource func(ctx context.Context, uuid string) []byte

// Claimant is a job that would take a warm pod in place of the Job Cold.
type Claimant struct {
	render.Fit
	Source *api.Job
	Cold   *batchv1.Job
	// Cache is nil unless the job can have a volume. Only a pod with one will then do, since that saves more than any pod.
	Cache *cachevolume.Wish
}

func (c Claimant) queue() string { return c.Cold.Annotations[kubejob.QueueAnnotation] }

// Claim returns the Job of the warm pod that a job has got, or nil if it has none. An error leaves it open which.
//
// The writes are ordered so that a crash between any two does no harm. The
// Secret comes first: only one job's can exist, and alone it opens no gate. The
// claim on the Job decides. The executor repeats the last, to the pod.
func (p *Pool) Claim(ctx context.Context, c Claimant, token TokenSource) (*batchv1.Job, error) {
	if c.Cache != nil {
		c.Shape = c.Shape.WithVolumeOf(c.Cache.Pool())
	}
	s, w := p.takeVerified(ctx, c)
	if w == nil {
		return nil, nil
	}
	fate := spoiled // unless the cache shows it claimed first
	defer func() { p.release(*w, fate) }()

	uuid, ticket := kubejob.UUID(c.Cold), maps.Clone(c.Ticket)
	if c.Cold.Annotations[kubejob.TokenAnnotation] != "" {
		ticket[gate.TokenFile] = token(ctx, uuid)
	}
	if err := p.writeTicket(ctx, w.Job, ticket); err != nil {
		p.fault(s, err)
		p.metrics.Misses.WithLabelValues(s.Name, "lost").Inc()
		if isRefusal(err) {
			fate = ""
		}
		return nil, nil
	}
	claimed, err := p.claim(ctx, *w, c.Cold)
	if err != nil {
		return nil, fmt.Errorf("claiming Job %s: %w", w.Job.Name, err)
	}
	if claimed == nil {
		p.metrics.Misses.WithLabelValues(s.Name, "lost").Inc()
		return nil, nil
	}
	p.countHit(*w)
	if err := cluster.NotifyPod(ctx, p.K8s, claimed, w.Pod, p.Clock.Now()); err != nil {
		p.Log.Warn("Cannot open a warm pod's gate; will try again", zap.String("job", uuid), zap.Error(err))
	}
	return claimed, nil
}

// isRefusal holds for an answer which shows that nothing was written.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

func (p *Pool) writeTicket(ctx context.Context, job *batchv1.Job, ticket map[string][]byte) error {
	meta := metav1.ObjectMeta{Name: kubejob.TicketSecret(job.Name), OwnerReferences: kubejob.OwnerReferences(job)}
	secret := &corev1.Secret{ObjectMeta: meta, Data: ticket}
	if _, err := p.K8s.CoreV1().Secrets(job.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("writing a ticket: %w", redact.Error(err, secret))
	}
	return nil
}

// claim returns the Job once it is the job's, or nil once it is sure that it is not.
func (p *Pool) claim(ctx context.Context, w parked, cold *batchv1.Job) (*batchv1.Job, error) {
	job := w.Job
	jobs := p.K8s.BatchV1().Jobs(job.Namespace)
	backoff := claimBackoff
	for tries := 1; ; tries++ {
		claimed, err := jobs.Patch(ctx, job.Name, types.MergePatchType, claimPatch(job, cold, w.startup(), p.Clock.Now()), metav1.PatchOptions{})
		if err == nil {
			return claimed, nil
		}
		if tries == 1 && isRefusal(err) {
			p.Log.Warn("Cannot claim a warm pod", zap.String("name", job.Name), zap.Error(redact.Error(err, cold)))
			return nil, nil
		}
		// Only the Job's status may have changed, or only the answer been lost.
		switch current, err := jobs.Get(ctx, job.Name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
			return nil, nil
		case err != nil:
		case kubejob.UUID(current) == kubejob.UUID(cold):
			return current, nil
		case kubejob.UUID(current) != "" || kubejob.Finished(current) || current.DeletionTimestamp != nil:
			return nil, nil
		default:
			job = current
		}
		if rest.Sleep(ctx, p.Clock, backoff.Step()) != nil {
			return nil, err
		}
	}
}

// claimPatch makes a parked Job the cold one, on condition that it has not changed.
func claimPatch(job, cold *batchv1.Job, saved time.Duration, now time.Time) []byte {
	annotations := map[string]any{kubejob.InputsAnnotation: nil, kubejob.LearnedFromAnnotation: nil}
	for key, value := range cold.Annotations {
		annotations[key] = value
	}
	annotations[kubejob.ClaimedAtAnnotation], annotations[kubejob.SavedAnnotation] = kubejob.FormatTime(now), saved.String()
	patch := map[string]map[string]any{
		"metadata": {"resourceVersion": job.ResourceVersion, "labels": cold.Labels, "annotations": annotations},
		"spec": {
			"activeDeadlineSeconds":   kubejob.ParkedSeconds(job, now) + *cold.Spec.ActiveDeadlineSeconds,
			"ttlSecondsAfterFinished": nil, // until its outcome is reported
		},
	}
	data, _ := json.Marshal(patch) // it holds only plain values
	return data
}
