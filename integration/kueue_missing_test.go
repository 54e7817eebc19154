//go:build !extended

package integration

import "testing"

// The extended tests install the CRD, hence the build constraint.
func TestKueueMissingStopsTheStart(t *testing.T) {
	newControlPlaneWorld(t).refusesToStart("kueue", "workloads.kueue.x-k8s.io")
}
