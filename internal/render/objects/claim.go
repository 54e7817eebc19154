package objects

import corev1 "k8s.io/api/core/v1"

// A job does not wait for a claim to be bound, since many storage classes bind only once a pod uses the claim.
var claimKind = &Kind{
	Name:     "PersistentVolumeClaim",
	Resource: corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"),
	empty:    func() manifest { return &claim{} },
}

type claim struct {
	corev1.PersistentVolumeClaim
	inert
}

// Claims lists the storage that an object asks for.
func (o Object) Claims() []corev1.PersistentVolumeClaim {
	switch value := o.value.(type) {
	case *claim:
		return []corev1.PersistentVolumeClaim{value.PersistentVolumeClaim}
	case *statefulSet:
		return value.Spec.VolumeClaimTemplates
	}
	return nil
}
