package kubejob

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Reference is an object in a pod's namespace that the pod names.
type Reference struct {
	Kind, Name string
	// Keys are those that it must have.
	Keys []string
	// IsOptional is set if the pod starts without it.
	IsOptional bool
}

type references []Reference

func (r *references) add(kind, name string, optional *bool, items ...corev1.KeyToPath) {
	ref := Reference{Kind: kind, Name: name, IsOptional: ptr.Deref(optional, false)}
	for _, item := range items {
		ref.Keys = append(ref.Keys, item.Key)
	}
	*r = append(*r, ref)
}

// GetServiceAccount names the account that a pod runs as.
func GetServiceAccount(pod *corev1.PodSpec) string {
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount, "default") //nolint:staticcheck // the API server still reads it
}

// References lists what a pod cannot start without.
func References(pod *corev1.PodSpec) []Reference {
	return slices.DeleteFunc(ListAllReferences(pod), func(ref Reference) bool { return ref.IsOptional })
}

// ListAllReferences includes the optional references. An object is listed once for each reference to it.
func ListAllReferences(pod *corev1.PodSpec) []Reference {
	var refs references
	refs.add("ServiceAccount", GetServiceAccount(pod), nil)
	for _, secret := range pod.ImagePullSecrets {
		refs.add("Secret", secret.Name, nil)
	}
	for _, v := range pod.Volumes {
		refs.addVolume(v.VolumeSource)
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		refs.addEnv(&c)
	}
	return refs
}

func (r *references) addVolume(v corev1.VolumeSource) {
	switch {
	case v.Secret != nil:
		r.add("Secret", v.Secret.SecretName, v.Secret.Optional, v.Secret.Items...)
	case v.ConfigMap != nil:
		r.add("ConfigMap", v.ConfigMap.Name, v.ConfigMap.Optional, v.ConfigMap.Items...)
	case v.PersistentVolumeClaim != nil:
		r.add("PersistentVolumeClaim", v.PersistentVolumeClaim.ClaimName, nil)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if ref := source.Secret; ref != nil {
				r.add("Secret", ref.Name, ref.Optional, ref.Items...)
			} else if ref := source.ConfigMap; ref != nil {
				r.add("ConfigMap", ref.Name, ref.Optional, ref.Items...)
			}
		}
	}
}

func (r *references) addEnv(c *corev1.Container) {
	for _, from := range c.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			r.add("Secret", ref.Name, ref.Optional)
		} else if ref := from.ConfigMapRef; ref != nil {
			r.add("ConfigMap", ref.Name, ref.Optional)
		}
	}
	for _, env := range c.Env {
		from := ptr.Deref(env.ValueFrom, corev1.EnvVarSource{})
		if ref := from.SecretKeyRef; ref != nil {
			r.add("Secret", ref.Name, ref.Optional, corev1.KeyToPath{Key: ref.Key})
		} else if ref := from.ConfigMapKeyRef; ref != nil {
			r.add("ConfigMap", ref.Name, ref.Optional, corev1.KeyToPath{Key: ref.Key})
		}
	}
}
