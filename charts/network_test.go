package charts

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/app/config"
	"github.com/slipway-ci/slipway/internal/controller/egress"
	"github.com/slipway-ci/slipway/internal/render"
)

const (
	ingressPolicy = "NetworkPolicy home/ci-slipway-jobs-ingress"
	egressPolicy  = "NetworkPolicy home/ci-slipway-forks-egress"
)

func (all objects) getNetworkPolicy(t *testing.T, key string) *networkingv1.NetworkPolicy {
	var policy networkingv1.NetworkPolicy
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all[key], &policy, true))
	return &policy
}

func (all objects) loadConfig(t *testing.T) *api.Config {
	cfg, _, err := config.Load(writeFile(t, all.at(t, configMap, `.data.config\.yaml`)))
	must(t, err)
	return &cfg
}

func TestNetworkPoliciesSelectTheRenderedPods(t *testing.T) {
	for values, expected := range map[string]struct{ ingress, egress bool }{
		"":                                 {true, true},
		"networkPolicy: null":              {true, true},
		"networkPolicy: {ingress: false}":  {false, true},
		"networkPolicy: {egress: false}":   {true, false},
		"config: {isolate-ingress: false}": {false, true},
	} {
		rendered := release{values: values}.render(t)
		if (rendered[ingressPolicy] != nil) != expected.ingress || (rendered[egressPolicy] != nil) != expected.egress {
			t.Fatalf("with %q, the policies that exist are not %+v", values, expected)
		}
		cfg := rendered.loadConfig(t)
		if cfg.IsolateIngress != expected.ingress || cfg.RestrictForkEgress != expected.egress {
			t.Errorf("with %q, isolate-ingress is %t and restrict-fork-egress is %t", values, cfg.IsolateIngress, cfg.RestrictForkEgress)
		}
		own, err := render.PlainJob(cfg, "", true)
		must(t, err)
		fork, err := render.ForkJob(cfg, "", true)
		must(t, err)
		if expected.ingress {
			policy := rendered.getNetworkPolicy(t, ingressPolicy)
			isSelected := func(labels map[string]string) bool {
				return egress.Selects(policy, networkingv1.PolicyTypeIngress, labels)
			}
			oldGangMember := map[string]string{"buildkite.com/job-uuid": "a", "slipway.ci/gang": "b"}
			if !isSelected(own.Spec.Template.Labels) || !isSelected(fork.Spec.Template.Labels) ||
				isSelected(oldGangMember) || policy.Spec.Ingress != nil {
				t.Errorf("with %q, the ingress policy is %v", values, policy.Spec)
			}
		}
		if expected.egress {
			policy := rendered.getNetworkPolicy(t, egressPolicy)
			isSelected := func(labels map[string]string) bool {
				return egress.Selects(policy, networkingv1.PolicyTypeEgress, labels)
			}
			if isSelected(own.Spec.Template.Labels) || !isSelected(fork.Spec.Template.Labels) {
				t.Errorf("with %q, the egress policy selects %v", values, policy.Spec.PodSelector)
			}
		}
	}
}

// The addresses are only compared with the object.
func TestEgressPolicyBlocksMetadataEndpoints(t *testing.T) {
	policy := release{}.render(t).getNetworkPolicy(t, egressPolicy)
	isAllowed := func(address string, port int) bool {
		containsAddress := func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(netip.MustParseAddr(address)) }
		matchesPeer := func(peer networkingv1.NetworkPolicyPeer) bool {
			return peer.IPBlock != nil && containsAddress(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, containsAddress)
		}
		matchesPort := func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntValue() == port }
		return slices.ContainsFunc(policy.Spec.Egress, func(rule networkingv1.NetworkPolicyEgressRule) bool {
			return (rule.To == nil || slices.ContainsFunc(rule.To, matchesPeer)) &&
				(rule.Ports == nil || slices.ContainsFunc(rule.Ports, matchesPort))
		})
	}
	for _, address := range []string{
		"169.254.169.254", "169.254.170.23", "168.63.129.16", "100.100.100.200", "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254",
	} {
		if isAllowed(address, 80) || isAllowed(address, 443) || !isAllowed(address, 53) {
			t.Errorf("%s is open for HTTP, or closed for DNS", address)
		}
	}
	for _, address := range []string{"192.0.2.1", "10.0.0.1", "2001:db8::1"} {
		if !isAllowed(address, 443) {
			t.Errorf("%s is closed", address)
		}
	}
}

func TestTokenSecretsHasEverySourceOfTheControllersTokens(t *testing.T) {
	cfg := release{values: `
config: {token-secrets: [listed], agent-token-file: /run/agent/token}
controllerEnv:
  - {name: BUILDKITE_TOKEN, valueFrom: {secretKeyRef: {name: api, key: value}}}
  - {name: BUILDKITE_TOKEN_FILE, value: /run/api}
  - {name: BUILDKITE_AGENT_TOKEN, valueFrom: {configMapKeyRef: {name: plain, key: value}}}
  - {name: OTHER, valueFrom: {secretKeyRef: {name: other, key: value}}}
extraVolumeMounts: [{name: a, mountPath: /run/agent/}, {name: b, mountPath: /run/api, subPath: t}, {name: c, mountPath: /run/a}]
extraVolumes:
  - {name: a, secret: {secretName: agent}}
  - {name: b, projected: {sources: [secret: {name: projected}, configMap: {name: other}]}}
  - {name: c, secret: {secretName: certificates}}`}.render(t).loadConfig(t)
	if diff := cmp.Diff([]string{"listed", "ci-slipway-secrets", "api/value", "agent/*", "projected/*"}, cfg.TokenSecrets); diff != "" {
		t.Errorf("token-secrets (-expected +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{"ci-slipway-config", "plain"}, cfg.TokenConfigMaps); diff != "" {
		t.Errorf("token-config-maps (-expected +got):\n%s", diff)
	}
}
