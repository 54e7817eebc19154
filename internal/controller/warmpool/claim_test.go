package warmpool

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap/zaptest"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/testenv/fakek8s"
)

// rig is a pool with one ready pod, on a fake cluster, in fake time.
type rig struct {
	*testing.T
	*Pool
	k8s    *fake.Clientset
	parked *batchv1.Job
}

func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r, cfg := &rig{T: t, k8s: fakek8s.NewClientset()}, api.DefaultConfig()
		cfg.WarmPods = []api.WarmPods{{Count: 1}}
		r.k8s.PrependReactor("create", "jobs", func(action k8stesting.Action) (bool, runtime.Object, error) {
			r.parked = action.(k8stesting.CreateAction).GetObject().(*batchv1.Job)
			r.parked.UID, r.parked.CreationTimestamp = types.UID(r.parked.Name), metav1.Now()
			return false, nil, nil
		})
		state, err := cluster.Watch(t.Context(), informers.NewSharedInformerFactory(r.k8s, 0), &cfg, clock.RealClock{})
		r.must(err)
		r.Pool = New(Options{Log: zaptest.NewLogger(t), K8s: r.k8s, Config: &cfg, Clock: clock.RealClock{}})
		r.must(r.Start(t.Context(), state))
		synctest.Wait()
		r.startPod()
		r.k8s.ClearActions()
		test(r)
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) startPod() {
	pod := &corev1.Pod{ObjectMeta: r.parked.Spec.Template.ObjectMeta, Spec: r.parked.Spec.Template.Spec}
	pod.Name, pod.UID, pod.Spec.NodeName = "pod", "pod", "node"
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(r.parked, batchv1.SchemeGroupVersion.WithKind("Job"))}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, State: running})
	}
	_, err := r.k8s.CoreV1().Pods(r.parked.Namespace).Create(r.Context(), pod, metav1.CreateOptions{})
	r.must(err)
	synctest.Wait()
}

// claimFor reports whether a job got the pod.
func (r *rig) claimFor(uuid string) bool {
	job, err := example(r.Config, r.Config.WarmPods[0])
	r.must(err)
	job.UUID = uuid
	cold, err := render.Job(render.Input{Config: r.Config, Job: job, Attempt: 1})
	r.must(err)
	noToken := func(context.Context, string) []byte { return nil }
	claimed, err := r.Claim(r.Context(), Claimant{Fit: *cold.Fit, Source: job, Cold: cold.Job}, noToken)
	r.must(err)
	return claimed != nil && claimed.Name == r.parked.Name
}

func (r *rig) wrote(want ...string) {
	r.Helper()
	var got []string
	for _, action := range r.k8s.Actions() {
		if action.GetVerb() != "get" {
			got = append(got, action.GetVerb()+" "+action.GetResource().Resource)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("writes (-want +got):\n%s", diff)
	}
}

func TestClaimWritesTheTicketThenTheJobThenThePod(t *testing.T) {
	run(t, func(r *rig) {
		if !r.claimFor("first") || r.claimFor("second") {
			r.Error("want the first job, and only that, to get the pod")
		}
		r.wrote("create secrets", "patch jobs", "patch pods")
	})
}

func TestClaimWhoseAnswerIsLostIsFoundToHaveBeenMade(t *testing.T) {
	run(t, func(r *rig) {
		r.k8s.PrependReactor("patch", "jobs", func(action k8stesting.Action) (bool, runtime.Object, error) {
			_, _, err := k8stesting.ObjectReaction(r.k8s.Tracker())(action)
			return true, nil, errors.Join(err, errors.New("no answer"))
		})
		if !r.claimFor("uuid") {
			r.Error("the job would get a second Job")
		}
		r.wrote("create secrets", "patch jobs", "patch pods")
	})
}

func TestPodThatAnotherLeaderClaimedFirstIsAMiss(t *testing.T) {
	run(t, func(r *rig) {
		r.k8s.PrependReactor("patch", "jobs", func(action k8stesting.Action) (bool, runtime.Object, error) {
			theirs := r.parked.DeepCopy()
			theirs.Labels[kubejob.UUIDLabel] = "theirs"
			r.must(r.k8s.Tracker().Update(action.GetResource(), theirs, theirs.Namespace))
			return true, nil, apierrors.NewConflict(batchv1.Resource("jobs"), theirs.Name, nil)
		})
		if r.claimFor("ours") {
			r.Error("two jobs have one pod")
		}
		r.wrote("create secrets", "patch jobs")
	})
}

func TestPodWhoseTicketIsRefusedIsNotClaimed(t *testing.T) {
	run(t, func(r *rig) {
		r.k8s.PrependReactor("create", "secrets", func(k8stesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(corev1.Resource("secrets"), "", errors.New("exceeded quota"))
		})
		if r.claimFor("uuid") {
			r.Error("the job has a pod that will never hear of it")
		}
		r.wrote("create secrets")
	})
}
