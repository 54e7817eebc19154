package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

func TestStorageClassOfCaches(t *testing.T) {
	late := new(storagev1.VolumeBindingWaitForFirstConsumer)
	sound := &storagev1.StorageClass{Name: "sound", VolumeBindingMode: late}
	leaky := &storagev1.StorageClass{Name: "leaky", ReclaimPolicy: new(corev1.PersistentVolumeReclaimRetain)}
	for caches, want := range map[string]struct {
		faults int
		texts  []string
	}{
		"{storage-class: sound}": {0, []string{"own-repositories is not set", "ok    check"}},
		"{storage-class: typo}":  {1, []string{"no StorageClass named typo"}},
		"{}":                     {1, []string{"no StorageClass that is its default"}},
		"{storage-class: leaky}": {1, []string{"reclaimPolicy: Delete", "WaitForFirstConsumer"}},
	} {
		i := install(t, "caches: "+caches, sound, leaky)
		i.expect(i.checkStorageClass, want.faults, want.texts...)
	}
}

func TestCachesNeedToWriteClaims(t *testing.T) {
	i := install(t, "caches: {}")
	i.deny("patch", "persistentvolumeclaims")
	i.expect(i.checkPermissions, 1, "may not patch persistentvolumeclaims, which caches needs")
}
