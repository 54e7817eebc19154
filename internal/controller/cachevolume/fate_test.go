package cachevolume

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestFateOfALeasedVolume(t *testing.T) {
	now := time.Now()
	const agent, checkout, command, sidecar = 0, 1, 2, 3
	type edit = func(*kubejob.Observed)
	exits := func(container int, code int32) edit {
		return func(o *kubejob.Observed) { o.Pod.Status.ContainerStatuses[container].State.Terminated.ExitCode = code }
	}
	failed := func(o *kubejob.Observed) { o.Job.Status.Conditions[0].Type = batchv1.JobFailed }
	reported := func(o *kubejob.Observed) { o.Outcome = kubejob.Closed }
	unfinished := func(o *kubejob.Observed) { o.Job.Status = batchv1.JobStatus{} }
	deleted := func(o *kubejob.Observed) { o.Deleted = true }
	podless := func(o *kubejob.Observed) { o.Pod = nil }
	forced := func(o *kubejob.Observed) { o.PodGone, o.Pod.Status.Phase = true, corev1.PodRunning }
	longAgo := func(o *kubejob.Observed) { o.QuietSince = now.Add(-time.Hour) }
	nodeLost := func(o *kubejob.Observed) { o.Pod.Status.ContainerStatuses[agent].State = corev1.ContainerState{} }
	evictPod := func(o *kubejob.Observed) { o.Pod.Status.Reason = "Evicted" }
	deletePodAt := func(requestTime time.Time) edit {
		return func(o *kubejob.Observed) {
			o.Pod.DeletionTimestamp, o.Pod.DeletionGracePeriodSeconds = new(metav1.NewTime(requestTime.Add(time.Minute))), new(int64(60))
		}
	}
	byLog := fate{release: true, wasUsed: true, failedPod: "pod", failedWorker: "command"}
	byJobState := byLog
	byJobState.needsJobState = true
	kept, used, unused, spoilt := fate{}, fate{release: true, wasUsed: true}, fate{release: true}, fate{removal: damaged}

	for name, test := range map[string]struct {
		edits     []edit
		isMounted bool
		want      fate
	}{
		"passed":                         {want: used},
		"still running":                  {edits: []edit{unfinished}, want: kept},
		"finished, with a second pod":    {isMounted: true, want: kept},
		"failed, not yet reported":       {edits: []edit{failed, exits(command, 1)}, want: kept},
		"command failed":                 {edits: []edit{failed, reported, exits(command, 1)}, want: byLog},
		"command crashed":                {edits: []edit{failed, reported, exits(command, 134)}, want: byLog},
		"command killed":                 {edits: []edit{failed, reported, exits(command, 137)}, want: spoilt},
		"255":                            {edits: []edit{failed, reported, exits(command, 255)}, want: byJobState},
		"255, pod deleted before":        {edits: []edit{exits(command, 255), deletePodAt(now.Add(-time.Second))}, want: spoilt},
		"255, pod deleted after":         {edits: []edit{exits(command, 255), deletePodAt(now.Add(time.Second))}, want: byJobState},
		"255, agent killed":              {edits: []edit{exits(command, 255), exits(agent, 137)}, want: spoilt},
		"255, pod evicted":               {edits: []edit{exits(command, 255), evictPod}, want: spoilt},
		"checkout failed":                {edits: []edit{failed, reported, exits(checkout, 1)}, want: spoilt},
		"sidecar stopped":                {edits: []edit{exits(sidecar, 143)}, want: used},
		"sidecar killed":                 {edits: []edit{exits(sidecar, 137)}, want: spoilt},
		"node lost":                      {edits: []edit{failed, reported, forced, nodeLost}, want: spoilt},
		"pod deleted by force":           {edits: []edit{forced}, want: kept},
		"pod deleted by force, long ago": {edits: []edit{forced, longAgo}, want: used},
		"Job deleted before any pod":     {edits: []edit{unfinished, deleted, podless}, want: kept},
		"the same, long ago":             {edits: []edit{unfinished, deleted, podless, longAgo}, want: unused},
	} {
		job := kubejob.Observed{QuietSince: now, Record: &kubejob.Record{
			Workers: []string{kubejob.CheckoutContainer, "command"}, Cache: kubejob.CacheLease{Sidecars: []string{"daemon"}},
			Job: &batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: "True"}}}},
		}}
		job.Pod = &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}, Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}
		job.Pod.Name = "pod"
		for _, container := range []string{kubejob.AgentContainer, kubejob.CheckoutContainer, "command", "daemon"} {
			timestamp := metav1.NewTime(now)
			exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: timestamp, FinishedAt: timestamp}}
			job.Pod.Status.ContainerStatuses = append(job.Pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container, State: exit})
		}
		for _, edit := range test.edits {
			edit(&job)
		}
		if got := fateOfLeased(job, test.isMounted, now); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
