package journal

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
)

func withEnv() *api.Job {
	return &api.Job{UUID: "a", Command: "secret", Env: map[string]string{"A": "secret"}}
}

func TestEachPhaseIsTimedOnce(t *testing.T) {
	registry := prometheus.NewRegistry()
	j := New(registry)
	for _, m := range []struct {
		attempt int
		phase   Phase
		second  int64
	}{
		{1, Waiting, 0}, {1, Admission, 5}, {1, Scheduling, 6}, {1, Scheduling, 7}, {1, ImagePull, 8}, {1, Scheduling, 9},
		{2, Waiting, 20}, {1, Ended, 21}, {2, Admission, 22},
	} {
		j.Enter("a", m.attempt, m.phase, time.Unix(m.second, 0), withEnv)
	}
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]float64{}
	for _, m := range families[0].GetMetric() {
		got[m.GetLabel()[0].GetValue()] = m.GetHistogram().GetSampleSum()
	}
	if diff := cmp.Diff(map[string]float64{"waiting": 7, "admission": 1, "scheduling": 2}, got); diff != "" {
		t.Error(diff)
	}
	if story := j.Story("a"); len(story.Marks) != 6 || story.Job.Command != "" || story.Job.Env != nil {
		t.Errorf("the story is %+v", story)
	}
}

func TestItIsBounded(t *testing.T) {
	j, why := New(nil), &cause.Cause{Kind: cause.ImagePull, Log: "secret"}
	for i := range 2 * mostJobs {
		j.Note(fmt.Sprint(i), time.Time{}, why, true)
		j.Note("busy", time.Time{}, why, false)
	}
	failures := j.Failures()
	if len(failures) != mostFailures || failures[0].Job.UUID != fmt.Sprint(2*mostJobs-1) || failures[0].Cause.Log != "" {
		t.Errorf("there are %d failures, and the first is %+v", len(failures), failures[0])
	}
	if old, busy := j.Story("0"), j.Story("busy"); len(old.Marks) != 0 || len(busy.Marks) != mostMarks {
		t.Errorf("an old job has %d marks, and a busy one %d", len(old.Marks), len(busy.Marks))
	}
}
