package warmpool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// renderExamples gives each listed shape its pod anew, to follow a PodTemplate as it changes.
func (p *Pool) renderExamples(ctx context.Context) {
	p.mu.Lock()
	listed := slices.DeleteFunc(slices.Clone(p.shapes), (*shapePool).isLearned)
	p.mu.Unlock()
	template := func(name string) (*corev1.PodSpec, error) { return p.Templates(ctx, name) }
	for _, s := range listed {
		shape, err := render.ExampleShape(render.Input{Config: p.Config, Job: s.example, Template: template, JobToken: p.JobTokens})
		p.mu.Lock()
		s.shape = shape
		if err != nil {
			p.complain(s, err)
		}
		p.mu.Unlock()
	}
}

// newJob is for one more of a shape's pods. It comes with the wish for its volume, if it needs one.
func (p *Pool) newJob(s *shapePool) (_ *batchv1.Job, _ *cachevolume.Wish, key string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	job := s.shape.Parked(p.Config, p.Config.JobPrefix+"warm-"+rand.String(10))
	job.Annotations[kubejob.WarmAnnotation], job.Annotations[kubejob.ShapeAnnotation] = s.Name, s.shape.Digest
	if s.shape.Flavor != "" {
		job.Annotations[kubejob.FlavorAnnotation] = s.shape.Flavor
	}
	if s.isLearned() {
		job.Annotations[kubejob.LearnedFromAnnotation] = kubejob.Encode(s.learnedFrom)
	}
	job.Spec.ActiveDeadlineSeconds = new(int64((s.MaxAge + expiryLag) / time.Second))
	job.Spec.TTLSecondsAfterFinished = new(int32(expiryLag / time.Second))
	return job, s.cache, s.key()
}

// park reports whether it made one more of a shape's pods.
func (p *Pool) park(ctx context.Context, s *shapePool, inputs *inputReader) bool {
	job, wish, key := p.newJob(s)
	p.mu.Lock()
	podInputs, images := s.podInputs, s.images
	p.mu.Unlock()
	versions, err := recordInputs(ctx, inputs, &job.Spec.Template.Spec, podInputs, images)
	if err != nil {
		p.fault(s, err)
		return false
	}
	job.Annotations[kubejob.InputsAnnotation] = versions
	var lease kubejob.CacheLease
	if wish != nil {
		lease = p.Caches.Equip(ctx, wish, job)
		if lease.Claim == "" {
			return false
		}
	}
	p.state.ExpectParked(job.Name, key)
	if _, err := p.K8s.BatchV1().Jobs(job.Namespace).Create(ctx, job, metav1.CreateOptions{}); err != nil {
		p.state.Unexpect(job.Name)
		if cluster.IsRefusal(err) && wish != nil {
			p.Caches.GiveBack(ctx, lease)
		}
		p.fault(s, fmt.Errorf("creating a Job: %w", redact.Error(err, job)))
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.has++
	p.Log.Debug("Parking a pod", zap.String("shape", s.Name), zap.String("name", job.Name))
	return true
}

func (p *Pool) remove(ctx context.Context, r removal) {
	err := cluster.DeleteParked(ctx, p.K8s, r.Job)
	switch {
	case err == nil:
		p.metrics.Removed.WithLabelValues(r.Pool, r.reason).Inc()
		p.Log.Info("Removed a warm pod", zap.String("shape", r.Pool), zap.String("name", r.Job.Name), zap.String("reason", r.reason))
	case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil:
		p.Log.Warn("Cannot remove a warm pod; will try again", zap.String("name", r.Job.Name), zap.Error(err))
	}
}
