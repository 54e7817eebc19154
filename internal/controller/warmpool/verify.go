package warmpool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

var (
	// errStale means that a new pod would differ from the idle one. After any other error, that is unknown.
	errStale = errors.New("the pod is stale")
	// errNotReady means that the API server has a later state of the pod than the informer, in which it cannot take a job.
	errNotReady = errors.New("the pod is no longer ready")
)

// verifyPod returns nil if a ready pod has the images, ConfigMaps, Secrets, ServiceAccount and volumes that a new pod would get.
func (p *Pool) verifyPod(ctx context.Context, inputs *inputReader, w parked, images []render.TaggedImage) error {
	if err := verifyObjects(ctx, inputs, w); err != nil {
		return err
	}
	digests, err := inputs.resolveDigests(ctx, &w.Pod.Spec, images)
	if err != nil {
		return err
	}
	// Read last and from the API server, since a sidecar may have exited meanwhile.
	pod, err := p.K8s.CoreV1().Pods(w.Pod.Namespace).Get(ctx, w.Pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errNotReady
	} else if err != nil {
		return err
	}
	w.Pod = pod
	if readiness, _ := lifecycle.ExamineParked(w.Observed, p.Config, p.Clock.Now()); readiness != lifecycle.Ready {
		return errNotReady
	}
	if w.Pool == kubejob.LearnedPool && w.hasRestartedSidecar() {
		return fmt.Errorf("%w: a sidecar has restarted", errStale)
	}
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for i, image := range images {
		hasDigest := func(s corev1.ContainerStatus) bool {
			return s.Name == image.Container && strings.HasSuffix(s.ImageID, "@"+digests[i])
		}
		if !slices.ContainsFunc(statuses, hasDigest) {
			return fmt.Errorf("%w: container %s does not run %s@%s", errStale, image.Container, image.Image, digests[i])
		}
	}
	return nil
}

// verifyObjects compares the objects that the pod refers to with the versions that were recorded before its Job was created.
func verifyObjects(ctx context.Context, inputs *inputReader, w parked) error {
	keys := listInputs(&w.Pod.Spec)
	if err := inputs.loadObjects(ctx, keys); err != nil {
		return err
	}
	for _, key := range keys {
		if key.kind == claimKind { // while a pod uses a claim, it can be marked for deletion but not replaced
			if claim := inputs.objects[key]; claim == nil || claim.GetDeletionTimestamp() != nil {
				return fmt.Errorf("%w: %s was deleted", errStale, key)
			}
			continue
		}
		switch recorded, isRecorded := w.InputVersions[key.String()]; {
		case !isRecorded:
			return fmt.Errorf("%w: its Job has no version of %s", errStale, key)
		case recorded != inputs.getVersion(key):
			return fmt.Errorf("%w: %s has changed", errStale, key)
		}
	}
	return nil
}

// recordInputs returns the value of [kubejob.InputsAnnotation] for a pod that is about to be created. It fails unless the pod
// could be verified. injected are the inputs of the shape's previous pod, which include those that admission adds.
func recordInputs(
	ctx context.Context, inputs *inputReader, pod *corev1.PodSpec, injected []objectKey, images []render.TaggedImage,
) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeouts.VerifyWarmPod)
	defer cancel()
	pod, err := inputs.addDefaultPullSecrets(ctx, pod)
	if err != nil {
		return "", err
	}
	keys := slices.DeleteFunc(slices.Concat(listInputs(pod), injected), func(key objectKey) bool { return key.kind == claimKind })
	if err := inputs.loadObjects(ctx, keys); err != nil {
		return "", err
	}
	versions := kubejob.InputVersions{}
	for _, key := range keys {
		versions[key.String()] = inputs.getVersion(key)
	}
	_, err = inputs.resolveDigests(ctx, pod, images)
	return kubejob.Encode(versions), err
}
