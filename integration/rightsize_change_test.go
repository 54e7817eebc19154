package integration

import (
	"testing"

	"github.com/slipway-ci/slipway/internal/model/usage"
)

func TestChangeToResourcesRestartsRightSize(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.start(w.simulateUse(0.1, 10*usage.MiB) + rightSize)
	for _, declared := range []string{"128Mi", "1Gi"} {
		resources := sized("{requests: {memory: " + declared + "}}")
		for run, expected := range []string{declared, declared, declared, declared, declared, "64Mi"} {
			job := w.runSteps(1, "app", "test", resources)
			if actual := w.podsOf(job.UUID)[0].Spec.Containers[0].Resources.Requests.Memory().String(); actual != expected {
				t.Fatalf("run %d with a declared request of %s requested %s, expected %s", run+1, declared, actual, expected)
			}
		}
	}
}
