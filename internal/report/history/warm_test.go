package history

import (
	"testing"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

func TestReportSaysWhatWarmPodsSavedAndHeld(t *testing.T) {
	h, at := InMemory(), time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)
	step := usage.Step{Pipeline: "app", Name: "test"}
	h.Record(usage.Run{Step: step, At: at, IsJob: true, Saved: 30 * time.Second})
	h.Record(usage.Run{Step: step, At: at, IsJob: true})
	parked := demand.Resources{"cpu": 2000, "memory": 4 << 30}
	h.Record(usage.Run{Pipeline: usage.WarmPods, At: at, Seconds: 3600, Requests: parked})

	got := h.Report(new(api.DefaultConfig()), Query{By: "step", Since: time.Hour}, at).WarmStarts
	const want = "1 of 2 jobs (50%), which saved 30s of waiting. Parked pods held 2 core-hours and 4 GiB-hours"
	if got == nil || got.String() != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
