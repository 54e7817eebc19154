package admission

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/render"
)

// members are some of a gang of three, each with one CPU.
func members(retried bool, ranks ...int) (steps []step) {
	for _, rank := range ranks {
		steps = append(
			steps,
			step{name: fmt.Sprint("a/rank", rank), cpu: 1, gang: &render.Gang{Name: "g", Rank: rank, Size: 3, Retried: retried}},
		)
	}
	return steps
}

func TestGangs(t *testing.T) {
	all := []string{"a/rank0", "a/rank1", "a/rank2"}
	for name, tc := range map[string]struct {
		slots    int
		quota    int64
		running  int
		waiting  []step
		quietFor time.Duration
		started  sets.Set[int]
		want     []string
	}{
		"together, by rank": {slots: 3, quota: 3, waiting: members(false, 2, 0, 1), want: all},
		"none without quota for all": {
			slots:   9,
			quota:   3,
			running: 1,
			waiting: append(members(false, 0, 1, 2), step{name: "a/single", cpu: 1}),
			want:    []string{"a/single"},
		},
		"slots are kept for it": {
			slots:   3,
			quota:   9,
			running: 1,
			waiting: append(members(false, 0, 1, 2), step{name: "a/single"}),
		},
		"but not while members are missing": {
			slots:    3,
			quota:    9,
			waiting:  append(members(false, 0, 1), step{name: "a/single"}),
			quietFor: time.Minute,
			want:     []string{"a/single"},
		},
		"too large for the cap, at first sight": {slots: 2, quota: 9, waiting: members(false, 1), want: []string{"a/rank1 fails: QuotaExceeded"}},
		"too large for the quota":               {slots: 9, quota: 2, waiting: members(false, 1), want: []string{"a/rank1 fails: QuotaExceeded"}},
		"members that never come": {
			slots:    9,
			quota:    9,
			waiting:  members(false, 1),
			quietFor: time.Hour,
			want:     []string{"a/rank1 fails: GangBroken"},
		},
		"a retry waits for other retries": {slots: 9, quota: 9, waiting: members(true, 1)},
		"and then goes alone, in one slot": {
			slots:    3,
			quota:    3,
			running:  2,
			waiting:  members(true, 1),
			quietFor: stragglerTime,
			want:     []string{"a/rank1"},
		},
		"as does one whose siblings have begun": {
			slots:    9,
			quota:    9,
			waiting:  members(false, 1),
			quietFor: stragglerTime,
			started:  sets.New(0, 2),
			want:     []string{"a/rank1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(tenants(tenant("a", cpus(tc.quota), "")))
			w.cfg.MaxInFlight, w.quietFor, w.started = tc.slots, tc.quietFor, tc.started
			w.running(many("a", tc.running, step{cpu: 1})...)
			w.queue(tc.waiting...)
			d := w.cycle()
			expect(t, d, tc.want...)
			if len(d.Attempts)+len(d.Waits) != len(tc.waiting) {
				t.Errorf("of %d jobs, %d are attempted and %d have a reason", len(tc.waiting), len(d.Attempts), len(d.Waits))
			}
			if len(tc.want) > 0 && len(Admissions(d.Attempts)) != 1 {
				t.Errorf("%q are not one admission", tc.want)
			}
		})
	}
}
