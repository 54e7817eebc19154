package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	batchapply "k8s.io/client-go/applyconfigurations/batch/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// JobPatch is one write to a Job.
type JobPatch struct {
	Annotations map[string]string
	Spec        *batchapply.JobSpecApplyConfiguration
	// IfUnchanged makes it fail with a conflict if the Job has changed since it was read.
	IfUnchanged bool
}

// Expire has Kubernetes end a Job and its pod. It lowers the deadline, so the Job stays as the record.
func Expire() JobPatch { return JobPatch{Spec: batchapply.JobSpec().WithActiveDeadlineSeconds(1)} }

// Stop is Expire, and notes why on the Job.
func Stop(why *cause.Cause) JobPatch {
	patch := Expire()
	patch.Annotations = map[string]string{kubejob.CauseAnnotation: kubejob.Encode(why)}
	return patch
}

// PatchJob returns the Job as written. For one that is gone it returns nil, and no error.
func PatchJob(ctx context.Context, k8s kubernetes.Interface, job *batchv1.Job, patch JobPatch) (*batchv1.Job, error) {
	change := new(batchapply.JobApplyConfiguration).WithUID(job.UID).WithAnnotations(patch.Annotations).WithSpec(patch.Spec)
	if patch.IfUnchanged {
		change.WithResourceVersion(job.ResourceVersion)
	}
	data, _ := json.Marshal(change) // it holds only plain values
	written, err := k8s.BatchV1().Jobs(job.Namespace).Patch(ctx, job.Name, types.MergePatchType, data, metav1.PatchOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("updating Job %s: %w", job.Name, err)
	}
	return written, nil
}

// IsRefusal reports whether an error is the API server's word that a write has had no effect, and will have none.
func IsRefusal(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && refusal.ErrStatus.Code >= http.StatusBadRequest && refusal.ErrStatus.Code < http.StatusInternalServerError
}

// NotifyPod gives a pod the labels and annotations of its Job, and a new ticket annotation.
// That opens a shut gate, and has the kubelet read the ticket's Secret again.
func NotifyPod(ctx context.Context, k8s kubernetes.Interface, job *batchv1.Job, pod *corev1.Pod, now time.Time) error {
	meta := metav1.ObjectMeta{UID: pod.UID, Labels: kubejob.FollowingClaim(job.Labels), Annotations: kubejob.FollowingClaim(job.Annotations)}
	meta.Annotations[kubejob.TicketAnnotation] = kubejob.FormatTime(now)
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: meta}) // it holds only plain values
	_, err := k8s.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("annotating pod %s: %w", pod.Name, err)
	}
	return nil
}

// ListAttempts asks the API server, not a cache, for the Jobs that a controller has of a Buildkite job, the latest last.
func ListAttempts(ctx context.Context, k8s kubernetes.Interface, cfg *api.Config, uuid string) ([]*kubejob.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Call)
	defer cancel()
	selector := kubejob.Selector(cfg.ID, nil) + "," + kubejob.UUIDLabel + "=" + uuid
	list, err := k8s.BatchV1().Jobs(cfg.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing the Jobs of job %s: %w", uuid, err)
	}
	var attempts []*kubejob.Record
	for i := range list.Items {
		attempts = append(attempts, kubejob.Read(&list.Items[i]))
	}
	slices.SortFunc(attempts, kubejob.CompareAttempts)
	return attempts, nil
}
