package forecast

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

var start = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

func addBatch(f *Forecast, at time.Duration, build, shape string, jobs int) {
	for range jobs {
		f.Add(Arrival{At: start.Add(at), Shape: shape, Pipeline: "p", Build: build})
	}
}

func wantPods(t *testing.T, f *Forecast, at time.Duration, shape string, want int) {
	t.Helper()
	if got := len(f.Chances(start.Add(at))[shape]); got != want {
		t.Errorf("after %v, %d pods of %s may be used; want %d", at, got, shape, want)
	}
}

func TestAShapeIsExpectedInItsBatchesFromItsSecondBuildUntilItStopsComing(t *testing.T) {
	f := New(30 * time.Second)
	addBatch(f, 0, "1", "s", 4)
	wantPods(t, f, time.Minute, "s", 0)
	addBatch(f, 5*time.Minute, "2", "s", 4)
	wantPods(t, f, 6*time.Minute, "s", 4)
	wantPods(t, f, time.Hour, "s", 0)
}

func TestAnHourlyBuildKeepsNothingParked(t *testing.T) {
	f := New(30 * time.Second)
	for hour := range 5 {
		at := time.Duration(hour) * time.Hour
		addBatch(f, at, fmt.Sprint(hour), "s", 1)
		wantPods(t, f, at+time.Minute, "s", 0)
	}
}

func TestALateStepIsExpectedOnlyJustBeforeItsTime(t *testing.T) {
	f := New(30 * time.Second)
	for _, began := range []time.Duration{0, 2 * time.Hour} {
		addBatch(f, began, began.String(), "build", 1)
		addBatch(f, began+5*time.Minute, began.String(), "test", 8)
		f.Chances(start.Add(began + time.Hour))
	}
	const began = 4 * time.Hour
	addBatch(f, began, "third", "build", 1)
	wantPods(t, f, began+3*time.Minute, "test", 0)
	wantPods(t, f, began+4*time.Minute+20*time.Second, "test", 8)
	wantPods(t, f, began+6*time.Minute, "test", 0) // so the build has failed
}

func TestAnEarlierLeadersPodsAreExpectedForAWhile(t *testing.T) {
	f := New(30 * time.Second)
	f.Recall("s", 3, start)
	wantPods(t, f, recalledFor-2*time.Minute, "s", 3)
	wantPods(t, f, recalledFor, "s", 0)
}

func TestChoose(t *testing.T) {
	small, large := Size{1, 1, 1}, Size{1, 8, 1}
	candidates := []Candidate{
		{Shape: "often", Chances: []float64{0.9, 0.1}, Saves: time.Second, Size: small},
		{Shape: "large", Chances: []float64{0.5}, Saves: time.Second, Size: large},
		{Shape: "slow", Chances: []float64{0.1}, Saves: time.Minute, Size: small},
		{Shape: "parked", Chances: []float64{0.08}, Saves: time.Second, Size: small, Parked: 1},
	}
	open := Unlimited.Pods
	for name, test := range map[string]struct {
		budget Size
		want   map[string]int
	}{
		"by pods":  {Size{3, open, open}, map[string]int{"slow": 1, "often": 1, "large": 1}},
		"by cores": {Size{open, 3, open}, map[string]int{"slow": 1, "often": 1, "parked": 1}},
		"by both":  {Size{5, open, 1}, map[string]int{"slow": 1}},
		"none":     {Size{0, open, open}, map[string]int{}},
	} {
		if got := Choose(candidates, test.budget); !maps.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestOverdueShapeGetsOnlyTheRemainingBudget(t *testing.T) {
	f := New(30 * time.Second)
	for minute, shape := range append(slices.Repeat([]string{"old"}, 40), "new", "new") {
		addBatch(f, time.Duration(minute)*time.Minute, fmt.Sprint(minute), shape, 1)
	}
	var candidates []Candidate
	for shape, chances := range f.Chances(start.Add(42 * time.Minute)) {
		candidates = append(candidates, Candidate{shape, chances, time.Second, Size{Pods: 1}, 0, f.IsOverdue(shape)})
	}
	for podCount, expected := range map[float64]map[string]int{1: {"new": 1}, 2: {"new": 1, "old": 1}} {
		if actual := Choose(candidates, Size{Pods: podCount}); !maps.Equal(actual, expected) {
			t.Errorf("with a budget of %v pods: got %v, expected %v", podCount, actual, expected)
		}
	}
}

func TestShapeThatRecentBuildsLackIsNotPredicted(t *testing.T) {
	f := New(30 * time.Second)
	var began time.Duration
	for _, shape := range append(slices.Repeat([]string{"old"}, 12), slices.Repeat([]string{"new"}, recentBuilds)...) {
		addBatch(f, began, began.String(), "build", 1)
		addBatch(f, began+5*time.Minute, began.String(), shape, 1)
		began += 2 * time.Hour
		f.Chances(start.Add(began))
	}
	addBatch(f, began, "last", "build", 1)
	wantPods(t, f, began+4*time.Minute+20*time.Second, "old", 0)
	wantPods(t, f, began+4*time.Minute+20*time.Second, "new", 1)
}

func TestFractionalRequestsFillTheBudgetExactly(t *testing.T) {
	candidate := Candidate{Shape: "s", Chances: []float64{1, 1, 1, 1}, Saves: time.Second, Size: Size{Cores: 0.1}}
	if actual := Choose([]Candidate{candidate}, Size{Cores: 0.3})["s"]; actual != 3 {
		t.Errorf("got %d pods, expected 3", actual)
	}
}
