package capacity

import (
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// busy has 1, 4 and 2 CPUs free, and no node that could give more than 8.
func busy() objects {
	return objects{
		node("far", 8), pod("a", "far", 7),
		node("near", 9), pod("b", "near", 4), pod("daemon", "near", 1, daemon),
		node("small", 2, "metadata: {labels: {size: small}}"),
	}
}

func TestHold(t *testing.T) {
	c := start(t, config("nodes", 0), busy()...)
	for name, test := range map[string]struct {
		reserved *demand.Demand
		left     int
	}{
		"the closest node":       {job(8), 3},
		"one node for each pod":  {demand.New(pods(2, 8)), 2},
		"room and a node":        {demand.New(pods(2, 4)), 2},
		"only room, if it fits":  {job(3), 4},
		"too large for any node": {job(9), 7},
		"too many for the nodes": {demand.New(pods(3, 8)), 7},
		"no node suits":          {job(8, "nodeSelector: {a: b}"), 7},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := c.Snapshot(nil, nil, now)
			cluster.Reserve(test.reserved)
			admits(t, cluster, job(1), test.left)
		})
	}
}

func TestNoAllowanceForPodsThatWouldTakeAHeldNode(t *testing.T) {
	cluster := start(t, config("nodes", 5), busy()...).Snapshot(nil, nil, now)
	cluster.Reserve(job(8))
	admits(t, cluster, job(1), 3)
	says(t, cluster.Lacks(job(1)), cause.Unschedulable, "Waiting for a node: room is being kept")
	admits(t, cluster, job(1, "nodeSelector: {size: small}"), 5)
}

func TestQuotaIsHeldOnlyForAJobThatCouldThenStart(t *testing.T) {
	for allowance, want := range map[int]int{0: 2, 1: 0} {
		c := start(t, config("nodes", allowance), node("a", 4), quota("spec: {hard: {cpu: 10}}, status: {used: {cpu: 8}}"))
		cluster := c.Snapshot(nil, nil, now)
		cluster.Reserve(job(9))
		admits(t, cluster, job(1), want)
	}
}

func TestRoomIsReservedForTheOldestUnplacedJob(t *testing.T) {
	c := start(t, config("nodes", 0), busy()...)
	waiting := func(uuid string, cpus int, age time.Duration) *admission.AdmittedJob {
		h := admittedJob(uuid, admission.Unplaced, job(cpus))
		h.Since = now.Add(-age)
		return h
	}
	admits(t, c.Snapshot(admittedJobs{waiting("young", 8, time.Second)}, nil, now), job(1), 7)
	overdue := admittedJobs{waiting("hopeless", 9, 3*time.Hour), waiting("a", 8, time.Hour), waiting("b", 8, time.Hour)}
	admits(t, c.Snapshot(overdue, nil, now), job(1), 3)
}
