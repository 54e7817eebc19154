package capacity

import (
	"maps"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

func TestQuotaLines(t *testing.T) {
	const resources = "requests: {memory: 1Gi, ephemeral-storage: 1Gi, hugepages-2Mi: 2Mi, " +
		"example.com/gpu: 1}, limits: {cpu: 2, example.com/gpu: 1}"
	d := demand.New(pods(2, 1, resources))
	for hard, want := range map[string]int{
		"cpu: 7": 3, "requests.cpu: 7": 3, "limits.cpu: 7": 1, "memory: 4Gi": 2, "ephemeral-storage: 4Gi": 2,
		"hugepages-2Mi: 8Mi": 2, "requests.hugepages-2Mi: 8Mi": 2, "requests.example.com/gpu: 6": 3,
		"pods: 4": 2, "count/pods: 4": 2, "count/jobs.batch: 4": 4, "cpu: 100, pods: 2": 1,
		"secrets: 0, requests.storage: 0, limits.example.com/gpu: 0, requests.example.com/fpga: 0": unlimited,
	} {
		t.Run(hard, func(t *testing.T) {
			t.Parallel()
			admits(t, start(t, config("quotas", 0), quota("spec: {hard: {"+hard+"}}")).Snapshot(nil, nil, now), d, want)
		})
	}
}

func TestQuotaScopes(t *testing.T) {
	class := func(rest string) string {
		return "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: " + rest + "}]}"
	}
	for scope, test := range map[string]struct{ in, out *demand.Demand }{
		"scopes: [Terminating]":                {job(1, "terminating: true"), job(1)},
		"scopes: [NotTerminating]":             {job(1), job(1, "terminating: true")},
		"scopes: [BestEffort]":                 {job(0), job(0, "limits: {memory: 1}")},
		"scopes: [NotBestEffort, Terminating]": {job(1, "terminating: true"), job(0, "terminating: true")},
		class("In, values: [high]"):            {job(1, "priorityClass: high"), job(1, "priorityClass: low")},
		class("NotIn, values: [high]"):         {job(1), job(1, "priorityClass: high")},
		class("Exists"):                        {job(1, "priorityClass: high"), job(1)},
		class("DoesNotExist"):                  {job(1), job(1, "priorityClass: high")},
	} {
		t.Run(scope, func(t *testing.T) {
			t.Parallel()
			cluster := start(t, config("quotas", 0), quota("spec: {hard: {pods: 2, count/jobs.batch: 1}, "+scope+"}")).Snapshot(nil, nil, now)
			admits(t, cluster, test.in, 2)
			admits(t, cluster, test.out, unlimited)
		})
	}
}

func TestQuotaCountsEachPodAndJobOnce(t *testing.T) {
	created := admittedJob("b", admission.Podless, job(2))
	created.Job = &batchv1.Job{}
	inFlight := admittedJobs{admittedJob("a", admission.Podless, job(1)), created, admittedJob("c", admission.Unbound, job(4))}
	parked := []*corev1.Pod{pod("warm", "", 2)}
	for name, want := range map[string]int{"cpu": 20 - 6 - 3 + 2, "count/jobs.batch": 20 - 6 - 1 + 1} {
		c := start(t, config("quotas", 0), quota("spec: {hard: {"+name+": 20}}, status: {used: {"+name+": 6}}"))
		admits(t, c.Snapshot(inFlight, parked, now), job(1), want)
	}
}

func TestQuotaDecision(t *testing.T) {
	c := start(t, config("quotas", 0), quota("spec: {hard: {requests.cpu: 8}}, status: {used: {requests.cpu: 5}}"))
	running := admittedJob("a", admission.Started, job(5))
	cluster := c.Snapshot(admittedJobs{running}, nil, now)
	says(t, cluster.Never(job(9)), cause.QuotaExceeded, "The step needs 9 of requests.cpu, and ResourceQuota team allows 8 in all.")
	says(t, cluster.Lacks(job(8)), cause.QuotaFull, "Waiting for quota: ResourceQuota team ")

	cluster.Release(running)
	if why := cluster.Lacks(job(8)); why != nil || cluster.Never(job(8)) != nil {
		t.Errorf("the whole quota cannot be had: %v", why)
	}
	cluster.Restore(running)
	cluster.Reserve(job(9))
	admits(t, cluster, job(2), 1)
	cluster.Reserve(job(8))
	admits(t, cluster, job(1), 0)
	admits(t, cluster, job(0), unlimited)
}

func TestSize(t *testing.T) {
	c := start(t, config("nodes", 0), node("a", 4), node("b", 4), node("cordoned", 4, "spec: {unschedulable: true}"),
		pod("daemon", "a", 1, daemon), pod("other", "b", 1), pod("orphan", "gone", 1),
		quota("spec: {hard: {cpu: 100, pods: 9, memory: 5, limits.cpu: 1}}"),
		quota("metadata: {name: scoped}, spec: {hard: {pods: 1}, scopes: [Terminating]}"))
	if got, want := c.Snapshot(nil, nil, now).Size(), (demand.Resources{"cpu": 7000, "pods": 9, "memory": 5}); !maps.Equal(got, want) {
		t.Errorf("the size is %v, want %v", got, want)
	}
}
