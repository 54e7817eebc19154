package admission

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

func TestDefaultCharges(t *testing.T) {
	const cpu, memory, disk = corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage
	for config, want := range map[string]demand.Resources{
		"tenants: [{name: default, quota: {pods: 8}}]":                           {},
		"tenants: [{name: default, quota: {cpu: 8}}]":                            {cpu: 1000},
		"tenants: [{name: default, quota: {cpu: 0}}]":                            {cpu: 1000},
		"tenants: [{name: default, quota: {ephemeral-storage: 8Gi}}]":            {disk: 1 << 30},
		"{fair-share: pipeline, tenants: [{name: default, quota: {cpu: 500m}}]}": {cpu: 500},
		"tenants: [{name: other, match: [pipeline: b], quota: {cpu: 500m}}]":     {cpu: 1000},
		"flavors: [{name: a, quota: {memory: 512Mi}}]":                           {memory: 512 << 20},
		"capacity: nodes": {cpu: 1000, memory: 1 << 30},
		"{capacity: nodes, default-charge: {cpu: 2}}": {cpu: 2000, memory: 1 << 30},
		"{capacity: nodes, default-charge: {cpu: 0}}": {memory: 1 << 30},

		"tenants: [{name: default, cohort: c, quota: {cpu: 0}}, {name: b, cohort: c, quota: {cpu: 300m}}]": {cpu: 300},
	} {
		cfg := api.DefaultConfig()
		if err := yaml.UnmarshalStrict([]byte(config), &cfg); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, NewDefaultCharges(&cfg).For(&api.Job{Pipeline: "a"})); diff != "" {
			t.Errorf("with %s (-want +got):\n%s", config, diff)
		}
	}
}
