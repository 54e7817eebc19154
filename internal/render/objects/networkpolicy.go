package objects

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// NetworkPolicyKind is not in kinds: a step cannot list one, and the garbage collector deletes it with its Jobs.
var NetworkPolicyKind = &Kind{
	Name:     "NetworkPolicy",
	Resource: networkingv1.SchemeGroupVersion.WithResource("networkpolicies"),
	empty:    func() manifest { return &networkPolicy{} },
}

type networkPolicy struct {
	networkingv1.NetworkPolicy
	inert
}

// GroupNetworkPolicy lets the pods whose [kubejob.NetworkGroupLabel] is networkGroup connect to each other.
func GroupNetworkPolicy(name, namespace, networkGroup string) Object {
	members := metav1.LabelSelector{MatchLabels: map[string]string{kubejob.NetworkGroupLabel: networkGroup}}
	// A retried member can join a gang whose other pods were created without that label.
	gang := metav1.LabelSelector{MatchLabels: map[string]string{kubejob.GangLabel: networkGroup}}
	peers := []networkingv1.NetworkPolicyPeer{{PodSelector: &members}, {PodSelector: &gang}}
	return Object{Kind: NetworkPolicyKind, value: &networkPolicy{
		Name: name, Namespace: namespace,
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: members,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: peers}},
		}}}
}
