package integration

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/cli/local/gitserver"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const (
	// patience bounds every wait. It only decides how soon a broken test fails.
	patience = 3 * time.Minute
	greeting = "hello from the checkout"
)

// world is one test's namespace, Buildkite and git repository.
type world struct {
	*testing.T
	cluster   *sandbox.Cluster
	k8s       kubernetes.Interface
	namespace string
	source    string // the back end that controllers use

	buildkite *standintest.Server
	git       *gitserver.Server
	repoDir   string
	mux       *http.ServeMux
	url       string // of mux, for pods too
}

// eachSource runs a test with real pods through each back end.
func eachSource(t *testing.T, test func(*world)) {
	t.Parallel()
	for _, source := range []string{"stacks", "graphql"} {
		t.Run(source, func(t *testing.T) {
			w := newWorld(t)
			w.source = source
			test(w)
		})
	}
}

// newWorld is for a test that needs real pods.
func newWorld(t *testing.T) *world {
	t.Helper()
	sandbox.RequireRealNode(t)
	return newControlPlaneWorld(t)
}

// newControlPlaneWorld is for a test that runs on simulated nodes too.
func newControlPlaneWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{T: t, source: "stacks", buildkite: standintest.New(standin.Options{}), mux: http.NewServeMux(), repoDir: t.TempDir()}
	var err error
	w.cluster, err = sandbox.Current()
	w.must(err)
	w.k8s, err = kubernetes.NewForConfig(w.cluster.Config)
	w.must(err)

	_, err = gitserver.Create(t.Context(), w.repoDir, map[string]string{"hello.txt": greeting + "\n"})
	w.must(err)
	w.git, err = gitserver.New(t.Context(), w.repoDir)
	w.must(err)
	w.mux.Handle("/repo.git/", w.git)
	w.mux.Handle("/", w.buildkite)
	w.url = w.serve(w.mux)
	t.Cleanup(func() { w.buildkite.SetFault(nil) })

	w.createNamespace()
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// serve returns a URL at which both the test and pods reach handler.
func (w *world) serve(handler http.Handler) string {
	listener, err := net.Listen("tcp", net.JoinHostPort(w.cluster.NodeIP, "0"))
	w.must(err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	w.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func (w *world) createNamespace() {
	meta := metav1.ObjectMeta{GenerateName: "test-"}
	namespace, err := w.k8s.CoreV1().Namespaces().Create(w.Context(), &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
	w.must(err)
	w.namespace = namespace.Name
	w.Cleanup(func() {
		ctx := context.WithoutCancel(w.Context())
		if w.Failed() {
			w.describePods(ctx)
		}
		w.must(w.k8s.CoreV1().Namespaces().Delete(ctx, namespace.Name, metav1.DeleteOptions{}))
	})
	w.createSecret("buildkite-agent-token", map[string]string{"BUILDKITE_AGENT_TOKEN": standin.DefaultAgentToken})
	w.eventually("the namespace has its service account", func() bool {
		_, err := w.k8s.CoreV1().ServiceAccounts(w.namespace).Get(w.Context(), "default", metav1.GetOptions{})
		return err == nil
	})
}

func (w *world) createSecret(name string, data map[string]string) {
	secret := &corev1.Secret{Name: name, StringData: data}
	_, err := w.k8s.CoreV1().Secrets(w.namespace).Create(w.Context(), secret, metav1.CreateOptions{})
	w.must(err)
}

func (w *world) describePods(ctx context.Context) {
	const mostPods = 3
	pods, err := w.k8s.CoreV1().Pods(w.namespace).List(ctx, metav1.ListOptions{Limit: mostPods})
	w.must(err)
	for _, pod := range pods.Items {
		status, _ := yaml.Marshal(pod.Status)
		w.Logf("pod %s:\n%s", pod.Name, status)
		for _, c := range append(pod.Spec.InitContainers, pod.Spec.Containers...) {
			options := &corev1.PodLogOptions{Container: c.Name, TailLines: new(int64(30))}
			log, _ := w.k8s.CoreV1().Pods(w.namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			w.Logf("log of %s:\n%s", c.Name, log)
		}
	}
}

func (w *world) eventually(what string, condition func() bool) {
	w.Helper()
	holds := func(context.Context) (bool, error) { return condition(), nil }
	err := wait.PollUntilContextTimeout(w.Context(), 100*time.Millisecond, patience, true, holds)
	if err != nil {
		w.Fatalf("waiting until %s: %v", what, err)
	}
}

// step queues a job. settings is the YAML of its kubernetes plugin, if it has one.
func (w *world) step(command, settings string) string {
	return w.queue(standin.JobSpec{Command: command, Plugins: w.plugins(settings)})
}

func (w *world) queue(spec standin.JobSpec) string {
	if spec.Repo == "" {
		spec.Repo = w.url + "/repo.git"
	}
	return w.buildkite.AddJob(spec)
}

func (w *world) plugins(settings string) string {
	if settings == "" {
		return ""
	}
	value, err := yaml.YAMLToJSON([]byte(settings))
	w.must(err)
	list, err := json.Marshal([]map[string]json.RawMessage{{plugin.Source: value}})
	w.must(err)
	return string(list)
}

// await returns a job's record once it meets a condition.
func (w *world) await(uuid, what string, condition func(standin.Job) bool) standin.Job {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), patience)
	defer cancel()
	job, err := w.buildkite.Wait(ctx, uuid, condition)
	if err != nil {
		w.Fatalf("waiting until the job %s: it is %s, and its page shows:\n%s", what, job.State, page(job))
	}
	return job
}

// passes waits for a job to pass with each of these texts on its page.
func (w *world) passes(uuid string, texts ...string) standin.Job {
	w.Helper()
	return w.endsWith(uuid, 0, texts...)
}

func (w *world) endsWith(uuid string, exitStatus int, texts ...string) standin.Job {
	w.Helper()
	job := w.await(uuid, "is over", standin.Job.Over)
	if job.ExitStatus == nil {
		w.Fatalf("the job is %s with no exit status, want %d; its page shows:\n%s", job.State, exitStatus, page(job))
	}
	if *job.ExitStatus != exitStatus {
		w.Fatalf("exit status %d, want %d; the page shows:\n%s", *job.ExitStatus, exitStatus, page(job))
	}
	w.contains("the job's page", page(job), texts...)
	return job
}

func (w *world) contains(what, text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// page is everything that the build page shows of a job.
func page(job standin.Job) string {
	var parts []string
	for _, n := range job.Notifications {
		parts = append(parts, n.Detail)
	}
	return strings.Join(append(parts, strings.ReplaceAll(job.Log, "\r", ""), job.FinishDetail), "\n")
}

func ofJob(uuid string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: kubejob.UUIDLabel + "=" + uuid}
}

func (w *world) jobsOf(uuid string) []batchv1.Job {
	list, err := w.k8s.BatchV1().Jobs(w.namespace).List(w.Context(), ofJob(uuid))
	w.must(err)
	return list.Items
}

func (w *world) podsOf(uuid string) []corev1.Pod {
	list, err := w.k8s.CoreV1().Pods(w.namespace).List(w.Context(), ofJob(uuid))
	w.must(err)
	return list.Items
}

// awaitJob waits until a job's only Job has a condition, and returns it.
func (w *world) awaitJob(uuid string, condition batchv1.JobConditionType) *batchv1.Job {
	w.Helper()
	var jobs []batchv1.Job
	w.eventually("the Job is "+string(condition), func() bool {
		jobs = w.jobsOf(uuid)
		return len(jobs) == 1 && kubejob.Condition(&jobs[0], condition) != nil
	})
	return &jobs[0]
}

// awaitRunning waits until a container of a job's pod runs, and returns the pod.
func (w *world) awaitRunning(uuid, container string) (found corev1.Pod) {
	w.Helper()
	w.eventually(container+" runs", func() bool {
		for _, found = range w.podsOf(uuid) {
			for _, s := range append(found.Status.InitContainerStatuses, found.Status.ContainerStatuses...) {
				if s.Name == container && s.State.Running != nil && found.DeletionTimestamp == nil {
					return true
				}
			}
		}
		return false
	})
	return found
}

func (w *world) awaitNothingLeft(uuid string) {
	w.Helper()
	w.eventually("the job's Job and pod are gone", func() bool { return len(w.jobsOf(uuid))+len(w.podsOf(uuid)) == 0 })
}
