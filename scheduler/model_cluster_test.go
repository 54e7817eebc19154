package scheduler

import (
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// These are the model's Job controller, kubelet and agents.

type modelPod struct {
	*corev1.Pod
	launched, hasJob, nodeIsDead bool
}

func (p *modelPod) ended() bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

func (m *model) tickCluster() {
	for _, name := range slices.Sorted(maps.Keys(m.jobs)) {
		m.tickJob(m.jobs[name])
	}
	for _, name := range slices.Sorted(maps.Keys(m.pods)) {
		m.tickPod(m.pods[name])
	}
}

func podName(job *batchv1.Job) string { return job.Name + "-" + string(job.UID) }

func (m *model) tickJob(job *batchv1.Job) {
	p := m.pods[podName(job)]
	switch ttl := job.Spec.TTLSecondsAfterFinished; {
	case kubejob.Finished(job):
		if ttl != nil && time.Since(kubejob.Read(job).FinishedAt()) >= time.Duration(*ttl)*time.Second {
			m.deleteJob(job)
		}
	case job.Status.StartTime == nil:
		job.Status.StartTime = new(metav1.Now())
		m.publish("jobs", watch.Modified, job)
		m.createPod(job)
	case p == nil || p.ended():
		end := batchv1.JobCondition{Type: batchv1.JobComplete, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
		if p == nil || p.Status.Phase == corev1.PodFailed {
			end.Type, job.Status.Failed = batchv1.JobFailed, 1
		}
		job.Status.Conditions = append(job.Status.Conditions, end)
		m.publish("jobs", watch.Modified, job)
	case kubejob.Read(job).IsExpiring():
		m.deletePod(p, 60)
	}
}

func (m *model) deleteJob(job *batchv1.Job) {
	delete(m.jobs, job.Name)
	m.publish("jobs", watch.Deleted, job)
	if p := m.pods[podName(job)]; p != nil {
		m.deletePod(p, 60)
	}
}

func (m *model) createPod(job *batchv1.Job) {
	template := job.Spec.Template.DeepCopy()
	p := &modelPod{Pod: &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}}
	p.Name, p.Namespace, p.UID, p.CreationTimestamp, p.Spec.NodeName = podName(job), job.Namespace, job.UID+"-pod", metav1.Now(), "node"
	p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	m.pods[p.Name] = p
	m.publish("pods", watch.Added, p.Pod)
}

func (m *model) deletePod(p *modelPod, grace int64) {
	switch {
	case grace == 0 || p.ended():
		delete(m.pods, p.Name)
		m.publish("pods", watch.Deleted, p.Pod)
	case p.DeletionTimestamp == nil || grace < *p.DeletionGracePeriodSeconds:
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(metav1.NewTime(time.Now().Add(time.Duration(grace)*time.Second))), &grace
		m.publish("pods", watch.Modified, p.Pod)
	}
}

func (m *model) tickPod(p *modelPod) {
	job := m.queued[kubejob.UUID(p)]
	switch {
	case p.nodeIsDead:
	case p.ended():
		if p.DeletionTimestamp != nil {
			m.deletePod(p, 0)
		}
	case p.DeletionTimestamp != nil && p.hasJob:
		job.end()
		m.setContainers(p, corev1.PodFailed, exited(0), exited(255))
	case p.DeletionTimestamp != nil:
		m.setContainers(p, corev1.PodFailed, exited(143), exited(143))
	case m.chance(0.02):
		job.mishaps++
		p.nodeIsDead = m.chance(0.3)
		if p.nodeIsDead && p.hasJob {
			job.lostAt = time.Now().Add(3 * time.Minute)
		}
		m.deletePod(p, 60)
	case !m.chance(0.3) && !m.calm: // things take their time
	default:
		m.advance(p, job)
	}
}

func (m *model) advance(p *modelPod, job *modelJob) {
	switch {
	case job.Env["BUILDKITE_IMAGE"] != "":
		missing := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}}
		p.Status.Phase = corev1.PodPending
		p.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: "agent", State: running}, {Name: "checkout", State: running}, {Name: "container-0", State: missing},
		}
		m.publish("pods", watch.Modified, p.Pod)
	case !p.launched:
		p.launched = true
		now := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
		m.setContainers(p, corev1.PodRunning, now, now)
	case p.hasJob:
		job.passed = job.state == api.JobRunning
		job.end()
		m.setContainers(p, corev1.PodSucceeded, exited(0), exited(0))
	case job.state.Waiting():
		p.hasJob, job.state = true, api.JobRunning
	default:
		m.setContainers(p, corev1.PodFailed, exited(27), exited(1))
	}
}

func (m *model) setContainers(p *modelPod, phase corev1.PodPhase, agent, workers corev1.ContainerState) {
	p.Status.Phase = phase
	p.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "agent", State: agent},
		{Name: "checkout", State: workers},
		{Name: "container-0", State: workers},
	}
	m.publish("pods", watch.Modified, p.Pod)
}

var running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}

func exited(code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.Now()}}
}
