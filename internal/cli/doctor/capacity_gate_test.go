package doctor

import (
	"slices"
	"testing"

	"github.com/slipway-ci/slipway/api"
)

func TestCapacityGatePermissions(t *testing.T) {
	listResources := func(cfg api.Config) (resources []string) {
		for _, n := range needs(&cfg) {
			if n.on && (n.clusterWide || n.resource == "resourcequotas") {
				resources = append(resources, n.resource)
			}
		}
		return resources
	}
	cfg := api.DefaultConfig()
	if actual := listResources(cfg); len(actual) > 0 {
		t.Errorf("the default config needs %q, expected none", actual)
	}
	cfg.CapacityGate.NodeSelector = map[string]string{"pool": "ci"}
	if actual, expected := listResources(cfg), []string{"nodes", "pods"}; !slices.Equal(actual, expected) {
		t.Errorf("capacity-gate needs %q, expected %q", actual, expected)
	}
}
