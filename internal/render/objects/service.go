package objects

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

var serviceKind = &Kind{
	Name:     "Service",
	Resource: corev1.SchemeGroupVersion.WithResource("services"),
	empty:    func() manifest { return &service{} },
}

type service struct {
	corev1.Service
	inert
}

func (s *service) confine(r *reading) {
	if s.Spec.Type != "" && s.Spec.Type != corev1.ServiceTypeClusterIP {
		r.fault("spec.type", "a job's Service stays inside the cluster; remove type")
	}
	if len(s.Spec.ExternalIPs)+len(s.Spec.ClusterIPs) > 0 || (s.Spec.ClusterIP != "" && s.Spec.ClusterIP != corev1.ClusterIPNone) {
		r.fault("spec", "with an address of its own choice, it could take others' traffic; "+
			"remove externalIPs and clusterIPs, and any clusterIP but None")
	}
	if len(s.Spec.Selector) == 0 {
		r.fault("spec.selector", "it would have no endpoints; select some of the job's pods")
	}
	s.Spec.Selector = r.narrowed(s.Spec.Selector)
}

// GangService gives a gang's members their DNS names. All attempts of the gang share
// it, so that the other members can still resolve a member that is retried alone.
func GangService(gang, namespace string) Object {
	label := map[string]string{kubejob.GangLabel: gang}
	return Object{Kind: serviceKind, value: &service{
		Name: gang, Namespace: namespace, Labels: label,
		// A pod is not ready once its checkout has exited.
		Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: label, PublishNotReadyAddresses: true}}}
}
