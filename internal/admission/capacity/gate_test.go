package capacity

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

func newGateConfig(capacity string) *api.Config {
	cfg := config(capacity, 10)
	cfg.CapacityGate = *parse[api.CapacityGate]("cpu: 2, memory: 4Gi, node-selector: {pool: ci}")
	return cfg
}

const (
	inGatePool = "metadata: {labels: {pool: ci}}, status: {allocatable: {memory: 16Gi}}"
	withTaint  = "spec: {taints: [{key: ci, effect: NoSchedule}]}"
)

func TestGateAdmitsWhileItsPodFits(t *testing.T) {
	poolNode := node("a", 5, inGatePool)
	for name, tc := range map[string]struct {
		capacity string
		cluster  objects
		admitted admittedJobs
		demand   *demand.Demand
		expected int
	}{
		"no nodes":               {demand: job(1)},
		"job without requests":   {cluster: objects{poolNode}, demand: job(0), expected: 2},
		"job larger than a node": {cluster: objects{poolNode}, demand: job(64), expected: 2},
		"node of another pool":   {cluster: objects{node("a", 8, "status: {allocatable: {memory: 16Gi}}")}, demand: job(1)},
		"capacity is per node":   {cluster: objects{node("a", 1, inGatePool), node("b", 1, inGatePool)}, demand: job(1)},
		"memory":                 {cluster: objects{node("a", 64, inGatePool)}, demand: job(1), expected: 4},
		"unrelated pod":          {cluster: objects{poolNode, pod("web", "a", 2)}, demand: job(1), expected: 1},
		"cordoned node":          {cluster: objects{node("a", 5, inGatePool, "spec: {unschedulable: true}")}, demand: job(1)},
		"untolerated taint":      {cluster: objects{node("a", 5, inGatePool, withTaint)}, demand: job(1)},
		"tolerated taint": {
			cluster: objects{node("a", 5, inGatePool, withTaint)}, demand: job(1, "tolerations: [{key: ci, operator: Exists}]"), expected: 2,
		},
		"job's selector and claim": {cluster: objects{poolNode}, demand: job(1, "nodeSelector: {pool: gpu}, claims: [data]"), expected: 2},
		"gang that fits":           {cluster: objects{poolNode}, demand: job(1).Times(2), expected: 1},
		"gang that does not fit":   {cluster: objects{poolNode}, demand: job(1).Times(3)},
		"admitted job without a pod": {
			cluster: objects{poolNode}, admitted: admittedJobs{admittedJob("x", admission.Podless, job(0))}, demand: job(1), expected: 1,
		},
		"admitted job of unknown size": {
			cluster: objects{poolNode}, admitted: admittedJobs{admittedJob("x", admission.Unbound, &demand.Demand{})}, demand: job(1), expected: 1,
		},
		"unschedulable job": {
			cluster: objects{poolNode}, admitted: admittedJobs{admittedJob("x", admission.Unplaced, job(64))}, demand: job(1), expected: 1,
		},
		"bound job counts its real requests once": {
			cluster:  objects{poolNode, pod("x", "a", 1, ofJob("x"))},
			admitted: admittedJobs{admittedJob("x", admission.Started, job(1))}, demand: job(1), expected: 2,
		},
		"ResourceQuota without capacity": {cluster: objects{poolNode, quota("spec: {hard: {pods: 1}}")}, demand: job(1), expected: 2},
		"with capacity: quotas": {
			capacity: "quotas", cluster: objects{poolNode, quota("spec: {hard: {pods: 1}}")}, demand: job(1), expected: 1,
		},
		"with capacity: nodes": {capacity: "nodes", cluster: objects{poolNode}, demand: job(1), expected: 2},
	} {
		t.Run(name, func(t *testing.T) {
			admits(t, start(t, newGateConfig(tc.capacity), tc.cluster...).Snapshot(tc.admitted, nil, now), tc.demand, tc.expected)
		})
	}
}

func TestGateOpensWhenJobIsReleased(t *testing.T) {
	running := admittedJob("x", admission.Started, job(4))
	cache := start(t, newGateConfig(""), node("a", 5, inGatePool), pod("x", "a", 4, ofJob("x")))
	cluster := cache.Snapshot(admittedJobs{running}, nil, now)
	says(t, cluster.Lacks(job(1)), cause.Unschedulable, "Waiting for a node labelled pool=ci with free capacity for ")
	cluster.Release(running)
	admits(t, cluster, job(1), 2)
}

func TestGateReadsOnlyNodesAndPods(t *testing.T) {
	client := fake.NewSimpleClientset()
	_, err := Start(t.Context(), client, newGateConfig(""))
	must(t, err)
	resources := map[string]bool{}
	for _, action := range client.Actions() {
		resources[action.GetResource().Resource] = true
	}
	if diff := cmp.Diff([]string{"nodes", "pods"}, slices.Sorted(maps.Keys(resources))); diff != "" {
		t.Errorf("(-expected +actual)\n%s", diff)
	}
}
