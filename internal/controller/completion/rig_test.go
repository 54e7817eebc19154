package completion

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap/zaptest"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/reservation"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/fault"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/testenv/fakek8s"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

// rig is an executor of one job on a fake cluster, in fake time. It
// plays Buildkite, the Job controller and the kubelet.
type rig struct {
	*testing.T
	k8s     *fake.Clientset
	job     *batchv1.Job
	cluster *cluster.State
	*reservation.Tracker
	pods int // how many there have been

	mu       sync.Mutex
	state    api.JobState
	down     bool
	failures []string
	notices  []api.Notification
	renewals []time.Duration
	// deletionLag is how long after a pod leaves its informer's cache the executor is told.
	deletionLag time.Duration
}

// ownCheckout makes a failure of the checkout's container the step's, and not the installation's.
var ownCheckout = map[string]string{"BUILDKITE_PLUGINS": `[{"` + plugin.Source + `": {"checkout": {"cloneFlags": "-v"}}}]`}

func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, k8s: fakek8s.NewClientset(), state: api.JobReserved}
		cfg := api.DefaultConfig()
		r.Tracker = reservation.NewTracker(r.reserve, clock.RealClock{}, time.Duration(cfg.ReservationExpirySeconds)*time.Second)
		rendered, err := render.Job(render.Input{Config: &cfg, Job: &api.Job{UUID: "uuid", Env: ownCheckout}, Attempt: 1})
		r.must(err)
		job := rendered.Job
		job.UID, job.ResourceVersion, job.CreationTimestamp = types.UID(job.Name), "1", metav1.Now()
		r.versionPatches()
		r.job, err = r.k8s.BatchV1().Jobs(job.Namespace).Create(t.Context(), job, metav1.CreateOptions{})
		r.must(err)

		factory := informers.NewSharedInformerFactory(r.k8s, 0)
		factory.InformerFor(&corev1.Pod{}, func(k8s kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
			return laggingPods{coreinformers.NewPodInformer(k8s, job.Namespace, resync, cache.Indexers{}), r}
		})
		r.cluster, err = cluster.Watch(t.Context(), factory, &cfg, clock.RealClock{})
		r.must(err)
		log := zaptest.NewLogger(t)
		_, err = Start(t.Context(), Options{
			Log: log, K8s: r.k8s, Buildkite: r, Config: &cfg, Clock: clock.RealClock{},
			State: r.cluster, Faults: fault.NewTracker(log, clock.RealClock{}),
		})
		r.must(err)
		synctest.Wait()
		test(r)
	})
}

// laggingPods stretches the moment between a deletion from an informer's cache and the call to its handler.
type laggingPods struct {
	cache.SharedIndexInformer
	rig *rig
}

func (p laggingPods) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return p.SharedIndexInformer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: handler.OnAdd, UpdateFunc: handler.OnUpdate,
		DeleteFunc: func(pod any) {
			p.rig.mu.Lock()
			lag := p.rig.deletionLag
			p.rig.mu.Unlock()
			time.Sleep(lag)
			handler.OnDelete(pod)
		},
	})
}

// versionPatches has each patch advance the Job's version, which the fake does
// not, and by which the executor knows that its cache is behind.
func (r *rig) versionPatches() {
	version := 1
	r.k8s.PrependReactor("patch", "jobs", func(action k8stesting.Action) (bool, runtime.Object, error) {
		patch := action.(k8stesting.PatchActionImpl)
		version++
		patch.Patch = bytes.Replace(patch.Patch, []byte(`"metadata":{`), fmt.Appendf(nil, `"metadata":{"resourceVersion":"%d",`, version), 1)
		return k8stesting.ObjectReaction(r.k8s.Tracker())(patch)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// locked runs f once all is quiet.
func (r *rig) locked(f func()) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

var (
	running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{
		StartedAt: metav1.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), // when fake time begins
	}}
	waiting = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
)

func exited(code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, FinishedAt: metav1.Now()}}
}

func unstartable() corev1.ContainerState {
	state := exited(128)
	state.Terminated.Reason = "StartError"
	return state
}

// setPod gives the Job a pod whose agent and workers are in these states.
func (r *rig) setPod(agent, workers corev1.ContainerState) {
	pod := &corev1.Pod{ObjectMeta: *r.job.Spec.Template.ObjectMeta.DeepCopy(), Spec: r.job.Spec.Template.Spec}
	pod.Spec.NodeName = "node"
	pod.Name, pod.Namespace, pod.CreationTimestamp = "pod", r.job.Namespace, *cmp.Or(r.job.Status.StartTime, &r.job.CreationTimestamp)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(r.job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: "agent", State: agent},
		{Name: "checkout", State: workers},
		{Name: "container-0", State: workers},
	}
	pods := r.k8s.CoreV1().Pods(pod.Namespace)
	pod.UID = types.UID(fmt.Sprint("pod-", r.pods))
	_, err := pods.Update(r.Context(), pod, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		r.pods++
		pod.UID = types.UID(fmt.Sprint("pod-", r.pods))
		_, err = pods.Create(r.Context(), pod, metav1.CreateOptions{})
	}
	r.must(err)
	synctest.Wait()
}

