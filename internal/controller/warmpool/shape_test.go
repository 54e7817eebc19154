package warmpool

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

var now = time.Unix(1_000_000, 0)

func warmPod(name, shape string, age time.Duration, readiness lifecycle.Readiness) parked {
	meta := metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(now.Add(-age))}
	record := &kubejob.Record{Job: &batchv1.Job{ObjectMeta: meta}, Shape: shape}
	return parked{Record: record, readiness: readiness}
}

func TestWhatAShapeKeepsAndMakes(t *testing.T) {
	good, starting := warmPod("good", "s", time.Minute, lifecycle.Ready), warmPod("starting", "s", 0, lifecycle.NotYet)
	for name, test := range map[string]struct {
		change  func(*shapePool)
		pods    []parked
		removed []string
		lacking int
	}{
		"empty":             {lacking: 2},
		"full":              {pods: []parked{good, starting}},
		"overfull":          {pods: []parked{good, good, starting}, removed: []string{"starting surplus"}},
		"another shape":     {pods: []parked{good, warmPod("a", "t", 0, lifecycle.Ready)}, removed: []string{"a outdated"}, lacking: 1},
		"an hour old":       {pods: []parked{warmPod("a", "s", time.Hour, lifecycle.Ready)}, removed: []string{"a aged"}, lacking: 2},
		"dead":              {pods: []parked{good, warmPod("a", "s", 0, lifecycle.Never)}, removed: []string{"a failed"}, lacking: 1},
		"idle":              {func(s *shapePool) { s.lastJob = now.Add(-s.IdleAfter) }, []parked{good}, []string{"good idle"}, 0},
		"not rendered":      {func(s *shapePool) { s.shape = render.Shape{} }, []parked{good}, nil, 0},
		"giving way":        {func(s *shapePool) { s.gaveWayTo = "job" }, []parked{good}, nil, 0},
		"backing off":       {func(s *shapePool) { s.backOff(now) }, nil, nil, 0},
		"jobs are starting": {func(s *shapePool) { s.noteJob(now) }, nil, nil, 0},
		"woken, soon idle":  {func(s *shapePool) { s.IdleAfter = 3 * time.Second; s.noteJob(now.Add(-time.Second)) }, nil, nil, 2},
		"never quiet":       {func(s *shapePool) { s.quietAt, s.shortSince = now.Add(time.Second), now.Add(-mostPatience) }, nil, nil, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShapePool(api.WarmPods{Count: 2, IdleAfter: time.Hour}, &api.Job{}, now)
			s.shape, _ = render.ExampleShape(render.Input{Config: new(api.DefaultConfig()), Job: &api.Job{}})
			s.shape.Digest = "s"
			if test.change != nil {
				test.change(s)
			}
			kept, removals := s.sift(test.pods, now)
			var removed []string
			for _, r := range removals {
				removed = append(removed, fmt.Sprint(r.Job.Name, " ", r.reason))
			}
			if diff := cmp.Diff(test.removed, removed); diff != "" {
				t.Errorf("removed (-want +got):\n%s", diff)
			}
			if got := s.lacking(len(kept), now); got != test.lacking {
				t.Errorf("it makes %d pods, want %d", got, test.lacking)
			}
		})
	}
}
