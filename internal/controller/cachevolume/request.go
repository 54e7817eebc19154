package cachevolume

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

// request is one attempt's wish for a volume.
type request struct {
	*render.CacheRequest
	pool  string
	key   poolKey
	retry kubejob.CacheRetry
	// terms are its lease, but for the volume.
	terms kubejob.CacheLease
	// isForParking is set if no job waits for the volume yet.
	isForParking bool
}

// poolKey is all that two jobs have in common if they share volumes. Changing its JSON would make every cache cold.
type poolKey struct {
	Scope, Class string
	Owner        Owner
	// PipelineID tells a pipeline from a deleted one that had its slug.
	PipelineID string
	Bytes      int64
	Writers    []string
	// A volume stays where its first pod ran, which a pod that is placed otherwise may not reach.
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeSelector
	Tolerations  []corev1.Toleration
}

func (k *Keeper) newRequest(attempt admission.Attempt, job *batchv1.Job) request {
	source, wish, pod := attempt.Plan.Job, attempt.Plan.Cache, &job.Spec.Template.Spec
	owner := Owner{Pipeline: job.Annotations[kubejob.PipelineAnnotation], Trust: wish.Trust, Name: wish.Name}
	key := poolKey{
		Scope: k.scope(), Class: k.limits.StorageClass, Owner: owner, PipelineID: source.Env["BUILDKITE_PIPELINE_ID"],
		Bytes: wish.Size.Value(), Writers: wish.Writers, NodeSelector: pod.NodeSelector, Tolerations: pod.Tolerations,
	}
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil {
		key.NodeAffinity = pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	step := cmp.Or(source.StepKey, source.Env["BUILDKITE_LABEL"], source.Command) + "/" + source.Env["BUILDKITE_PARALLEL_JOB"]
	return request{
		CacheRequest: wish, pool: digestJSON(key), key: key, retry: attempt.History.Cache,
		terms: kubejob.CacheLease{
			Job: job.Name, UUID: source.UUID, Branch: fmt.Sprintf("%.200s", source.Branch), Step: digest(step)[:12], Sidecars: wish.Sidecars,
		},
	}
}

// digest is long enough that no pipeline can find a cache name which leads to another's pool.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:kubejob.CachePoolDigits/2])
}

func (r request) leaseOf(claim string, isNew bool, now time.Time) kubejob.CacheLease {
	lease := r.terms
	lease.ID, lease.Claim, lease.IsNew, lease.Since = rand.Text(), claim, isNew, now.UTC()
	return lease
}

// newClaim is leased from birth, so that nobody else takes it first.
func (k *Keeper) newClaim(r request) *corev1.PersistentVolumeClaim {
	name, now := kubejob.NewCacheClaimName(r.pool), k.Clock.Now()
	claim := &corev1.PersistentVolumeClaim{
		Name:   name,
		Labels: map[string]string{ScopeLabel: k.scope()},
		Annotations: map[string]string{
			ownerAnnotation:              encode(r.key.Owner),
			keyAnnotation:                encode(r.key.digestInputs()),
			kubejob.CacheLeaseAnnotation: kubejob.Encode(r.leaseOf(name, true, now)),
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: r.Size}},
		},
	}
	if class := k.limits.StorageClass; class != "" {
		claim.Spec.StorageClassName = &class
	}
	return claim
}