// losePod deletes a pod whose agent never had the job, and fails its Job.
func (r *rig) losePod() {
	r.setPod(exited(143), exited(143))
	r.deletePod("pod")
	time.Sleep(timeouts.FinishLag / 2)
	r.failJob()
	if outcome := kubejob.Read(r.current()).Outcome; outcome != kubejob.Retrying {
		r.Fatalf("the Job's outcome is %q", outcome)
	}
}

func (r *rig) createJob(job *batchv1.Job) {
	_, err := r.k8s.BatchV1().Jobs(job.Namespace).Create(r.Context(), job, metav1.CreateOptions{})
	r.must(err)
	synctest.Wait()
}

func (r *rig) deleteJob() {
	r.must(r.k8s.BatchV1().Jobs(r.job.Namespace).Delete(r.Context(), r.job.Name, metav1.DeleteOptions{}))
	synctest.Wait()
}

func (r *rig) deletePod(name string) {
	r.must(r.k8s.CoreV1().Pods(r.job.Namespace).Delete(r.Context(), name, metav1.DeleteOptions{}))
	synctest.Wait()
}

// lastSaid checks the latest notification, once there has been time to send it.
func (r *rig) lastSaid(want string) {
	r.Helper()
	time.Sleep(time.Minute)
	r.locked(func() {
		if len(r.notices) == 0 || !strings.Contains(r.notices[len(r.notices)-1].Detail, want) {
			r.Errorf("the last notification lacks %q: %v", want, r.notices)
		}
	})
}

func (r *rig) failJob() {
	job := r.current()
	job.Status.Failed = 1
	failed := batchv1.JobCondition{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	job.Status.Conditions = append(job.Status.Conditions, failed)
	_, err := r.k8s.BatchV1().Jobs(job.Namespace).UpdateStatus(r.Context(), job, metav1.UpdateOptions{})
	r.must(err)
}

// countFailedPod leaves the Job unfinished.
func (r *rig) countFailedPod() {
	job := r.current()
	job.Status.Failed = 1
	_, err := r.k8s.BatchV1().Jobs(job.Namespace).UpdateStatus(r.Context(), job, metav1.UpdateOptions{})
	r.must(err)
}

// setSuspension suspends or resumes the Job, and has its status show it.
func (r *rig) setSuspension(status corev1.ConditionStatus) {
	job := r.current()
	job.Spec.Suspend = new(status == corev1.ConditionTrue)
	job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: status}}
	if status == corev1.ConditionFalse {
		job.Status.StartTime = new(metav1.Now())
		r.job.Status.StartTime = job.Status.StartTime
	}
	_, err := r.k8s.BatchV1().Jobs(job.Namespace).Update(r.Context(), job, metav1.UpdateOptions{})
	r.must(err)
	synctest.Wait()
}

// refusePod does what the Job controller does when it cannot create the pod.
func (r *rig) refusePod(message string) {
	event := &corev1.Event{
		Name: "refusal", Namespace: r.job.Namespace,
		InvolvedObject: corev1.ObjectReference{Kind: "Job", Namespace: r.job.Namespace, Name: r.job.Name, UID: r.job.UID},
		Reason:         "FailedCreate", Message: message, LastTimestamp: metav1.Now(),
	}
	events := r.k8s.CoreV1().Events(event.Namespace)
	_, err := events.Update(r.Context(), event, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = events.Create(r.Context(), event, metav1.CreateOptions{})
	}
	r.must(err)
}

// current returns the Job as it is now, or nil if it is gone.
func (r *rig) current() *batchv1.Job {
	synctest.Wait()
	job, err := r.k8s.BatchV1().Jobs(r.job.Namespace).Get(r.Context(), r.job.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	r.must(err)
	return job
}

func (r *rig) IssueToken(context.Context, string) (api.JobToken, error) {
	return api.JobToken{}, errors.ErrUnsupported
}

func (r *rig) CanReserve() bool { return true }

func (r *rig) EnsureReserved(context.Context, string) (time.Duration, error) { return time.Minute, nil }

func (r *rig) Retry(context.Context, string, api.RetryRule) (bool, error) { return false, nil }

func (r *rig) reserve(_ context.Context, uuids []string, d time.Duration) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.renewals = append(r.renewals, d)
	return uuids, nil
}

func (r *rig) States(context.Context, []string) (map[string]api.JobState, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		return nil, errors.New("no answer")
	}
	return map[string]api.JobState{"uuid": r.state}, nil
}

func (r *rig) Fail(_ context.Context, _ *api.Job, message string, _ int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state, r.failures = api.JobFinished, append(r.failures, message)
	return nil
}

func (*rig) Annotate(context.Context, string, api.Annotation) error { return api.ErrNoAPIToken }

func (r *rig) Notify(_ context.Context, notifications []api.Notification) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		return context.DeadlineExceeded
	}
	r.notices = append(r.notices, notifications...)
	return nil
}
