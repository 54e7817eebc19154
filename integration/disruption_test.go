package integration

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// blockedInInit returns the podSpec of a step whose pod stays in an init container until it is released.
func (w *world) blockedInInit(resources string) (settings string, release func()) {
	hold, release := w.latch()
	return fmt.Sprintf(`podSpec: {initContainers: [{name: hold, image: %q, command: [sh, -c, %q], resources: {%s}}]}`,
		image.BusyBox, "trap 'exit 1' TERM; ("+hold+") & wait", resources), release
}

func (w *world) evict(pod corev1.Pod) {
	eviction := &policyv1.Eviction{Name: pod.Name, Namespace: pod.Namespace}
	w.must(w.k8s.PolicyV1().Evictions(w.namespace).Evict(w.Context(), eviction))
}

func (w *world) deletePod(pod corev1.Pod) {
	w.must(w.k8s.CoreV1().Pods(w.namespace).Delete(w.Context(), pod.Name, metav1.DeleteOptions{}))
}

// isReplaced waits for a job to pass in its second pod, with the first's end explained.
func (w *world) isReplaced(uuid, why string) {
	w.Helper()
	w.passesOnce(uuid)
	w.shows(uuid, "Starting another pod, since nothing has run yet. "+why)
	w.hasEvent(uuid, "Replacing")
	w.eventually("the first Job is marked as replaced", func() bool {
		jobs := w.jobsOf(uuid)
		return len(jobs) == 2 && jobs[1].Name == "buildkite-"+uuid+"-2" &&
			kubejob.Read(&jobs[0]).Outcome == kubejob.Replaced && jobs[0].Spec.TTLSecondsAfterFinished != nil
	})
}

func TestEvictedPodIsReplacedAheadOfWaitingJobs(t *testing.T) {
	w := newWorld(t)
	history := w.recordJobs()
	w.start(skipCheckout + "max-in-flight: 1")
	settings, release := w.blockedInInit("")
	uuid := w.step("true", settings)
	pod := w.awaitRunning(uuid, "hold")
	urgent := w.queue(standin.JobSpec{Command: "true", Priority: 9})
	w.shows(urgent, "Waiting for a free slot")

	w.evict(pod)
	w.awaitRunning(uuid, "hold")
	release()
	w.isReplaced(uuid, "The pod was evicted from node")
	w.passes(urgent)
	if created := history.created(); created[1] != uuid || history.peak() != 1 {
		t.Errorf("Jobs were created for %v, up to %d at once", created, history.peak())
	}
}

func TestAttemptsAreLimited(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start(skipCheckout + "max-attempts: 2\njob-ttl: 0s")
		settings, _ := w.blockedInInit("")
		uuid := w.step("true", settings)
		for range 2 {
			w.deletePod(w.awaitRunning(uuid, "hold"))
		}
		w.endsWith(uuid, -1, "None of 2 pods", "The pod was deleted")
		w.awaitNothingLeft(uuid)
	})
}

func TestPreemptedPodIsReplaced(t *testing.T) {
	w := newWorld(t)
	// The node gets one of something that only this test asks for.
	seat := "example.com/" + w.namespace
	nodes, err := w.k8s.CoreV1().Nodes().List(w.Context(), metav1.ListOptions{LabelSelector: "!" + simnode.PoolKey})
	w.must(err)
	oneSeat := fmt.Appendf(nil, `{"status": {"capacity": {%q: "1"}}}`, seat)
	_, err = w.k8s.CoreV1().Nodes().PatchStatus(w.Context(), nodes.Items[0].Name, oneSeat)
	w.must(err)
	classes := w.k8s.SchedulingV1().PriorityClasses()
	high := &schedulingv1.PriorityClass{Name: w.namespace, Value: 1000}
	_, err = classes.Create(w.Context(), high, metav1.CreateOptions{})
	w.must(err)
	t.Cleanup(func() {
		w.must(classes.Delete(context.WithoutCancel(w.Context()), w.namespace, metav1.DeleteOptions{}))
	})

	w.start(skipCheckout)
	settings, release := w.blockedInInit("limits: {" + seat + ": 1}")
	uuid := w.step("true", settings)
	w.awaitRunning(uuid, "hold")
	important := metav1.ObjectMeta{Name: "important"}
	_, err = w.k8s.CoreV1().Pods(w.namespace).Create(w.Context(), &corev1.Pod{ObjectMeta: important, Spec: corev1.PodSpec{
		PriorityClassName: w.namespace, RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{
			Name: "important", Image: image.BusyBox, Command: []string{"true"},
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceName(seat): resource.MustParse("1")}},
		}},
	}}, metav1.CreateOptions{})
	w.must(err)
	w.shows(uuid, "preempted")
	release()
	w.isReplaced(uuid, "The pod was preempted")
}

