package objects

import corev1 "k8s.io/api/core/v1"

var secretKind = &Kind{
	Name:     "Secret",
	Resource: corev1.SchemeGroupVersion.WithResource("secrets"),
	empty:    func() manifest { return &secret{} },
}

type secret struct {
	corev1.Secret
	inert
}

func (s *secret) confine(r *reading) {
	if s.Type == corev1.SecretTypeServiceAccountToken {
		r.fault("type", "Kubernetes would fill this Secret with a service account's token; use another type")
	}
}
