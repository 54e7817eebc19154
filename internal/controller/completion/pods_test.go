package completion

import (
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const podWasDeleted = "The pod was deleted."

// deletionOrders are those in which the executor can hear that a pod was deleted and that its Job failed.
var deletionOrders = map[string]func(*rig){
	"pod first": func(r *rig) {
		r.setPod(waiting, waiting)
		r.deletePod("pod")
		time.Sleep(timeouts.FinishLag / 2)
		r.failJob()
	},
	"pod first, of a Job that was resumed": func(r *rig) {
		r.setSuspension(corev1.ConditionFalse)
		r.setPod(running, running)
		r.deletePod("pod")
		r.failJob()
	},
	"Job first": func(r *rig) {
		r.setPod(waiting, waiting)
		r.failJob()
		time.Sleep(timeouts.PodLag / 2)
		r.deletePod("pod")
	},
	"Job before the pod is seen at all": func(r *rig) {
		r.failJob()
		time.Sleep(timeouts.PodLag / 2)
		r.setPod(waiting, waiting)
		r.deletePod("pod")
	},
	"Job between the informer's cache and its handler": func(r *rig) {
		r.setPod(waiting, waiting)
		r.locked(func() { r.deletionLag = time.Second })
		r.deletePod("pod")
		r.failJob()
	},
	"another Job's pod in between": func(r *rig) {
		earlier := &corev1.Pod{Name: "earlier", UID: "earlier-pod", Labels: r.job.Spec.Template.Labels}
		earlier.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Name: "earlier", UID: "earlier", Controller: new(true)}}
		_, err := r.k8s.CoreV1().Pods(r.job.Namespace).Create(r.Context(), earlier, metav1.CreateOptions{})
		r.must(err)
		r.setPod(waiting, waiting)
		r.deletePod("pod")
		r.deletePod("earlier")
		r.failJob()
	},
	"pod before the Job is seen at all": func(r *rig) {
		r.deleteJob()
		r.setPod(waiting, waiting)
		r.deletePod("pod")
		time.Sleep(timeouts.PodLag)
		r.createJob(r.job)
		r.failJob()
	},
}

func TestDeletedPodIsNamedInAnyOrder(t *testing.T) {
	for name, lose := range deletionOrders {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				lose(r)
				r.lastSaid(podWasDeleted)
			})
		})
	}
}

func TestDeletedPodIsNamedToTheRestOfItsGang(t *testing.T) {
	for name, lose := range deletionOrders {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				second := r.formGang()
				lose(r)
				time.Sleep(timeouts.PodLag)
				r.job = second
				why := kubejob.Read(r.current()).StoppedFor
				if why == nil || why.Kind != cause.Regrouping || !strings.Contains(why.Message, podWasDeleted) {
					r.Errorf("the other member was stopped for %+v", why)
				}
			})
		})
	}
}

func TestEvictedPodIsNotBlamedForTheNext(t *testing.T) {
	run(t, func(r *rig) {
		r.setPod(running, running)
		time.Sleep(2 * time.Second)
		r.setSuspension(corev1.ConditionTrue)
		r.deletePod("pod")
		r.setSuspension(corev1.ConditionFalse)
		r.failJob()
		time.Sleep(timeouts.PodLag / 2)
		r.setPod(exited(1), exited(1))
		r.lastSaid("The agent exited with code 1")
	})
}

func TestGangRegroupsThoughBuildkiteIsDown(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"pod never seen": (*rig).failJob,
		"Job never finished": func(r *rig) {
			r.setPod(waiting, waiting)
			r.deletePod("pod")
			r.countFailedPod()
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.locked(func() { r.down = true })
				second := r.formGang()
				lose(r)
				r.job = second
				time.Sleep(timeouts.PodLag)
				if why := kubejob.Read(r.current()).StoppedFor; why == nil || why.Kind != cause.Regrouping {
					r.Errorf("the other member was stopped for %+v", why)
				}
				r.locked(func() { r.down = false })
				time.Sleep(time.Minute) // for what was put off to be sent
			})
		})
	}
}

// formGang makes the rig's Job the first of a gang of two.
func (r *rig) formGang() (second *batchv1.Job) {
	member := func(name string, rank int) *batchv1.Job {
		job := r.job.DeepCopy()
		job.Name, job.UID = name, types.UID(name)
		job.Labels[kubejob.GroupLabel], job.Labels[kubejob.GangLabel] = "group", "gang"
		job.Annotations[kubejob.GroupAnnotation] = kubejob.Encode(kubejob.Group{Gated: true, Members: 2, Rank: rank})
		return job
	}
	r.deleteJob()
	r.job, second = member("first", 0), member("second", 1)
	second.Labels[kubejob.UUIDLabel] = "other"
	r.createJob(r.job)
	r.createJob(second)
	return second
}

func TestFailedJobIsReportedThoughItsPodNeverShowsWhy(t *testing.T) {
	for name, fail := range map[string]func(*rig){
		"pod never ends": func(r *rig) {
			r.setPod(waiting, waiting)
			r.failJob()
		},
		"pod never seen":                     (*rig).failJob,
		"pod never seen, Job never finished": (*rig).countFailedPod,
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				fail(r)
				if outcome := kubejob.Read(r.current()).Outcome; outcome != "" {
					r.Fatalf("the Job's outcome is %q at once", outcome)
				}
				time.Sleep(timeouts.PodLag)
				if kubejob.Read(r.current()).Outcome == "" {
					r.Error("the Job has no outcome")
				}
			})
		})
	}
}

func TestDeletedPodIsKeptForAsLongAsItsJob(t *testing.T) {
	run(t, func(r *rig) {
		r.losePod()
		time.Sleep(time.Minute)
		if job, _ := r.cluster.Job(r.job.UID); job.Pod == nil || !job.PodGone {
			r.Fatal("the pod is forgotten while its Job is there")
		}
		r.deleteJob()
		time.Sleep(time.Hour)
		r.createJob(r.job)
		if job, _ := r.cluster.Job(r.job.UID); job.Pod != nil {
			r.Error("the pod is kept after its Job")
		}
	})
}
