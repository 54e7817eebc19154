package cachevolume

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap/zaptest"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/testenv/fakek8s"
)

var claimsResource = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")

// rig is a keeper on a fake cluster, in fake time. It plays Buildkite.
type rig struct {
	*testing.T
	k8s    *fake.Clientset
	cfg    api.Config
	keeper *Keeper
	over   map[string]api.JobState
	// jobs and versions count those made so far.
	jobs, versions int
}

func run(t *testing.T, settings api.Caches, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, k8s: fakek8s.NewClientset(), cfg: api.DefaultConfig(), over: map[string]api.JobState{}}
		r.cfg.Caches = &settings
		r.k8s.PrependReactor("*", claimsResource.Resource, r.version)
		r.keeper = r.start()
		test(r)
	})
}

func gibibytes(n int64) *resource.Quantity { return resource.NewQuantity(n<<30, resource.BinarySI) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// version gives claims the resource versions, and the conflicts, that the fake lacks.
func (r *rig) version(action k8stesting.Action) (handled bool, _ runtime.Object, _ error) {
	r.versions++
	switch action := action.(type) {
	case k8stesting.CreateActionImpl:
		claim := action.Object.(*corev1.PersistentVolumeClaim)
		claim.ResourceVersion, claim.CreationTimestamp = strconv.Itoa(r.versions), metav1.Now()
	case k8stesting.PatchActionImpl:
		stored, err := r.k8s.Tracker().Get(claimsResource, action.Namespace, action.Name)
		if err != nil {
			return true, nil, err
		}
		claim := stored.(*corev1.PersistentVolumeClaim)
		version := claim.ResourceVersion
		r.must(json.Unmarshal(action.Patch, claim))
		if claim.ResourceVersion != version {
			return true, nil, apierrors.NewConflict(claimsResource.GroupResource(), action.Name, nil)
		}
		claim.ResourceVersion = strconv.Itoa(r.versions)
		return true, claim, r.k8s.Tracker().Update(claimsResource, claim, action.Namespace)
	}
	return false, nil, nil
}

func (r *rig) start() *Keeper {
	state, err := cluster.Watch(r.Context(), informers.NewSharedInformerFactory(r.k8s, 0), &r.cfg, clock.RealClock{})
	r.must(err)
	keeper := New(Options{Log: zaptest.NewLogger(r), K8s: r.k8s, Buildkite: r, Config: &r.cfg, Clock: clock.RealClock{}})
	r.must(keeper.Start(r.Context(), state))
	return keeper
}

// startOutOfDate starts a keeper that learns of no change to the claims.
func (r *rig) startOutOfDate() *Keeper {
	r.k8s.PrependWatchReactor(claimsResource.Resource, k8stesting.DefaultWatchReactor(watch.NewFake(), nil))
	return r.start()
}

func (r *rig) States(context.Context, []string) (map[string]api.JobState, error) { return r.over, nil }

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// wish is a job that wants a volume of 1Gi.
type wish struct {
	pipeline, branch, step string
	trust                  match.Trust
	retry                  kubejob.CacheRetry
}

func (r *rig) leaseFrom(keeper *Keeper, w wish) Grant {
	return r.leaseWithContext(r.Context(), keeper, w)
}

func (r *rig) leaseWithContext(ctx context.Context, keeper *Keeper, w wish) Grant {
	r.jobs++
	source := &api.Job{UUID: fmt.Sprint("job-", r.jobs), Pipeline: w.pipeline, Branch: w.branch, StepKey: w.step}
	plan := &admission.Plan{Job: source, Cache: &render.CacheRequest{Name: "go", Trust: w.trust, Size: *gibibytes(1)}}
	job := &batchv1.Job{Name: source.UUID, Annotations: kubejob.Describe(source)}
	return keeper.Lease(ctx, admission.Attempt{Plan: plan, History: kubejob.History{Cache: w.retry}}, job)
}

func (r *rig) lease(w wish, want result) Grant {
	r.Helper()
	grant := r.leaseFrom(r.keeper, w)
	if grant.result != want {
		r.Fatalf("%+v: got %s, want %s: %s", w, grant.result, want, grant.News)
	}
	return grant
}

// launch creates the Job of a grant, with a pod that runs.
func (r *rig) launch(g Grant) (*batchv1.Job, *corev1.Pod) {
	meta := metav1.ObjectMeta{
		Name: g.Lease.Job, Namespace: r.cfg.Namespace, UID: types.UID(g.Lease.Job), Labels: map[string]string{kubejob.UUIDLabel: g.Lease.UUID},
	}
	job, pod := &batchv1.Job{ObjectMeta: meta}, &corev1.Pod{ObjectMeta: meta}
	job.Annotations = map[string]string{kubejob.CacheLeaseAnnotation: kubejob.Encode(g.Lease)}
	pod.UID += "-pod"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: g.Lease.Claim}}
	pod.Spec = corev1.PodSpec{NodeName: "node", Volumes: []corev1.Volume{{VolumeSource: source}}}
	r.must(r.k8s.Tracker().Add(job))
	r.must(r.k8s.Tracker().Add(pod))
	r.pass(time.Second)
	return job, pod
}

func (r *rig) finish(job *batchv1.Job, pod *corev1.Pod) {
	exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: metav1.Now()}}
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodSucceeded, ContainerStatuses: []corev1.ContainerStatus{{Name: kubejob.AgentContainer, State: exit}},
	}
	job.Status = batchv1.JobStatus{Succeeded: 1, Conditions: []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}}
	r.must(r.k8s.Tracker().Update(corev1.SchemeGroupVersion.WithResource("pods"), pod, pod.Namespace))
	r.update(job)
}

func (r *rig) update(job *batchv1.Job) {
	r.must(r.k8s.Tracker().Update(batchv1.SchemeGroupVersion.WithResource("jobs"), job, job.Namespace))
	r.pass(2 * reconcileInterval)
}

// use runs a job to its end, and returns its claim.
func (r *rig) use(w wish, want result) string {
	r.Helper()
	grant := r.lease(w, want)
	r.finish(r.launch(grant))
	return grant.Lease.Claim
}

func (r *rig) exists(claim string) bool {
	_, err := r.k8s.Tracker().Get(claimsResource, r.cfg.Namespace, claim)
	return err == nil
}
