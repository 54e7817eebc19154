package doctor

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-ci/slipway/internal/controller/egress"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// metadataAddress is where most clouds serve a node's credentials, on port 80. It is only compared with policies, and never dialed.
var metadataAddress = netip.MustParseAddr("169.254.169.254")

// pluginPolicyKinds are policies of network plugins whose default denial a NetworkPolicy overrides. The controller does not watch them.
var pluginPolicyKinds = []struct {
	resource     schema.GroupVersionResource
	isNamespaced bool
}{
	{schema.GroupVersionResource{Group: "cilium.io", Version: "v2", Resource: "ciliumnetworkpolicies"}, true},
	{schema.GroupVersionResource{Group: "cilium.io", Version: "v2", Resource: "ciliumclusterwidenetworkpolicies"}, false},
	{schema.GroupVersionResource{Group: "crd.projectcalico.org", Version: "v1", Resource: "networkpolicies"}, true},
	{schema.GroupVersionResource{Group: "crd.projectcalico.org", Version: "v1", Resource: "globalnetworkpolicies"}, false},
	{schema.GroupVersionResource{Group: "policy.networking.k8s.io", Version: "v1alpha1", Resource: "baselineadminnetworkpolicies"}, false},
}

// checkForkNetwork evaluates the namespace's NetworkPolicies for a fork's pod with podLabels.
func (e *exam) checkForkNetwork(ctx context.Context, podLabels map[string]string) (findings []finding) {
	list, err := e.Client.NetworkingV1().NetworkPolicies(e.cfg.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return unchecked("listing NetworkPolicies", err)
	}
	var policies []*networkingv1.NetworkPolicy
	for i := range list.Items {
		policies = append(policies, &list.Items[i])
	}
	egress.UpdateLabel(podLabels, policies)

	var isIngressIsolated, isEgressIsolated bool
	for _, p := range policies {
		if egress.Selects(p, networkingv1.PolicyTypeIngress, podLabels) {
			isIngressIsolated = true
			if slices.ContainsFunc(p.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool { return allowsPod(rule, podLabels) }) {
				findings = append(findings, note("Narrow its podSelector or its from.",
					"NetworkPolicy %s lets a fork connect to other jobs", p.Name)...)
			}
		}
		if egress.Selects(p, networkingv1.PolicyTypeEgress, podLabels) {
			isEgressIsolated = true
			if slices.ContainsFunc(p.Spec.Egress, allowsMetadata) {
				findings = append(findings, note("Add 169.254.0.0/16 to the except list of its ipBlock.",
					"NetworkPolicy %s lets a fork reach the metadata endpoint, which holds the node's credentials", p.Name)...)
			}
		}
	}
	if !isIngressIsolated {
		findings = append(findings, note("Set networkPolicy.ingress to true in the release's values.",
			"no NetworkPolicy denies ingress to jobs' pods, so a fork can connect to other jobs")...)
	}
	if !isEgressIsolated {
		return append(findings, note("Set networkPolicy.egress to true in the release's values, and remove policy.mode: warn.",
			"no NetworkPolicy selects a fork's egress, so it can reach the metadata endpoint, which holds the node's credentials")...)
	}
	if podLabels[kubejob.EgressLabel] == "" {
		return findings
	}
	return slices.Concat(findings, e.checkPluginPolicies(ctx), []finding{{
		what: "the API server, the cluster's other pods and Services, the internet, and the namespace's ConfigMaps. " +
			"Other jobs and the metadata endpoint are closed only if the network plugin enforces NetworkPolicies",
		fix:    "To close more, add an egress policy that selects the label " + kubejob.ForkLabel + ". It replaces the chart's.",
		isInfo: true,
	}})
}

// allowsPod reports whether an ingress rule admits a pod of the policy's namespace. It counts any namespaceSelector that is empty.
func allowsPod(rule networkingv1.NetworkPolicyIngressRule, podLabels map[string]string) bool {
	return len(rule.From) == 0 || slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool {
		isOtherNamespace := peer.NamespaceSelector != nil && peer.NamespaceSelector.Size() > 0
		return peer.IPBlock == nil && !isOtherNamespace && (peer.PodSelector == nil || egress.Matches(peer.PodSelector, podLabels))
	})
}

func allowsMetadata(rule networkingv1.NetworkPolicyEgressRule) bool {
	const httpPort = 80
	containsAddress := func(cidr string) bool {
		prefix, err := netip.ParsePrefix(cidr)
		return err == nil && prefix.Contains(metadataAddress)
	}
	allowsAddress := len(rule.To) == 0 || slices.ContainsFunc(rule.To, func(peer networkingv1.NetworkPolicyPeer) bool {
		return peer.IPBlock != nil && containsAddress(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, containsAddress)
	})
	allowsPort := len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(p networkingv1.NetworkPolicyPort) bool {
		return p.Port == nil || *p.Port == intstr.FromInt32(httpPort) || (p.EndPort != nil && p.Port.IntVal <= httpPort && httpPort <= *p.EndPort)
	})
	return allowsAddress && allowsPort
}

func (e *exam) checkPluginPolicies(ctx context.Context) []finding {
	var found []string
	for _, kind := range pluginPolicyKinds {
		if _, err := e.Client.Discovery().ServerResourcesForGroupVersion(kind.resource.GroupVersion().String()); err != nil {
			continue // the plugin is not installed
		}
		namespace := ""
		if kind.isNamespaced {
			namespace = e.cfg.Namespace
		}
		list, err := e.dynamic.Resource(kind.resource).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		if err == nil && len(list.Items) > 0 {
			found = append(found, kind.resource.GroupResource().String())
		}
	}
	if len(found) == 0 {
		return nil
	}
	return note("If they limit jobs' egress, block the metadata endpoint there, and set networkPolicy.egress to false.",
		"the cluster has %s, whose default denial the chart's egress policy would override for forks", strings.Join(found, " and "))
}
