package completion

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

func TestJobThatKubernetesNeverFinishesIsRemoved(t *testing.T) {
	run(t, func(r *rig) {
		r.setPod(exited(143), exited(143))
		r.must(r.k8s.CoreV1().Pods(r.job.Namespace).Delete(r.Context(), "pod", metav1.DeleteOptions{}))
		time.Sleep(timeouts.FinishLag - time.Second)
		if job := r.current(); job == nil || kubejob.Read(job).Outcome != kubejob.Retrying {
			r.Fatalf("the Job is %v, want it kept as the record of its attempt", job)
		}

		time.Sleep(time.Second)
		if r.current() != nil {
			r.Error("the Job still holds its slot")
		}
	})
}

func TestJobGoesOnWithOnePodWhenKubernetesDeletesItsTwin(t *testing.T) {
	run(t, func(r *rig) {
		r.setPod(waiting, waiting)
		pods := r.k8s.CoreV1().Pods(r.job.Namespace)
		twin, err := pods.Get(r.Context(), "pod", metav1.GetOptions{})
		r.must(err)
		time.Sleep(time.Second)
		twin.UID = "twin"
		twin.Name, twin.CreationTimestamp, twin.DeletionTimestamp = "twin", metav1.Now(), new(metav1.Now())
		twin.Status.ContainerStatuses[0].State = exited(143)
		_, err = pods.Create(r.Context(), twin, metav1.CreateOptions{})
		r.must(err)
		if outcome := kubejob.Read(r.current()).Outcome; outcome != "" {
			r.Errorf("the Job is %s while its first pod is on the way", outcome)
		}
	})
}

func TestJobThatBuildkiteForgetsIsNotTriedAgain(t *testing.T) {
	run(t, func(r *rig) {
		r.losePod()
		r.locked(func() { r.state = "" })
		time.Sleep(acquiredCheckInterval)
		if outcome := kubejob.Read(r.current()).Outcome; outcome != kubejob.Closed {
			r.Errorf("the Job's outcome is %q", outcome)
		}
	})
}

func TestJobThatIsOfferedAgainIsNoLongerHeldToBeOver(t *testing.T) {
	run(t, func(r *rig) {
		r.losePod()
		r.locked(func() { r.state = api.JobFinished })
		time.Sleep(2 * lifecycle.WindDown)

		r.locked(func() { r.state = api.JobReserved })
		r.job.Name, r.job.UID, r.job.CreationTimestamp = "second", "second", metav1.Now()
		r.job.Annotations[kubejob.AttemptAnnotation] = "2"
		_, err := r.k8s.BatchV1().Jobs(r.job.Namespace).Create(r.Context(), r.job, metav1.CreateOptions{})
		r.must(err)
		if r.current() == nil {
			r.Error("the new Job was removed for what Buildkite said before it")
		}
	})
}

func TestJobWhoseLostPodIsNeverCountedIsEnded(t *testing.T) {
	run(t, func(r *rig) {
		r.setPod(waiting, waiting)
		r.deletePod("pod")
		time.Sleep(timeouts.FinishLag)
		if job := kubejob.Read(r.current()); !job.IsExpiring() || job.Outcome != "" {
			r.Fatalf("the Job has %v, want it stopped before it is reported", job.Job.Annotations)
		}
		time.Sleep(timeouts.FinishLag)
		if r.current() != nil {
			r.Error("the Job still holds its slot")
		}
		r.lastSaid(podWasDeleted)
		r.wasReleased(true)
	})
}

func TestDeletedJobGivesBackAJobThatWaits(t *testing.T) {
	run(t, func(r *rig) {
		r.setPod(waiting, waiting)
		r.deleteJob()
		r.wasReleased(true)
		r.lastSaid("Back in line, since nothing has run yet. Job buildkite-uuid was deleted")
		r.wasReleased(true)
	})
}

func TestDeletedJobIsNamedToAJobThatRan(t *testing.T) {
	run(t, func(r *rig) {
		r.locked(func() { r.state = api.JobRunning })
		r.setPod(running, running)
		r.deleteJob()
		r.locked(func() { r.state = api.JobFinished })
		r.deletePod("pod")
		r.lastSaid("Job buildkite-uuid was deleted")
		r.wasReleased(false)
	})
}

// wasReleased checks whether the last call about the job's reservation ended it.
func (r *rig) wasReleased(want bool) {
	r.Helper()
	r.locked(func() {
		if got := len(r.renewals) > 0 && r.renewals[len(r.renewals)-1] == time.Second; got != want {
			r.Errorf("the job was reserved for %v; want it released: %t", r.renewals, want)
		}
	})
}
