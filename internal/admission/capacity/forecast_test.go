package capacity

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

const (
	daemon      = "metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}"
	terminating = `metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`
	elsewhere   = "metadata: {namespace: other}"
)

func TestPlacement(t *testing.T) {
	const inZoneB = "{nodeSelectorTerms: [matchExpressions: [{key: zone, operator: In, values: [b]}]]}"
	// The sizes are powers of two, so a count says which nodes were used.
	c := start(t, config("nodes", 0),
		node("a", 1, "metadata: {labels: {zone: a}}, spec: {taints: [{key: soft, effect: PreferNoSchedule}]}"),
		node("b", 2, "metadata: {labels: {zone: b}}"),
		node("gpu", 4, "spec: {taints: [{key: gpu, effect: NoSchedule}]}, status: {allocatable: {example.com/gpu: 3}}"),
		node("failing", 8, "spec: {taints: [{key: failing, effect: NoExecute}]}"),
		node("cordoned", 16, "spec: {unschedulable: true}"),
		parse[corev1.PersistentVolumeClaim]("metadata: {namespace: ci, name: bound}, spec: {volumeName: disk}"),
		parse[corev1.PersistentVolumeClaim]("metadata: {namespace: ci, name: unbound}"),
		parse[corev1.PersistentVolume]("metadata: {name: disk}, spec: {nodeAffinity: {required: "+inZoneB+"}}"))
	for shape, want := range map[string]int{
		"": 3, "nodeSelector: {zone: a}": 1, "nodeSelector: {zone: c}": 0, "nodeAffinity: " + inZoneB: 2,
		"tolerations: [key: gpu]": 7, "tolerations: [operator: Exists]": 31, "nodeName: cordoned": 16, "nodeName: failing": 0,
		"tolerations: [key: gpu], requests: {example.com/gpu: 1}": 3, "requests: {example.com/fpga: 1}": 0,
		"claims: [bound]": 2, "claims: [unbound, missing]": 3,
	} {
		t.Run(shape, func(t *testing.T) { admits(t, c.Snapshot(nil, nil, now), job(1, shape), want) })
	}
}

func TestEachPodTakesRoomOnce(t *testing.T) {
	const further = "metadata: {labels: {slipway.ci/owned-by: j}}"
	group := demand.New(pods(1, 1), pods(2, 2), pods(1, 3))
	for name, test := range map[string]struct {
		pods     objects
		admitted *admission.AdmittedJob
		parked   []*corev1.Pod
		used     int
	}{
		"any namespace's":   {pods: objects{pod("a", "n1", 1, elsewhere), pod("b", "n1", 2, terminating)}, used: 3},
		"ended or unbound":  {pods: objects{pod("a", "n1", 1, "status: {phase: Failed}"), pod("b", "", 2)}},
		"parked":            {pods: objects{pod("a", "n1", 1)}, parked: []*corev1.Pod{pod("a", "n1", 1), pod("unseen", "n1", 2)}},
		"assumed":           {admitted: admittedJob("j", admission.Podless, job(2)), used: 2},
		"bound, but unseen": {admitted: admittedJob("j", admission.Started, job(2)), used: 2},
		"seen bound first":  {pods: objects{pod("a", "n1", 2, ofJob("j"))}, admitted: admittedJob("j", admission.Unplaced, job(2)), used: 2},
		"its agent is done": {admitted: admittedJob("j", admission.Ended, job(2))},
		"it is stopping": {
			pods:     objects{pod("a", "n1", 2, ofJob("j"), terminating)},
			admitted: admittedJob("j", admission.Started, job(2)),
			used:     2,
		},
		"an earlier attempt": {
			pods:     objects{pod("a", "n1", 2, ofJob("j"), terminating)},
			admitted: admittedJob("j", admission.Podless, job(2)),
			used:     4,
		},
		"another's label": {
			pods:     objects{pod("a", "n1", 2, ofJob("j"), elsewhere)},
			admitted: admittedJob("j", admission.Podless, job(2)),
			used:     4,
		},
		"a group, in part": {
			pods:     objects{pod("a", "n1", 3, further), pod("b", "n1", 2, further)},
			admitted: admittedJob("j", admission.Unbound, group),
			used:     8,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var inFlight admittedJobs
			if test.admitted != nil {
				inFlight = admittedJobs{test.admitted}
			}
			admits(t, start(t, config("nodes", 0), append(test.pods, node("n1", 10))...).Snapshot(inFlight, test.parked, now), job(1), 10-test.used)
		})
	}
}

func TestAJobsPodsMustFitBesideEachOther(t *testing.T) {
	cluster := start(t, config("nodes", 0), node("a", 4), node("b", 4)).Snapshot(nil, nil, now)
	admits(t, cluster, job(5), 0)
	admits(t, cluster, demand.New(pods(1, 2), pods(2, 3)), 0)
	admits(t, cluster, demand.New(pods(1, 1), pods(2, 3)), 1)
	admits(t, cluster, job(1), 1)
}

func TestAllowance(t *testing.T) {
	cfg := config("nodes", 3)
	cfg.MaxInFlight = 11
	t.Run("from no nodes", func(t *testing.T) {
		cluster := start(t, cfg).Snapshot(admittedJobs{admittedJob("a", admission.Podless, job(1))}, nil, now)
		admits(t, cluster, job(1), 2)
		admits(t, cluster, job(2), 2) // half of the cap is reached
		says(t, cluster.Lacks(job(1)), cause.Unschedulable, "Waiting for a node: none that the cluster has now suits")
	})
	t.Run("what fits needs none", func(t *testing.T) {
		cluster := start(t, cfg, node("a", 4)).Snapshot(nil, nil, now)
		admits(t, cluster, job(8), 3)
		admits(t, cluster, job(9), 2)
		admits(t, cluster, job(1), 4+1) // the first of its shape may wait too
		says(t, cluster.Lacks(job(8)), cause.Unschedulable, "Waiting for a node with room for 8 of cpu.")
	})
	t.Run("more pods than all of it", func(t *testing.T) {
		admits(t, start(t, cfg).Snapshot(nil, nil, now), demand.New(pods(5, 1)), 1)
	})
	t.Run("a shape that was refused", func(t *testing.T) {
		inFlight := admittedJobs{admittedJob("a", admission.Podless, job(1)), admittedJob("b", admission.Unplaced, job(1))}
		cluster := start(t, cfg, node("a", 23)).Snapshot(inFlight, nil, now)
		admits(t, cluster, job(1), 1)
		admits(t, cluster, job(2), 10+2)
	})
}

func TestReleaseAndRestore(t *testing.T) {
	bound, assumed := admittedJob("j", admission.Started, job(3)), admittedJob("k", admission.Podless, job(1))
	c := start(t, config("nodes", 0), node("a", 4), pod("p", "a", 3, ofJob("j")))
	cluster := c.Snapshot(admittedJobs{bound, assumed}, nil, now)
	admits(t, cluster, job(1), 0)
	cluster.Release(bound)
	cluster.Release(bound)
	admits(t, cluster, job(4), 0)
	cluster.Release(assumed)
	if why := cluster.Lacks(job(4)); why != nil {
		t.Errorf("with both released: %v", why)
	}
	admits(t, c.Snapshot(admittedJobs{bound, assumed}, nil, now), job(1), 0)
	cluster.Restore(assumed)
	admits(t, cluster, job(1), 3)
}
