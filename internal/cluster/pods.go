package cluster

import (
	"cmp"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// podIndex has the pods that exist and, for each Job, the last that was deleted:
// why a pod was evicted is written on the pod alone, moments before it goes.
type podIndex struct {
	byUID         map[types.UID]*corev1.Pod
	byJob, byUUID index[*corev1.Pod]
	deleted       map[types.UID]deletedPod // by its Job
}

type deletedPod struct {
	pod *corev1.Pod
	at  time.Time
}

func newPodIndex() podIndex {
	return podIndex{
		byUID: map[types.UID]*corev1.Pod{}, byJob: index[*corev1.Pod]{}, byUUID: index[*corev1.Pod]{}, deleted: map[types.UID]deletedPod{},
	}
}

func (x *podIndex) add(pod *corev1.Pod) {
	x.byUID[pod.UID] = pod
	x.byJob.add(string(jobOf(pod)), pod)
	x.byUUID.add(kubejob.UUID(pod), pod)
}

func (x *podIndex) remove(uid types.UID) {
	if pod := x.byUID[uid]; pod != nil {
		delete(x.byUID, uid)
		x.byJob.remove(string(jobOf(pod)), pod)
		x.byUUID.remove(kubejob.UUID(pod), pod)
	}
}

// pruneDeleted drops the deleted pods of Jobs that are gone too. It spares recent ones, whose Jobs may have yet to be seen.
func (x *podIndex) pruneDeleted(before time.Time, exists func(job types.UID) bool) {
	maps.DeleteFunc(x.deleted, func(job types.UID, last deletedPod) bool { return last.at.Before(before) && !exists(job) })
}

// current returns the pod that a Job goes on with, or nil. A Job gets a second when it is resumed,
// and by mistake when the API server dies during a create; Kubernetes then deletes either.
func (x *podIndex) current(job types.UID) (current *corev1.Pod) {
	for _, pod := range x.byJob[string(job)] {
		if current == nil || supersedes(pod, current) {
			current = pod
		}
	}
	return current
}

func supersedes(pod, other *corev1.Pod) bool {
	stays, otherStays := pod.DeletionTimestamp == nil, other.DeletionTimestamp == nil
	if stays != otherStays {
		return stays
	}
	return cmp.Or(pod.CreationTimestamp.Compare(other.CreationTimestamp.Time), cmp.Compare(pod.Name, other.Name)) > 0
}

func jobOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}

func (s *State) onPod(op Op, old, pod *corev1.Pod) Change {
	if old != nil {
		s.pods.remove(old.UID)
	}
	s.pods.remove(pod.UID)
	if op == Deleted {
		s.pods.deleted[jobOf(pod)] = deletedPod{pod: pod, at: s.clock.Now()}
	} else {
		s.pods.add(pod)
	}
	return s.podChange(op, pod)
}

// podChange takes the UUID from the pod's Job if need be: a warm pod is labelled after that.
func (s *State) podChange(op Op, pod *corev1.Pod) Change {
	change := Change{IsPod: true, Op: op, UUID: kubejob.UUID(pod), Gang: pod.Labels[kubejob.GangLabel]}
	if job := s.jobs.byUID[jobOf(pod)]; job != nil && change.UUID == "" {
		change.UUID = job.record.UUID
	}
	return change
}
