package simnode_test

import (
	"context"
	"crypto/rand"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m, nil)) }

func TestAPodPlaysItsJob(t *testing.T) {
	f := start(t, simnode.Options{Hold: func(context.Context, *corev1.Pod) int { return 3 }})
	uuid := f.buildkite.AddJob(standin.JobSpec{})

	pod := f.awaitPhase(f.createPod(uuid, f.endpoint), corev1.PodSucceeded)
	if job := f.buildkite.Job(uuid); job.ExitStatus == nil || *job.ExitStatus != 3 || job.Log != simnode.LogLine {
		t.Errorf("job = %+v, want exit status 3 and the log line", job)
	}
	if !strings.HasPrefix(pod.Spec.NodeName, f.name) {
		t.Errorf("the pod ran on %s, outside the pool", pod.Spec.NodeName)
	}
	if n := f.buildkite.ConnectedAgents(); n != 0 {
		t.Errorf("%d agents are still connected", n)
	}

	second := f.awaitPhase(f.createPod(uuid, f.endpoint), corev1.PodFailed)
	if code := agentEnd(second).ExitCode; code != 27 {
		t.Errorf("a second agent for the job exited %d, want 27", code)
	}
}

func TestAHeldJobStops(t *testing.T) {
	for reason, stop := range map[string]func(f *fixture, uuid, pod string){
		"cancel": func(f *fixture, uuid, pod string) {
			f.buildkite.Cancel(uuid)
			f.awaitPhase(pod, corev1.PodSucceeded)
		},
		"agent_stop": func(f *fixture, _, pod string) {
			if err := f.pods.Delete(f.t.Context(), pod, metav1.DeleteOptions{}); err != nil {
				f.t.Fatal(err)
			}
			f.eventually(func(ctx context.Context) (bool, error) {
				_, err := f.pods.Get(ctx, pod, metav1.GetOptions{})
				return apierrors.IsNotFound(err), nil
			})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			f := start(t, simnode.Options{Hold: func(ctx context.Context, _ *corev1.Pod) int { <-ctx.Done(); return 0 }})
			uuid := f.buildkite.AddJob(standin.JobSpec{})
			pod := f.createPod(uuid, f.endpoint)
			f.awaitPhase(pod, corev1.PodRunning)
			f.eventually(func(context.Context) (bool, error) { return f.buildkite.Job(uuid).Log != "", nil })

			stop(f, uuid, pod)
			if job := f.buildkite.Job(uuid); !job.Over() || job.Passed() || job.SignalReason != reason {
				t.Errorf("job = %+v, want it ended by %s", job, reason)
			}
		})
	}
}

