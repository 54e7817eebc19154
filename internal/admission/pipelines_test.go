package admission

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

func TestAPipelinesTenantLastsOnlyWhileItIsInUse(t *testing.T) {
	policy := NewPolicy(&api.Config{FairShare: "pipeline"})
	busy := policy.TenantOf(&api.Job{Pipeline: "busy"})
	for i := range 10_000 {
		policy.TenantOf(&api.Job{Pipeline: fmt.Sprint(i)})
		if i%100 == 0 {
			runtime.GC()
		}
	}
	if kept := len(policy.pipelines.byName); kept > 500 {
		t.Errorf("%d tenants are kept, of which one is in use", kept)
	}
	if policy.TenantOf(&api.Job{Pipeline: "busy"}) != busy {
		t.Error("a tenant that is in use was made again")
	}
}

func TestThePastForgetsWhatABusyTenantNoLongerUses(t *testing.T) {
	past, busy := Past{}, &Tenant{}
	for i := range 1000 {
		past.Add(Usage{busy: demand.Resources{Slots: 1, corev1.ResourceName(fmt.Sprint("example.com/", i)): 1}}, time.Minute, time.Minute)
	}
	if kept := len(past[busy]); kept > 20 || past[busy][Slots] < 0.99 {
		t.Errorf("the past has %d resources, and a mean of %v jobs", kept, past[busy][Slots])
	}
}
