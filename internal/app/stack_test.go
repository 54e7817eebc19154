package app

import (
	"testing"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Old and new replicas must share these during an upgrade. The expected values were computed by release 0d57e4d.
func TestStackKeyAndLeaseNameAreStable(t *testing.T) {
	const namespaceUID = "01900000-0000-7000-8000-000000000001"
	for _, tc := range []struct{ name, actual, expected string }{
		{"stack key", stackKey("ci.prod", namespaceUID), "ci-prod-06feb84e"},
		{"stack key without an id", stackKey("", namespaceUID), "slipway-bb182b36"},
		{"Lease name", leaseName("CI_prod", kubejob.Selector("CI_prod", []string{"linux"})), "ci-prod-cd4ae9df"},
		{"Lease name without an id", leaseName("", kubejob.Selector("", []string{"linux", "arm"})), "slipway-59160d3b"},
	} {
		if tc.actual != tc.expected {
			t.Errorf("%s: %q, expected %q", tc.name, tc.actual, tc.expected)
		}
	}
}