// mutateFirstPod changes the first pod in the namespace, and no other.
func (w *world) mutateFirstPod(mutate func(*corev1.PodSpec)) {
	var done atomic.Bool
	w.mutatePods(func(pod *corev1.PodSpec) {
		if !done.Swap(true) {
			mutate(pod)
		}
	})
}

func TestPodThatTheKubeletRejectsIsReplaced(t *testing.T) {
	w := newWorld(t)
	nodes, err := w.k8s.CoreV1().Nodes().List(w.Context(), metav1.ListOptions{LabelSelector: "!" + simnode.PoolKey})
	w.must(err)
	w.mutateFirstPod(func(pod *corev1.PodSpec) {
		pod.NodeName = nodes.Items[0].Name
		pod.Containers[0].Resources.Requests = cores(9000)
	})
	w.start(skipCheckout)
	w.isReplaced(w.step("true", ""), "Node "+nodes.Items[0].Name+" turned the pod away (OutOfcpu)")
}

func TestPodOnADeadNodeIsReplaced(t *testing.T) {
	w := newWorld(t)
	// A node with no kubelet, tainted as Kubernetes taints one that has gone silent.
	nodes := w.k8s.CoreV1().Nodes()
	_, err := nodes.Create(w.Context(), &corev1.Node{
		Name: w.namespace, Labels: map[string]string{simnode.PoolKey: w.namespace},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "example.com/dead", Effect: corev1.TaintEffectNoExecute}}},
	}, metav1.CreateOptions{})
	w.must(err)
	t.Cleanup(func() { w.must(nodes.Delete(context.WithoutCancel(w.Context()), w.namespace, metav1.DeleteOptions{})) })
	w.mutateFirstPod(func(pod *corev1.PodSpec) {
		pod.NodeName, pod.TerminationGracePeriodSeconds = w.namespace, new(int64(1))
	})

	w.start(skipCheckout)
	w.isReplaced(w.step("true", ""), "The pod was lost with its node, "+w.namespace)
}

// started queues a job, and waits until its command runs.
func (w *world) started(command, settings string) string {
	uuid := w.step("echo started-$((1+1)); "+command, settings)
	w.shows(uuid, "started-2")
	return uuid
}

// isCutShort waits for a cause to be added to a job that its agent had, and has no other pod.
func (w *world) isCutShort(uuid, cause, text string) {
	w.Helper()
	job := w.shows(uuid, text)
	w.hasEvent(uuid, cause)
	if jobs := w.jobsOf(uuid); job.FinishDetail != "" || len(job.Acquires) != 1 || len(jobs) != 1 {
		w.Errorf("the job is its agent's, but has detail %q, %d agents and %d Jobs", job.FinishDetail, len(job.Acquires), len(jobs))
	}
}

func TestCausesThatTheAgentCannotSee(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout)
	hungry := w.step("tail /dev/zero", `podSpec: {containers: [{name: build, image: "busybox:1.36", resources: {limits: {memory: 128Mi}}}]}`)
	failing := w.step("exit 1", "")
	evicted, late := w.started("sleep 9999", ""), w.started("sleep 9999", "")

	w.evict(w.awaitRunning(evicted, "agent"))
	deadline := []byte(`{"spec": {"activeDeadlineSeconds": 2}}`)
	_, err := w.k8s.BatchV1().Jobs(w.namespace).Patch(w.Context(), "buildkite-"+late, types.MergePatchType, deadline, metav1.PatchOptions{})
	w.must(err)

	w.isCutShort(evicted, "Evicted", "The pod was evicted from node")
	w.isCutShort(late, "Deadline", "The Job reached its deadline of 2s")
	w.isCutShort(hungry, "OutOfMemory", "Container build ran out of memory at its limit of 128Mi")
	if reason := w.await(evicted, "is over", standin.Job.Over).SignalReason; reason != "agent_stop" {
		t.Errorf("the evicted job ended with reason %q", reason)
	}

	w.eventually("the failing job is reported", func() bool { return kubejob.Read(w.awaitJob(failing, batchv1.JobFailed)).Outcome != "" })
	if shown := page(w.buildkite.Job(failing)); strings.Contains(shown, "not at fault") || strings.Contains(shown, "The agent exited") {
		t.Errorf("a command's own failure was put down to the platform:\n%s", shown)
	}
}

