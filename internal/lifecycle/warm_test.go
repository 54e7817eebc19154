package lifecycle

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func atGate(f *scene) { runs("build")(f); runs("agent")(f) }

func TestReadinessOfAParkedPod(t *testing.T) {
	allReady := condition(corev1.ContainersReady, corev1.ConditionTrue, "", "")
	runningSidecar := func(isStarted, isReady bool) change {
		running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		return sidecar(corev1.ContainerStatus{State: running, RestartCount: 1, Started: &isStarted, Ready: isReady})
	}
	for name, test := range map[string]struct {
		changes []change
		want    Readiness
	}{
		"at its gate":        {[]change{atGate, after(time.Hour)}, Ready},
		"no pod yet":         {[]change{noPod}, NotYet},
		"starting":           {[]change{runs("agent")}, NotYet},
		"pending too long":   {[]change{after(time.Hour)}, Never},
		"a worker ended":     {[]change{atGate, exits("build", 143, "Error")}, Never},
		"the agent ended":    {[]change{atGate, exits("agent", 1, "Error")}, Never},
		"being deleted":      {[]change{atGate, deleted}, Never},
		"being evicted":      {[]change{atGate, condition(corev1.DisruptionTarget, corev1.ConditionTrue, "EvictionByEvictionAPI", "")}, Never},
		"on a silent node":   {[]change{atGate, allReady, condition(corev1.PodReady, corev1.ConditionFalse, "", "")}, Never},
		"a sidecar restarts": {[]change{atGate, sidecar(corev1.ContainerStatus{})}, NotYet},
		"startupProbe due":   {[]change{atGate, runningSidecar(false, false)}, NotYet},
		"readinessProbe due": {[]change{atGate, runningSidecar(true, false)}, NotYet},
		"probes passed":      {[]change{atGate, runningSidecar(true, true)}, Ready},
	} {
		s := sceneOf(test.changes...)
		if got, why := ExamineParked(s.attempt().Observed, s.Config, s.Now); got != test.want || (got == Never && why == nil) {
			t.Errorf("%s: readiness %d because %v, want %d", name, got, why, test.want)
		}
	}
}

func TestClaimedPodIsTimedFromItsClaim(t *testing.T) {
	claimed := func(f *scene) {
		f.Job.Annotations[kubejob.ClaimedAtAnnotation] = created.Add(time.Hour).Format(time.RFC3339Nano)
	}
	told := func(f *scene) { f.Pod.Annotations = map[string]string{kubejob.TicketAnnotation: "now"} }
	untakenFor := func(d time.Duration) change {
		return func(f *scene) { untaken(time.Hour + d)(f); after(time.Hour + d)(f) }
	}
	silent := []change{
		condition(corev1.ContainersReady, corev1.ConditionTrue, "", ""),
		condition(corev1.PodReady, corev1.ConditionFalse, "", ""),
	}
	for name, test := range map[string]struct {
		changes []change
		stop    bool
	}{
		"just claimed":             {[]change{untakenFor(time.Second)}, false},
		"never told of its ticket": {[]change{untakenFor(time.Minute)}, true},
		"perhaps acquiring":        {[]change{told, untakenFor(time.Minute)}, false},
		"past the pending timeout": {[]change{told, untakenFor(time.Hour)}, true},
		"on a silent node":         {append(silent, told, untakenFor(time.Minute)), true},
		"running there since":      {append(silent, told, untakenFor(time.Minute), after(2*time.Hour)), false},
	} {
		if got := sceneOf(append(test.changes, atGate, claimed)...).examine(); got.Stop != test.stop {
			t.Errorf("%s: %+v, want Stop to be %t", name, got, test.stop)
		}
	}
	expired := sceneOf(atGate, claimed, deleted, exits("agent", 1, "Error"), after(7*time.Hour))
	if got := expired.examine().Cause.Message; got != "The Job reached its deadline of 5h0m0s." {
		t.Errorf("the deadline is explained as %q", got)
	}
}

func TestShortages(t *testing.T) {
	const message = "0/9 nodes are available: 1 Insufficient cpu, 2 Too many pods, 6 node(s) had untolerated taint {a: b}. " +
		"preemption: 1 Insufficient memory."
	if got := Shortages(sceneOf(unbound(message)).Pod); !slices.Equal(got, []corev1.ResourceName{"cpu", "pods"}) {
		t.Errorf("shortages = %q", got)
	}
}