func TestAPodDeletedOnItsWayAcquiresNothing(t *testing.T) {
	preparing := make(chan struct{})
	f := start(t, simnode.Options{Prepare: func(ctx context.Context, _ *corev1.Pod) { close(preparing); <-ctx.Done() }})
	uuid := f.buildkite.AddJob(standin.JobSpec{})
	name := f.createPod(uuid, f.endpoint)
	<-preparing

	keep := []byte(`{"metadata":{"finalizers":["example.com/keep"]}}`)
	if _, err := f.pods.Patch(t.Context(), name, types.MergePatchType, keep, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := f.pods.Delete(t.Context(), name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	if end := agentEnd(f.awaitPhase(name, corev1.PodFailed)); end.Reason != "ContainerStatusUnknown" || !end.StartedAt.IsZero() {
		t.Errorf("the agent ended as %+v, want it never started", end)
	}
	if acquires := f.buildkite.Job(uuid).Acquires; len(acquires) > 0 {
		t.Errorf("agents asked for the job: %+v", acquires)
	}
}

func TestARunningPodThatIsMarkedUnreadyRecovers(t *testing.T) {
	f := start(t, simnode.Options{Hold: func(ctx context.Context, _ *corev1.Pod) int { <-ctx.Done(); return 0 }})
	name := f.createPod(f.buildkite.AddJob(standin.JobSpec{}), f.endpoint)
	f.awaitPhase(name, corev1.PodRunning)

	unready := []byte(`{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`)
	if _, err := f.pods.Patch(t.Context(), name, types.StrategicMergePatchType, unready, metav1.PatchOptions{}, "status"); err != nil {
		t.Fatal(err)
	}
	f.eventually(func(ctx context.Context) (bool, error) {
		pod, err := f.pods.Get(ctx, name, metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}), err
	})
}

func TestThereIsNoDefaultEndpoint(t *testing.T) {
	f := start(t, simnode.Options{})
	pod := f.awaitPhase(f.createPod(f.buildkite.AddJob(standin.JobSpec{}), ""), corev1.PodFailed)
	if message := agentEnd(pod).Message; !strings.Contains(message, "set BUILDKITE_AGENT_ENDPOINT") {
		t.Errorf("the agent ended with %q, want it to name the variable", message)
	}
}

func TestAPoolRunsManyPods(t *testing.T) {
	const jobs = 200
	f := start(t, simnode.Options{})
	for range jobs {
		f.createPod(f.buildkite.AddJob(standin.JobSpec{}), f.endpoint)
	}
	f.eventually(func(ctx context.Context) (bool, error) {
		done, err := f.pods.List(ctx, metav1.ListOptions{LabelSelector: "pool=" + f.name, FieldSelector: "status.phase=Succeeded"})
		return err == nil && len(done.Items) == jobs, err
	})
	for _, job := range f.buildkite.Jobs() {
		if !job.Passed() {
			t.Errorf("job %s is %s, want it passed", job.UUID, job.State)
		}
	}
}

// A fixture is a pool, a Buildkite, and a Secret with its token.
type fixture struct {
	t         *testing.T
	name      string
	pool      *simnode.Pool
	pods      typedcorev1.PodInterface
	buildkite *standin.Server
	endpoint  string
}

func start(t *testing.T, options simnode.Options) *fixture {
	t.Parallel()
	cluster, err := sandbox.Current()
	if err != nil {
		t.Fatal(err)
	}
	client := kubernetes.NewForConfigOrDie(cluster.Config)
	f := &fixture{
		t:         t,
		name:      strings.ToLower(rand.Text()),
		pods:      client.CoreV1().Pods(metav1.NamespaceDefault),
		buildkite: standin.New(standin.Options{}),
	}
	server := httptest.NewServer(f.buildkite)
	t.Cleanup(server.Close)
	f.endpoint = server.URL + "/v3"

	if _, err := client.CoreV1().Secrets(metav1.NamespaceDefault).Create(t.Context(), &corev1.Secret{
		Name:       f.name,
		StringData: map[string]string{"token": standin.DefaultAgentToken},
	}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	options.Pool, options.Nodes = f.name, 2
	f.pool, err = simnode.Start(t.Context(), client, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.pool.Stop(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return f
}

func (f *fixture) createPod(uuid, endpoint string) (name string) {
	pod := &corev1.Pod{
		GenerateName: "job-", Labels: map[string]string{"pool": f.name},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{
			{Name: "agent", Image: "agent", Env: []corev1.EnvVar{
				{Name: "BUILDKITE_AGENT_ACQUIRE_JOB", Value: uuid},
				{Name: "BUILDKITE_AGENT_ENDPOINT", Value: endpoint},
				{Name: "BUILDKITE_AGENT_TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
					Name: f.name, Key: "token",
				}}},
			}},
			{Name: "command", Image: "command"},
		}},
	}
	f.pool.Place(&pod.Spec)
	pod, err := f.pods.Create(f.t.Context(), pod, metav1.CreateOptions{})
	if err != nil {
		f.t.Fatal(err)
	}
	return pod.Name
}

func (f *fixture) awaitPhase(name string, phase corev1.PodPhase) (pod *corev1.Pod) {
	f.t.Helper()
	f.eventually(func(ctx context.Context) (done bool, err error) {
		pod, err = f.pods.Get(ctx, name, metav1.GetOptions{})
		return err == nil && pod.Status.Phase == phase, err
	})
	return pod
}

func (f *fixture) eventually(condition wait.ConditionWithContextFunc) {
	f.t.Helper()
	if err := wait.PollUntilContextTimeout(f.t.Context(), 200*time.Millisecond, 2*time.Minute, true, condition); err != nil {
		f.t.Fatal(err)
	}
}

func agentEnd(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	return pod.Status.ContainerStatuses[0].State.Terminated
}
