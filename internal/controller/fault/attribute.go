package fault

import (
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Attributor tells a fault of the installation from a step's own. It compares with a plain step: one that has
// a command and nothing else, and so is all the operator's. Its methods return nil for what is the step's own.
type Attributor struct {
	K8s       kubernetes.Interface
	Config    *api.Config
	JobTokens bool
	Tracker   *Tracker
}

// plainJob is nil if it cannot be rendered, and then nothing is known to be the operator's.
func (a Attributor) plainJob(class string) *batchv1.Job {
	plain, _ := render.PlainJob(a.Config, class, a.JobTokens)
	return plain
}

// BehindAttempt returns the fault that kept a Job's agent from starting.
func (a Attributor) BehindAttempt(ctx context.Context, job kubejob.Observed, why *cause.Cause) (*cause.Cause, error) {
	class := render.ClassOf(a.Config, job.Source())
	switch {
	case !job.HasGate: // its pod was not rendered from this config
		return nil, nil
	case why.Part.Kind == "" && why.Kind == cause.PendingTimeout && job.Pod == nil:
		return a.BehindRefusal(ctx, class, cause.Unavailable)
	case why.Part.Kind == "":
		return a.BehindRefusal(ctx, class, why.Kind)
	}
	plain, part := a.plainJob(class), why.Part.InClass(class)
	if plain == nil || !slices.Contains(OperatorsParts(a.Config, plain, class), part) || a.stepHadAHandIn(job, part, plain) {
		return nil, nil
	}
	return Of(part, why), nil
}

// stepHadAHandIn holds for a volume or a container of the operator's that the step changed, or gave its image.
func (a Attributor) stepHadAHandIn(job kubejob.Observed, part cause.Part, plain *batchv1.Job) bool {
	switch {
	case part.Kind == cause.Volume:
		return job.IsChangedByStep(part)
	case part.Kind != cause.Container:
		return false
	case job.IsChangedByStep(part) || job.Pod == nil:
		return !a.Tracker.Has(part) // which a job that changed nothing has shown
	}
	return imageOf(&job.Pod.Spec, part.Name) != imageOf(&plain.Spec.Template.Spec, part.Name)
}

func imageOf(pod *corev1.PodSpec, container string) string {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if c.Name == container {
			return c.Image
		}
	}
	return ""
}

// BehindRefusal asks the API server whether it refuses a plain step of a class in the same way as one that it has refused.
func (a Attributor) BehindRefusal(ctx context.Context, class string, kind cause.Kind) (*cause.Cause, error) {
	if kind != cause.Rejected && kind != cause.QuotaExceeded && kind != cause.Unavailable {
		return nil, nil
	}
	plain := a.plainJob(class)
	if plain == nil {
		return nil, nil
	}
	err := a.dryRun(ctx, plain)
	if err == nil || lifecycle.LacksPermission(err) { // as under a Role of one's own
		return nil, nil
	}
	isAnswer := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	if !isAnswer && !strings.Contains(err.Error(), "webhook") {
		return nil, fmt.Errorf("trying a plain pod as a dry run: %w", redact.Error(err, plain))
	}
	if lifecycle.Refusal("pod", err.Error()).Kind != kind {
		return nil, nil
	}
	why := cause.Newf(kind, "Kubernetes refuses even a plain step: %s", redact.Refusal(err.Error(), redact.Literals(plain)))
	return Of(Admission(class), why), nil
}

// PartsToAwait is [PartsOf], less the admission of pods if that is faulty and the API server would take
// this Job all the same. Either the fault is over, or the step adds what the namespace wants.
func (a Attributor) PartsToAwait(ctx context.Context, job *batchv1.Job, class string) []cause.Part {
	parts, admission := PartsOf(job, class), Admission(class)
	if !a.Tracker.Has(admission) || a.dryRun(ctx, job) != nil {
		return parts
	}
	if plain := a.plainJob(class); plain != nil && a.dryRun(ctx, plain) == nil {
		a.Tracker.Clear(admission)
	}
	return slices.DeleteFunc(parts, func(part cause.Part) bool { return part == admission })
}

// dryRun returns the API server's refusal of a Job or of its pod. Quotas and Pod Security act only on the pod.
func (a Attributor) dryRun(ctx context.Context, job *batchv1.Job) error {
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	job = job.DeepCopy()
	job.Name = "slipway-dry-run"
	created, err := a.K8s.BatchV1().Jobs(job.Namespace).Create(ctx, job, options)
	if err != nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: created.Spec.Template.ObjectMeta, Spec: created.Spec.Template.Spec}
	pod.Name, pod.OwnerReferences = job.Name, kubejob.OwnerReferences(created) // some policies refuse a pod that has no owner
	pod.OwnerReferences[0].Controller = new(true)
	_, err = a.K8s.CoreV1().Pods(job.Namespace).Create(ctx, pod, options)
	return err
}
