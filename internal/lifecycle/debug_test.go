package lifecycle

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestNextForAHold(t *testing.T) {
	kept := all(annotated(kubejob.HoldAnnotation, "1m"), leftovers, agentExitSeen)
	held := all(kept, annotated(kubejob.HeldUntilAnnotation, kubejob.FormatTime(created.Add(time.Minute))))
	running := all(annotated(kubejob.HoldAnnotation, "1m"), atGate, asked(api.JobRunning), func(f *scene) {
		f.Job.Spec.ActiveDeadlineSeconds, f.Job.Status.StartTime = new(int64(120)), new(metav1.NewTime(created))
	})
	for name, test := range map[string]struct {
		given change
		want  string
	}{
		"it runs":                     {running, "Wait, again in 1m0s"},
		"past its own deadline":       {all(running, after(time.Minute)), "Stop Deadline"},
		"its worker may only be slow": {all(kept, asked(api.JobFinished)), "Wait, again in 3s"},
		"its gate has stayed":         {all(kept, after(figuresGrace), asked(api.JobFinished)), "Hold"},
		"after a cancel":              {all(kept, after(figuresGrace), asked(api.JobCanceled)), "Settle closed"},
		"which is then removed":       {all(kept, outcome(kubejob.Closed), after(leftoverGrace)), "RemoveJob Outlived"},
		"it has been told":            {all(held, after(figuresGrace), asked(api.JobFinished)), "Settle closed"},
		"while it is held":            {all(held, outcome(kubejob.Closed), after(30*time.Second)), "Wait, again in 35s"},
		"it outstays its time":        {all(held, outcome(kubejob.Closed), after(65*time.Second)), "RemoveJob Outlived"},
	} {
		s := sceneOf(test.given)
		if got := describe(Next(s.attempt(), s.Remote, s.Now), s.Now); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestHeldPodsNeverTakeAllSlots(t *testing.T) {
	job := &kubejob.Record{Job: &batchv1.Job{}, Queue: "ci", Demand: []demand.Pods{{Count: 1}}}
	withQuota := func(cores string) api.Config {
		return api.Config{Tenants: []api.Tenant{{Name: "default", Quota: corev1.ResourceList{"cpu": resource.MustParse(cores)}}}}
	}
	job.Demand[0].Requests = demand.Resources{"cpu": 2000}
	for name, test := range map[string]struct {
		config api.Config
		want   int
	}{
		"one slot":       {api.Config{MaxInFlight: 1}, 0},
		"two":            {api.Config{MaxInFlight: 2}, 1},
		"many":           {api.Config{MaxInFlight: 100}, 25},
		"a small quota":  {withQuota("4"), 1},
		"a large one":    {withQuota("32"), 4},
		"no cap":         {api.Config{}, mostHeldWithoutCap},
		"a queue's cap":  {api.Config{MaxInFlight: 100, Queues: []api.QueueConfig{{Name: "ci", MaxInFlight: 8}}}, 2},
		"a tenant's cap": {api.Config{MaxInFlight: 100, Tenants: []api.Tenant{{Name: "default", MaxInFlight: 4}}}, 1},
	} {
		var held []*kubejob.Record
		for HasRoomToHold(&test.config, job, held) {
			held = append(held, job)
		}
		if len(held) != test.want {
			t.Errorf("%s: %d are held, want %d", name, len(held), test.want)
		}
	}
}

func TestSidecarNewsOnceTheJobHasEnded(t *testing.T) {
	ended := func(code int32, beforeAgent time.Duration) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: code, StartedAt: metav1.NewTime(created), FinishedAt: metav1.NewTime(created.Add(time.Minute - beforeAgent)),
		}}
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}
	failed, toldOnce := all(passed, exits("build", 1, "Error")), annotated(kubejob.SidecarsAnnotation, `{"exits":{"db":1}}`)
	restarted := corev1.ContainerStatus{State: running, LastTerminationState: ended(3, time.Second), RestartCount: 1}
	for name, test := range map[string]struct {
		job     change
		sidecar corev1.ContainerStatus
		want    string // exits, and whether to show the previous and the current log
	}{
		"all is well":                 {passed, corev1.ContainerStatus{State: running}, ""},
		"it exits 1 when asked to":    {passed, corev1.ContainerStatus{State: ended(1, 0)}, ""},
		"it died, and the job passed": {passed, corev1.ContainerStatus{State: ended(0, time.Second)}, "1 false true"},
		"the job failed by itself":    {failed, corev1.ContainerStatus{State: ended(143, 0)}, "0 false true"},
		"it died in the last second":  {failed, corev1.ContainerStatus{State: ended(3, 0)}, "1 false true"},
		"it was restarted":            {passed, restarted, "1 true false"},
		"and that has been told":      {all(passed, toldOnce), restarted, ""},
		"but the job then failed":     {all(failed, toldOnce), restarted, "1 true true"},
		"it keeps crashing": {
			all(passed, toldOnce), corev1.ContainerStatus{State: waiting, LastTerminationState: ended(3, time.Second), RestartCount: 2},
			"3 true false",
		},
	} {
		s := sceneOf(test.job, sidecar(test.sidecar), asked(api.JobFinished), func(f *scene) {
			*status(f.Pod, "agent").State.Terminated = *ended(0, 0).Terminated
		})
		var got string
		for _, news := range Next(s.attempt(), s.Remote, s.Now).Sidecars {
			got = fmt.Sprint(news.Exits, news.WithPrevious, news.WithCurrent)
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestOnlyDeclaredSidecarsAreReported(t *testing.T) {
	restarted := corev1.ContainerStatus{
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, RestartCount: 1,
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3}},
	}
	for phase, job := range map[string]change{
		"running": all(atGate, asked(api.JobRunning)),
		"failed":  all(passed, exits("build", 1, "Error"), asked(api.JobFinished)),
	} {
		// The annotation is empty on a Job of a release that did not write it.
		for declared, expectedCount := range map[string]int{`["db"]`: 1, `["cache"]`: 0, `[]`: 0, "": 1} {
			s := sceneOf(job, sidecar(restarted), annotated(kubejob.DeclaredSidecarsAnnotation, declared))
			if actual := Next(s.attempt(), s.Remote, s.Now).Sidecars; len(actual) != expectedCount {
				t.Errorf("%s job that declares %q: reported %+v, expected %d sidecars", phase, declared, actual, expectedCount)
			}
		}
	}
}
