package admission

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
)

func expectPositions(t *testing.T, positions []QueuePosition, want ...string) {
	t.Helper()
	var got []string
	for _, s := range positions {
		got = append(got, fmt.Sprintf("%s %d %s %s", s.Tenant, s.Position, s.Job.UUID, s.Cause.Kind))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func noReason(*Entry) *cause.Cause { return nil }

func TestBacklogOrder(t *testing.T) {
	w := newWorld(capped(0))
	w.queue(
		step{name: "z", age: 5}, step{name: "y", age: 5}, step{name: "z", age: 5}, // one upload, seen twice
		step{name: "gone", priority: 9}, step{name: "lowest", priority: -1, age: 9}, step{name: "raised"}, step{name: "raised", priority: 3},
	)
	w.backlog.Remove("gone")
	w.backlog.Trim(3)
	expectPositions(t, QueuePositions(w.backlog.Waiters(noReason), nil), "default 1 raised Queued", "default 2 z Queued", "default 3 y Queued")
}

func TestAFloodDoesNotPushOthersOutOfTheBacklog(t *testing.T) {
	w := newWorld(func(c *api.Config) { c.FairShare = "pipeline" })
	w.queue(many("flood", 9, step{age: 1})...)
	w.queue(step{name: "small/1"})
	w.backlog.Trim(2)
	expectPositions(t, QueuePositions(w.backlog.Waiters(noReason), nil), "pipeline/flood 1 flood/1 Queued", "pipeline/small 1 small/1 Queued")
}

func TestEveryJobHasAPositionAndAReason(t *testing.T) {
	w := newWorld(tenants(tenant("a", nil, "")))
	w.queue(step{name: "a/1"}, step{name: "b/1"}, step{name: "a/2"})
	reasons := map[string]*cause.Cause{"a/1": quotaIsReserved}
	away := []QueuePosition{{Job: &api.Job{UUID: "a/0"}, Tenant: "a", Cause: &cause.Cause{Kind: cause.Checking}}}
	expectPositions(t, QueuePositions(w.backlog.Waiters(func(e *Entry) *cause.Cause { return reasons[e.Job.UUID] }), away),
		"a 1 a/1 QuotaFull", "a 2 a/2 QuotaFull", "a 3 a/0 Checking", "default 1 b/1 Queued")
}

func TestTheWindowIsBounded(t *testing.T) {
	for _, tc := range []struct {
		pipelines int
		passed    bool
		want      int
	}{{1, false, 25}, {1, true, 225}, {500, false, 2000}, {500, true, 6000}} {
		w := newWorld(func(c *api.Config) { c.FairShare = "pipeline" })
		for i := range tc.pipelines {
			w.queue(many(fmt.Sprint(i), 10_000/tc.pipelines, step{})...)
		}
		if got := len(w.backlog.Heads(25, func(TenantQueue) bool { return true }, func(*Entry) bool { return tc.passed })); got != tc.want {
			t.Errorf("%+v: the window has %d jobs", tc, got)
		}
	}
}
