package completion

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/launcher"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
)

// stop tells Buildkite nothing. That comes afterwards, when the pod can no longer take the job.
func (p *pass) stop(ctx context.Context, why *cause.Cause) error {
	if lines := p.lastLines(ctx, why.Container); lines != "" { // they go with the pod
		p.remember(func(m *memory) { m.lastLines = lines })
	}
	err := p.patch(ctx, cluster.Stop(why))
	p.metrics.CountStop(why.Kind, p.Pod != nil, err)
	return err
}

func (p *pass) expire(ctx context.Context) error { return p.patch(ctx, cluster.Expire()) }

func (p *pass) patch(ctx context.Context, patch cluster.JobPatch) error {
	written, err := cluster.PatchJob(ctx, p.K8s, p.Job, patch)
	if written != nil {
		p.State.Wrote(written)
	}
	return err
}

// cleanUp goes before the outcome, which says that nothing is left to do.
func (p *pass) cleanUp(ctx context.Context, untold *cause.Cause) error {
	if err := launcher.DeleteDependents(ctx, p.objects, p.Record, p.IsLastOfGroup(p.now)); err != nil {
		return err
	}
	if untold != nil {
		p.reporter.Waiting(p.UUID, p.Job, untold, true)
	}
	if p.AwaitsToken || p.IsClaimed() {
		if err := launcher.DeleteTicket(ctx, p.K8s, p.Job); err != nil && ctx.Err() == nil {
			p.Log.Warn("Cannot delete a job's Secret; it will go with its Job", zap.String("job", p.UUID), zap.Error(err))
		}
	}
	p.remember(func(m *memory) { m.IsCleanedUp = true })
	return nil
}

func (p *pass) removeJob(ctx context.Context, why *cause.Cause) error {
	err := p.deleteJob(ctx, why)
	if p.phase != lifecycle.Reported {
		p.metrics.CountStop(why.Kind, p.Pod != nil, err)
	}
	return err
}

func (p *pass) removeLeftovers(ctx context.Context, why *cause.Cause) error {
	err := p.deleteJob(ctx, why)
	p.metrics.CountLeftovers(err)
	return err
}

// removeSidecars deletes the Job first, since the loss of its pod would make a job that passed look failed.
func (p *pass) removeSidecars(ctx context.Context, why *cause.Cause) error {
	if err := p.removeLeftovers(ctx, why); err != nil {
		return err
	}
	return p.deletePod(ctx, p.Pod, 0)
}

func (p *pass) deleteJob(ctx context.Context, why *cause.Cause) error {
	err := p.K8s.BatchV1().Jobs(p.Job.Namespace).Delete(ctx, p.Job.Name, metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(p.Job.UID)),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	switch {
	case err == nil:
		p.Log.Info("Removed a Job", zap.String("job", p.UUID), zap.String("name", p.Job.Name), zap.String("message", why.Message))
	case !isGone(err):
		return fmt.Errorf("removing Job %s: %w", p.Job.Name, err)
	}
	return nil
}

// removeAbandonedPods deletes what no kubelet will. A Job does not finish while it has such a pod.
func (e *Executor) removeAbandonedPods(ctx context.Context, uuid string) error {
	for _, pod := range e.State.PodsOf(uuid) {
		abandonedAt := lifecycle.AbandonedAt(pod)
		if abandonedAt.IsZero() {
			continue
		}
		// A second later, so that its Job has been looked at since.
		if at := abandonedAt.Add(time.Second); e.Clock.Now().Before(at) {
			e.lookAgainAt(uuid, at)
			continue
		}
		if err := e.bounded(ctx, func(ctx context.Context) error { return e.deletePod(ctx, pod, 0) }); err != nil {
			return err
		}
	}
	return nil
}

func (e *Executor) deletePod(ctx context.Context, pod *corev1.Pod, graceSeconds int64) error {
	err := e.K8s.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), GracePeriodSeconds: &graceSeconds,
	})
	if err != nil && !isGone(err) {
		return fmt.Errorf("deleting pod %s: %w", pod.Name, err)
	}
	return nil
}

// isGone is for a delete with a UID: a conflict means that the name is another object's.
func isGone(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }
