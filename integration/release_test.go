package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"uuid"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const (
	chart       = "../charts/slipway"
	releaseName = "ci"
)

// controllerPods selects the pods of the Deployment, since those of jobs have no such label.
var controllerPods = metav1.ListOptions{LabelSelector: "app"}

// helm runs a command on the world's release.
func (w *world) helm(command string, args ...string) string {
	w.Helper()
	out, err := w.tryHelm(command, args...)
	if err != nil {
		w.Fatalf("helm %s: %v\n%s", command, err, out)
	}
	return out
}

func (w *world) tryHelm(command string, args ...string) (string, error) {
	args = append([]string{command, releaseName, "--kubeconfig", w.cluster.Kubeconfig, "--namespace", w.namespace}, args...)
	out, err := exec.CommandContext(w.Context(), w.tool(tool.Helm), args...).CombinedOutput()
	return string(out), err
}

// values returns helm's flag for a file with this YAML.
func (w *world) values(yaml string) string {
	file := filepath.Join(w.TempDir(), "values.yaml")
	w.must(os.WriteFile(file, []byte(yaml), 0o600))
	return "--values=" + file
}

// account returns helm's flag for the world's Buildkite.
func (w *world) account() string {
	return "--set=agentToken=" + standin.DefaultAgentToken + ",config.agent-config.endpoint=" + w.url + "/v3"
}

// controllerImage returns helm's flag for an image of the binary under test.
func (w *world) controllerImage() string {
	files := map[string]image.File{"/slipway": {Source: slipwayBinary()}}
	// The race detector needs libc. ldd fails on a static binary, which needs nothing.
	libraries, _ := exec.CommandContext(w.Context(), "ldd", slipwayBinary()).Output()
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(libraries), -1) {
		files[match[1]] = image.File{Source: match[1]}
	}
	return "--set=image=" + w.pushImage("slipway", image.Spec{Files: files, User: "65532", Entrypoint: []string{"/slipway"}})
}

// awaitController waits for a controller's pod that logs this text, and returns it.
func (w *world) awaitController(text string) (found corev1.Pod) {
	w.Helper()
	pods := w.k8s.CoreV1().Pods(w.namespace)
	w.eventually("a controller's pod logs "+text, func() bool {
		list, err := pods.List(w.Context(), controllerPods)
		w.must(err)
		for _, found = range list.Items {
			log, _ := pods.GetLogs(found.Name, &corev1.PodLogOptions{}).DoRaw(w.Context()) // none until it starts
			if strings.Contains(string(log), text) && found.Status.PodIP != "" && found.DeletionTimestamp == nil {
				return true
			}
		}
		return false
	})
	return found
}

// awaitRollout waits until the Deployment has only ready pods of its latest version.
func (w *world) awaitRollout() {
	w.Helper()
	w.eventually("the rollout is complete", func() bool {
		deployments, err := w.k8s.AppsV1().Deployments(w.namespace).List(w.Context(), metav1.ListOptions{})
		w.must(err)
		pods, err := w.k8s.CoreV1().Pods(w.namespace).List(w.Context(), controllerPods)
		w.must(err)
		d := deployments.Items[0]
		want := *d.Spec.Replicas
		return d.Status.ObservedGeneration == d.Generation &&
			d.Status.UpdatedReplicas == want && d.Status.ReadyReplicas == want && len(pods.Items) == int(want)
	})
}

// forbidTwoControllers fails the test if a controller's pod is made before the last has ended.
func (w *world) forbidTwoControllers() {
	pods := w.k8s.CoreV1().Pods(w.namespace)
	list, err := pods.List(w.Context(), controllerPods)
	w.must(err)
	alive := sets.New[string]()
	for _, pod := range list.Items {
		alive.Insert(pod.Name)
	}
	events, err := watchtools.NewRetryWatcherWithContext(w.Context(), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector = controllerPods.LabelSelector
			return pods.Watch(ctx, o)
		},
	})
	w.must(err)
	done := make(chan struct{})
	w.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for event := range events.ResultChan() {
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				continue
			}
			if event.Type == watch.Deleted || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				alive.Delete(pod.Name)
			} else if alive.Insert(pod.Name).Len() > 1 {
				w.Errorf("controllers overlap: %v", sets.List(alive))
			}
		}
	}()
}

// latch returns a shell command that blocks until open is called.
func (w *world) latch() (command string, open func()) {
	opened, open := context.WithCancel(w.Context())
	path := "/latch/" + uuid.New().String()
	w.mux.HandleFunc(path, func(http.ResponseWriter, *http.Request) { <-opened.Done() })
	return fmt.Sprintf("wget -qO- %s%s", w.url, path), open
}

func (w *world) awaitState(uuid string, state standin.State) {
	w.Helper()
	w.await(uuid, "is "+string(state), func(j standin.Job) bool { return j.State == state })
}

// passesOnce waits for jobs to pass, and checks that no second agent came for any.
func (w *world) passesOnce(uuids ...string) {
	w.Helper()
	for _, uuid := range uuids {
		if job := w.passes(uuid); len(job.Acquires) != 1 {
			w.Errorf("job %s had %d agents", uuid, len(job.Acquires))
		}
	}
}
