package objects

import corev1 "k8s.io/api/core/v1"

var configMapKind = &Kind{
	Name:     "ConfigMap",
	Resource: corev1.SchemeGroupVersion.WithResource("configmaps"),
	empty:    func() manifest { return &configMap{} },
}

type configMap struct {
	corev1.ConfigMap
	inert
}
