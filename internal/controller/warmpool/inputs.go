package warmpool

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-ci/slipway/internal/controller/warmpool/registry"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

const (
	configMapKind, secretKind, accountKind, claimKind = "ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"
	// rootCAConfigMap is projected into every pod that has a service account token. The kubelet keeps it current.
	rootCAConfigMap    = "kube-root-ca.crt"
	maxConcurrentReads = 8
)

// objectKey identifies an object in the Jobs' namespace.
type objectKey struct{ kind, name string }

func (k objectKey) String() string { return k.kind + "/" + k.name }

// listInputs returns the objects that a pod reads when it starts, including optional ones. Its ticket is written at the claim.
func listInputs(pod *corev1.PodSpec) (keys []objectKey) {
	for _, ref := range kubejob.ListAllReferences(pod) {
		key := objectKey{ref.Kind, ref.Name}
		isTicket := key.kind == secretKind && kubejob.IsJobsSecret(key.name)
		if key.name != "" && !isTicket && key != (objectKey{configMapKind, rootCAConfigMap}) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// inputReader reads each object and tag once, so it serves one claim or one pass over the pool. It is not safe for concurrent use.
type inputReader struct {
	core      typedcorev1.CoreV1Interface
	namespace string
	resolver  registry.Resolver
	// objects has nil for an object that does not exist.
	objects map[objectKey]metav1.Object
	// digests is keyed by an image and the names of the pull Secrets with which it was resolved.
	digests map[string]string
}

func (p *Pool) newInputReader() *inputReader {
	return &inputReader{
		core: p.K8s.CoreV1(), namespace: p.Config.Namespace, resolver: registry.Resolver{Config: p.Config},
		objects: map[objectKey]metav1.Object{}, digests: map[string]string{},
	}
}

// loadObjects adds the objects of keys to r.objects.
func (r *inputReader) loadObjects(ctx context.Context, keys []objectKey) error {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key objectKey) bool { _, isLoaded := r.objects[key]; return isLoaded })
	objects := make([]metav1.Object, len(keys))
	var group errgroup.Group
	group.SetLimit(maxConcurrentReads)
	for i, key := range keys {
		group.Go(func() error {
			switch object, err := r.getObject(ctx, key); {
			case err == nil:
				objects[i] = object
			case !apierrors.IsNotFound(err):
				return fmt.Errorf("reading %s: %w", key, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, key := range keys {
		r.objects[key] = objects[i]
	}
	return nil
}

func (r *inputReader) getObject(ctx context.Context, key objectKey) (metav1.Object, error) {
	switch key.kind {
	case configMapKind:
		return r.core.ConfigMaps(r.namespace).Get(ctx, key.name, metav1.GetOptions{})
	case secretKind:
		return r.core.Secrets(r.namespace).Get(ctx, key.name, metav1.GetOptions{})
	case accountKind:
		return r.core.ServiceAccounts(r.namespace).Get(ctx, key.name, metav1.GetOptions{})
	case claimKind:
		return r.core.PersistentVolumeClaims(r.namespace).Get(ctx, key.name, metav1.GetOptions{})
	}
	return nil, errors.ErrUnsupported
}

// getVersion returns the resourceVersion of a loaded object, or "" if it does not exist.
func (r *inputReader) getVersion(key objectKey) string {
	if object := r.objects[key]; object != nil {
		return object.GetResourceVersion()
	}
	return ""
}

// addDefaultPullSecrets returns pod, or a copy with its ServiceAccount's imagePullSecrets if it has none, as admission does.
func (r *inputReader) addDefaultPullSecrets(ctx context.Context, pod *corev1.PodSpec) (*corev1.PodSpec, error) {
	key := objectKey{accountKind, kubejob.GetServiceAccount(pod)}
	err := r.loadObjects(ctx, []objectKey{key})
	if account, exists := r.objects[key].(*corev1.ServiceAccount); exists && len(pod.ImagePullSecrets) == 0 {
		pod = new(*pod)
		pod.ImagePullSecrets = account.ImagePullSecrets
	}
	return pod, err
}

// resolveDigests returns the current digest of each of images. The pod's imagePullSecrets must have been loaded.
func (r *inputReader) resolveDigests(ctx context.Context, pod *corev1.PodSpec, images []render.TaggedImage) (digests []string, _ error) {
	var pullSecrets [][]byte
	for _, ref := range pod.ImagePullSecrets {
		if secret, exists := r.objects[objectKey{secretKind, ref.Name}].(*corev1.Secret); exists {
			pullSecrets = append(pullSecrets, secret.Data[corev1.DockerConfigJsonKey], secret.Data[corev1.DockerConfigKey])
		}
	}
	for _, image := range images {
		if image.Container == "" {
			return nil, fmt.Errorf("the pod's status has no digest for the image volume %.200s", image.Image)
		}
		key := fmt.Sprint(image.Image, pod.ImagePullSecrets)
		if r.digests[key] == "" {
			digest, err := r.resolver.ResolveDigest(ctx, image.Image, pullSecrets)
			if err != nil {
				return nil, fmt.Errorf("resolving image %s: %w", image.Image, err)
			}
			r.digests[key] = digest
		}
		digests = append(digests, r.digests[key])
	}
	return digests, nil
}
