package cluster

import (
	"slices"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const uuid = "uuid"

func newState() (*State, *clocktesting.FakeClock) {
	clock := clocktesting.NewFakeClock(time.Unix(0, 0))
	return &State{clock: clock, jobs: newJobIndex(), pods: newPodIndex(), expected: map[string]*expectation{}}, clock
}

func jobAt(version int, outcome kubejob.Outcome) *batchv1.Job {
	return &batchv1.Job{
		Name: "job", UID: "job", ResourceVersion: strconv.Itoa(version),
		Labels: map[string]string{kubejob.UUIDLabel: uuid}, Annotations: map[string]string{kubejob.OutcomeAnnotation: string(outcome)}}
}

func TestOwnWriteOutlastsAnOlderEvent(t *testing.T) {
	s, _ := newState()
	s.onJob(Added, nil, jobAt(1, ""))
	s.Wrote(jobAt(3, kubejob.Retrying))
	for _, event := range []struct {
		job  *batchv1.Job
		want kubejob.Outcome
	}{{jobAt(2, ""), kubejob.Retrying}, {jobAt(4, kubejob.Replaced), kubejob.Replaced}} {
		s.onJob(Updated, jobAt(1, ""), event.job)
		if got, _ := s.Job("job"); got.Outcome != event.want {
			t.Errorf("after version %s the outcome is %q, want %q", event.job.ResourceVersion, got.Outcome, event.want)
		}
	}
}

func TestDeletedJobIsRememberedUntilItsOutcomeIsFinal(t *testing.T) {
	for outcome, want := range map[kubejob.Outcome]bool{"": true, kubejob.Retrying: true, kubejob.Closed: false} {
		s, _ := newState()
		s.onJob(Added, nil, jobAt(1, outcome))
		s.onJob(Deleted, nil, jobAt(2, outcome))
		s.Wrote(jobAt(1, outcome)) // a late reply brings nothing back
		if got, isKnown := s.Job("job"); isKnown != want || got.Deleted != want || s.InFlight(false).Count != 0 {
			t.Errorf("outcome %q: known %t, deleted %t, %d in flight", outcome, isKnown, got.Deleted, s.InFlight(false).Count)
		}
	}
}

func TestDeletedPodIsShownAsItLastWas(t *testing.T) {
	s, _ := newState()
	pod := &corev1.Pod{Status: corev1.PodStatus{Reason: "Evicted"}}
	pod.UID, pod.OwnerReferences = "pod", []metav1.OwnerReference{{UID: "job", Controller: new(true)}}
	s.onPod(Deleted, nil, pod) // before its Job is seen
	s.onJob(Added, nil, jobAt(1, ""))
	if got, _ := s.Job("job"); !got.PodGone || got.Pod != pod || got.LivePod() != nil {
		t.Errorf("got %+v, want the pod as gone", got)
	}
}

func TestExpectedJobTakesOneSlotUntilItIsSeenOrOverdue(t *testing.T) {
	s, clock := newState()
	s.Expect(uuid, "queue")
	clock.Step(time.Hour)
	if s.Expire() != nil || s.InFlight(false).ByQueue["queue"] != 1 || !s.BarsAttempt(uuid) {
		t.Fatal("a Job that is being created does not count")
	}
	s.ExpectSoon(uuid)
	clock.Step(timeouts.CacheLag)
	if overdue := s.Expire(); !slices.Equal(overdue, []string{uuid}) || s.InFlight(false).Count != 1 {
		t.Fatalf("overdue: %q, with %d in flight; want it to count until the API server has been asked", overdue, s.InFlight(false).Count)
	}
	s.onJob(Added, nil, jobAt(1, ""))
	if s.Expects(uuid) || s.InFlight(false).Count != 1 {
		t.Errorf("once seen, it is expected: %t, with %d in flight", s.Expects(uuid), s.InFlight(false).Count)
	}
}
