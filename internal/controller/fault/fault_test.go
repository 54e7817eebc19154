package fault

import (
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

var image, admission = cause.ImagePart("agent:1"), Admission("")

func faulty(parts ...cause.Part) (*Tracker, *clocktesting.FakeClock) {
	clock := clocktesting.NewFakeClock(time.Now())
	tracker := NewTracker(zap.NewNop(), clock)
	for _, part := range parts {
		tracker.Report(Of(part, cause.Newf(cause.ImagePull, "It is not there.")), "first")
	}
	return tracker, clock
}

func TestProbesBackOffToOneAMinute(t *testing.T) {
	tracker, clock := faulty(image)
	var probedAt []int
	for second := range 260 {
		if tracker.Releases(image, "job") {
			probedAt = append(probedAt, second)
			if tracker.Releases(image, "another") {
				t.Errorf("two jobs probe at second %d", second)
			}
			tracker.Report(tracker.List()[0].Cause, "job")
		}
		clock.Step(time.Second)
	}
	if want := []int{5, 15, 35, 75, 135, 195, 255}; !slices.Equal(probedAt, want) {
		t.Errorf("it probed at seconds %v, want %v", probedAt, want)
	}
}

func TestOnlyAProbeThatGetsPastAFaultClearsIt(t *testing.T) {
	tracker, clock := faulty(image, admission)
	parts := []cause.Part{admission, image}
	if tracker.Blocking(parts, "probe") == nil || tracker.Blocking([]cause.Part{cause.ImagePart("other")}, "probe") != nil {
		t.Fatal("it should block just the jobs that need a faulty part")
	}
	clock.Step(time.Minute)
	if !tracker.Releases(image, "probe") || tracker.Blocking(parts, "probe") != nil {
		t.Fatal("the probe of one fault is kept out by another")
	}

	tracker.Reached(Acquired, "a job from before")
	tracker.Reached(HasPod, "probe")
	if tracker.Has(admission) || !tracker.Has(image) {
		t.Errorf("a pod should clear only the fault of admission: %v", tracker.List())
	}
	tracker.Reached(Acquired, "probe")
	if len(tracker.List()) > 0 || !tracker.Releases(image, "another") {
		t.Errorf("faults are left: %v", tracker.List())
	}
}

func TestAFaultThatNoJobMeetsIsForgotten(t *testing.T) {
	tracker, clock := faulty(image, admission)
	clock.Step(forgetAfter)
	tracker.Releases(image, "still waiting")
	clock.Step(time.Minute)
	if faults := tracker.List(); len(faults) != 1 || faults[0].Cause.Part != image {
		t.Errorf("want only the fault that a job waits for, got %v", faults)
	}
}
