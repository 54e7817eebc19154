package cachevolume

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// The functions here write to a volume that the caller has marked as busy, and clear that mark.
// Each fails with a conflict if the claim has changed since it was read.

// removal is why a volume is deleted.
type removal string

const (
	idle      removal = "idle"
	evicted   removal = "evicted"      // to keep within max-total
	unusable  removal = "unusable"     // it did not come, was full, or cannot be reached
	damaged   removal = "damaged"      // its job was killed or lost
	full      removal = "full"         // its job failed for lack of space
	abandoned removal = "abandoned"    // nobody saw how its job ended
	mixed     removal = "architecture" // its job ran on another CPU architecture than the recorded one
)

func (k *Keeper) claims() typedcore.PersistentVolumeClaimInterface {
	return k.K8s.CoreV1().PersistentVolumeClaims(k.Config.Namespace)
}

func (k *Keeper) create(ctx context.Context, v *Volume) error {
	written, err := k.claims().Create(ctx, v.Claim, metav1.CreateOptions{})
	if cluster.IsRefusal(err) {
		k.onClaim(cluster.Deleted, v.Claim)
	}
	k.wrote(v, written, err) // after any other error it may exist, and counts until its lease is found abandoned
	return err
}

func (k *Keeper) annotate(ctx context.Context, v *Volume, annotations map[string]string) error {
	change := new(coreapply.PersistentVolumeClaimApplyConfiguration).WithResourceVersion(v.Claim.ResourceVersion).WithAnnotations(annotations)
	patch, _ := json.Marshal(change) // it holds only plain values
	written, err := k.claims().Patch(ctx, v.name(), types.MergePatchType, patch, metav1.PatchOptions{})
	k.wrote(v, written, err)
	if err != nil {
		return fmt.Errorf("updating claim %s: %w", v.name(), err)
	}
	return nil
}

// release ends a volume's lease, and notes how that went.
func (k *Keeper) release(ctx context.Context, v *Volume, f fate) error {
	annotations := map[string]string{kubejob.CacheLeaseAnnotation: ""}
	switch {
	case f.wasUsed:
		annotations[lastUseAnnotation] = encode(Use{EndedAt: k.Clock.Now().UTC(), Branch: v.Lease.Branch, Step: v.Lease.Step})
		annotations[unreachedAnnotation] = "0"
		if f.architecture != "" {
			annotations[architectureAnnotation] = f.architecture
		}
	case f.wasUnreached:
		annotations[unreachedAnnotation] = strconv.Itoa(v.Unreached + 1)
	}
	return k.annotate(ctx, v, annotations)
}

func (k *Keeper) remove(ctx context.Context, v *Volume, why removal) error {
	var options metav1.DeleteOptions
	if version := v.Claim.ResourceVersion; version != "" && !v.isLeaving() {
		options.Preconditions = &metav1.Preconditions{ResourceVersion: &version}
	}
	k.setPendingRemoval(v, why)
	err := k.claims().Delete(ctx, v.name(), options)
	leaving := v.Claim.DeepCopy()
	leaving.DeletionTimestamp = new(metav1.NewTime(k.Clock.Now()))
	k.wrote(v, leaving, err)
	if err != nil {
		k.setPendingRemoval(v, "")
		return fmt.Errorf("deleting claim %s: %w", v.name(), err)
	}
	if !v.isLeaving() {
		k.metrics.Removed.WithLabelValues(string(why)).Inc()
		k.Log.Info("Deleted a cache volume", zap.String("claim", v.name()), zap.String("pipeline", v.Owner.Pipeline),
			zap.String("reason", string(why)))
	}
	return nil
}

// wrote takes in the result of a write, so that nothing is done twice because the watch is behind.
func (k *Keeper) wrote(v *Volume, written *corev1.PersistentVolumeClaim, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	e := k.entries[v.name()]
	if e == nil {
		return
	}
	e.isBusy = false
	switch {
	case err == nil:
		if !e.isLeaving() && written.DeletionTimestamp != nil {
			k.recordDeletion(e)
		}
		e.update(Read(written))
	case apierrors.IsNotFound(err): // The watch never tells of a claim that came and went during a gap in it.
		delete(k.entries, v.name())
	}
}
