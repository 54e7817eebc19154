package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/status"
)

// checkStorageClass finds what would make every cache a miss, or keep storage from being freed.
func (e *exam) checkStorageClass(ctx context.Context) (findings []finding) {
	class, err := cachevolume.FindClass(ctx, e.Client, e.cfg.Caches.StorageClass)
	if errors.Is(err, cachevolume.ErrNoClass) {
		return wrong("Set caches.storage-class to one that kubectl get storageclasses lists.", "%v", err)
	}
	if err != nil {
		return unchecked("listing StorageClasses", err)
	}
	if ptr.Deref(class.VolumeBindingMode, "") != storagev1.VolumeBindingWaitForFirstConsumer {
		findings = append(findings, finding{
			what:   fmt.Sprintf("StorageClass %s makes a volume before its pod has a node, perhaps where the pod cannot run", class.Name),
			fix:    "Unless every node reaches every volume, use a class with volumeBindingMode: WaitForFirstConsumer.",
			unsure: true,
		})
	}
	if ptr.Deref(class.ReclaimPolicy, "") == corev1.PersistentVolumeReclaimRetain {
		findings = append(findings, wrong("Use a class with reclaimPolicy: Delete.",
			"StorageClass %s keeps the storage of deleted volumes, so caches.max-total does not bound it", class.Name)...)
	}
	return findings
}

func cacheTrouble(summary *status.Caches) []finding {
	if summary == nil || summary.Trouble == "" {
		return nil
	}
	const fix = "Jobs run without meanwhile. Look at the events of the claims, and at the provisioner of caches.storage-class."
	return wrong(fix, "a new cache volume failed at %s: %s", summary.TroubleAt.Local().Format(time.DateTime), summary.Trouble)
}