func TestNodeLostUnderARunningJob(t *testing.T) {
	w := newControlPlaneWorld(t)
	pool, err := simnode.Start(w.Context(), w.k8s, simnode.Options{Pool: w.namespace, Hold: func(ctx context.Context, _ *corev1.Pod) int {
		<-ctx.Done()
		return 1
	}})
	w.must(err)
	w.mutatePods(pool.Place)
	w.start("")
	uuid := w.step("true", "")
	w.awaitState(uuid, standin.Running)
	w.awaitRunning(uuid, "agent")
	w.must(pool.Stop(w.Context()))
	w.isCutShort(uuid, "NodeLost", "The pod was lost with its node")
	w.awaitJob(uuid, batchv1.JobFailed)
}

func TestJobFinishesWithinTheGracePeriod(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + "finish-on-termination: true\ndefault-termination-grace-period-seconds: 3600")
	hold, release := w.latch()
	finishes := w.started(hold, `podSpec: {containers: [{image: "busybox:1.36"}, {image: "busybox:1.36", command: ["echo second-$((1+1))"]}]}`)
	tooSlow := w.started("sleep 9999", "podSpec: {terminationGracePeriodSeconds: 24}")
	atTheGate := w.step("true", `podSpec: {containers: [{image: "busybox:1.36"}, {image: "`+image.ThrottledRegistry+`/app:3"}]}`)

	for _, uuid := range []string{finishes, tooSlow, atTheGate} {
		w.evict(w.awaitRunning(uuid, "agent"))
	}
	w.shows(atTheGate, "Starting another pod")
	// By the time that one is cancelled, the kubelet has long begun on the other.
	if reason := w.await(tooSlow, "is over", standin.Job.Over).SignalReason; reason != "agent_stop" {
		t.Errorf("the slow job ended with reason %q", reason)
	}
	release()
	w.passes(finishes, "second-2")
}

func TestSharedQueue(t *testing.T) {
	w := newControlPlaneWorld(t)
	const shared = skipCheckout + "shared-queue: true\nshared-queue-give-back-after: 2s\n"
	small := w.start(shared + "id: small\nshared-queue-fail-after: 1h\nresource-classes: {big: {nodeSelector: {size: big}}}")
	unknownClass := w.queue(standin.JobSpec{Command: "true", Tags: []string{"resource_class=gpu"}})
	noRoom := w.queue(standin.JobSpec{Command: "true", Tags: []string{"resource_class=big"}})
	if job := w.shows(unknownClass, "Left for another cluster"); job.ReservedBy != "" {
		t.Error("a job that this cluster cannot run was reserved")
	}
	w.shows(noRoom, "Given back for another cluster to take. Waiting for a node")
	w.await(noRoom, "is offered again", func(j standin.Job) bool { return j.State == standin.Scheduled })
	small.stop()

	// Its Jobs are in a namespace of their own, as if in another cluster.
	w.createNamespace()
	w.start(shared + "id: large\nshared-queue-fail-after: 3s\nresource-classes: {big: {}, gpu: {}}")
	w.passesOnce(unknownClass, noRoom)
	tpu := w.queue(standin.JobSpec{Tags: []string{"resource_class=tpu"}})
	nobodys := w.endsWith(tpu, -1, "Left for another cluster", `no resource class "tpu"`)
	if waited := nobodys.Entered(standin.Finished).Sub(nobodys.Entered(standin.Scheduled)); waited < 3*time.Second {
		t.Errorf("the job was failed after %v, before other clusters had had their time", waited)
	}
}

func TestEvictedJobIsRetriedOnBuildkite(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + "retry-on: [Evicted]\nbuildkite-token: " + standin.DefaultAPIToken)
	hold, release := w.latch()
	evicted, deleted := w.started(hold, ""), w.started(hold, "")
	w.evict(w.awaitRunning(evicted, "agent"))
	w.deletePod(w.awaitRunning(deleted, "agent"))

	retry := w.shows(evicted, "Slipway has retried this job").RetriedIn
	w.eventually("the other is dealt with", func() bool {
		return kubejob.Read(w.awaitJob(deleted, batchv1.JobFailed)).Outcome == kubejob.Closed
	})
	release()
	w.passesOnce(retry)
	if w.buildkite.Job(deleted).RetriedIn != "" {
		t.Error("a job was retried for a cause that is not listed")
	}
}
