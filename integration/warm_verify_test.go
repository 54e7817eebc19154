package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// startLearning starts a controller with a budget of one pod.
func (w *world) startLearning(config string) (_ *process, metricsURL string) {
	port := w.freePort()
	return w.start(config + "debug: true\nwarm-budget: {pods: 1}\nprometheus-port: " + port), "http://127.0.0.1:" + port + "/metrics"
}

var resultLine = regexp.MustCompile(`result=<[^$>]*>`)

// expectSameResult runs step with warm pods and with warm: false, and expects both jobs to print result=<expected>.
// settings is the block YAML of the step's plugin. It reports whether the first job ran in idlePod.
func (w *world) expectSameResult(idlePod corev1.Pod, step standin.JobSpec, settings, expected string) (isHit bool) {
	w.Helper()
	step.Plugins = w.plugins(settings)
	uuid := w.queue(step)
	isHit = w.ranIn(idlePod, uuid)
	step.Plugins = w.plugins(settings + "\nwarm: false")
	actual, baseline := resultLine.FindString(page(w.buildkite.Job(uuid))), resultLine.FindString(page(w.passes(w.queue(step))))
	if actual != baseline || actual != "result=<"+expected+">" {
		w.Errorf("the job printed %q, and %q with warm: false; expected <%s>", actual, baseline, expected)
	}
	return isHit
}

const printVersion = `echo "result=<$(cat /version)>"`

func (w *world) pushVersion(version string) (name string) {
	return w.pushImage("app:v2", image.Spec{Base: image.BusyBox, Files: map[string]image.File{"/version": {Content: version}}})
}

func TestLearnedPodRunsTheCurrentImageOfATag(t *testing.T) {
	w := newWorld(t)
	_, metrics := w.startLearning(skipCheckout)
	step := standin.JobSpec{Command: printVersion, Image: w.pushVersion("old")}
	w.teach(step)
	stale := w.awaitLearned(metrics)
	w.pushVersion("new")
	w.expectSameResult(stale, step, "", "new")
	if !w.expectSameResult(w.awaitLearned(metrics, stale), step, "", "new") {
		t.Error("the job got a new pod although the tag is unchanged")
	}
}

func TestListedImageIsVerifiedOnlyIfTheStepStatesAlways(t *testing.T) {
	t.Parallel()
	for expected, settings := range map[string]string{
		"old": "",
		"new": "podSpecPatch: {containers: [{name: container-0, imagePullPolicy: Always}]}",
	} {
		t.Run(expected, func(t *testing.T) {
			w := newWorld(t)
			step := standin.JobSpec{Command: printVersion, Image: w.pushVersion("old"), Plugins: w.plugins(settings)}
			_, first, metrics := w.startWarm(skipCheckout + fmt.Sprintf("warm-pods: [{count: 1, step: {image: %q}}]", step.Image))
			if !w.ranIn(first, w.queue(step), "result=<old>") {
				t.Error("the job got a new pod although the tag is unchanged")
			}
			w.awaitParked(1, first)
			w.eventually("the next pod is ready", func() bool { return strings.Contains(w.get(metrics), `state="ready"} 1`) })
			w.pushVersion("new")
			w.passes(w.queue(step), "result=<"+expected+">")
		})
	}
}

func TestLearnedPodHasTheCurrentConfigMapsAndSecrets(t *testing.T) {
	w := newWorld(t)
	ctx, core := w.Context(), w.k8s.CoreV1()
	createConfigMap := func(name, key string) error {
		configMap := &corev1.ConfigMap{Name: name, Data: map[string]string{key: "1"}}
		_, err := core.ConfigMaps(w.namespace).Create(ctx, configMap, metav1.CreateOptions{})
		return err
	}
	patch := func(resource, name, body string) func() error {
		return func() error {
			request := core.RESTClient().Patch(types.MergePatchType).Namespace(w.namespace).Resource(resource).Name(name)
			return request.Body([]byte(body)).Do(ctx).Error()
		}
	}
	w.must(createConfigMap("settings", "A"))
	w.createSecret("env", map[string]string{"B": "1"})
	w.createSecret("file", map[string]string{"key": "1"})
	const settings = `
podSpecPatch:
  volumes: [{name: files, projected: {sources: [secret: {name: file}]}}]
  containers:
    - name: container-0
      envFrom: [configMapRef: {name: settings}, configMapRef: {name: extra, optional: true}]
      env: [{name: B, valueFrom: {secretKeyRef: {name: env, key: B}}}]
      volumeMounts: [{name: files, mountPath: /key, subPath: key}]`
	const command = `echo "result=<$A $B $(cat /key) ${C:-unset}>"`
	step := standin.JobSpec{Command: command, Image: image.BusyBox, Plugins: w.plugins(settings)}
	_, metrics := w.startLearning(skipCheckout)
	w.teach(step)
	var previous []corev1.Pod
	for _, test := range []struct {
		name     string
		change   func() error
		expected string
	}{
		{"a ConfigMap in envFrom", patch("configmaps", "settings", `{"data":{"A":"2"}}`), "2 1 1 unset"},
		{"a Secret in env", patch("secrets", "env", `{"stringData":{"B":"2"}}`), "2 2 1 unset"},
		{"a projected Secret", patch("secrets", "file", `{"stringData":{"key":"2"}}`), "2 2 2 unset"},
		{"an optional ConfigMap is created", func() error { return createConfigMap("extra", "C") }, "2 2 2 1"},
		{"it is deleted", func() error { return core.ConfigMaps(w.namespace).Delete(ctx, "extra", metav1.DeleteOptions{}) }, "2 2 2 unset"},
		{"the ServiceAccount", patch("serviceaccounts", "default", `{"metadata":{"annotations":{"role":"other"}}}`), "2 2 2 unset"},
	} {
		stale := w.awaitLearned(metrics, previous...)
		previous = append(previous, stale)
		w.must(test.change())
		if w.expectSameResult(stale, step, settings, test.expected) {
			t.Errorf("%s: the job ran in a pod from before the change", test.name)
		}
	}
	if !w.ranIn(w.awaitLearned(metrics, previous...), w.queue(step)) {
		t.Error("the job got a new pod although nothing changed")
	}
}

func TestClearedCacheIsNotServedByAnIdlePod(t *testing.T) {
	w := newWorld(t)
	_, metrics := w.startLearning(skipCheckout + w.caches(directories, ""))
	step := standin.JobSpec{Pipeline: "app", Plugins: w.plugins("cache: [/var/cache/tool]"), Command: countIn("/var/cache/tool")}
	w.teach(step)
	idlePod := w.awaitLearned(metrics)
	w.awaitAnswer([]string{"cache", "clear", "-n", w.namespace, "--pipeline", "app"}, w.claims()[0].Name)
	if w.ranIn(idlePod, w.queue(step), counted(1, 1)...) {
		t.Error("the job ran with the cleared volume")
	}
}

func TestStepWithItsOwnClaimIsNotLearned(t *testing.T) {
	w := newWorld(t)
	p, _ := w.startLearning(skipCheckout + w.caches(directories, ""))
	claim := &corev1.PersistentVolumeClaim{Name: "data", Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(directories), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}},
	}}
	_, err := w.k8s.CoreV1().PersistentVolumeClaims(w.namespace).Create(w.Context(), claim, metav1.CreateOptions{})
	w.must(err)
	step := standin.JobSpec{Command: `echo "result=<$(grep -c . /data/starts)>"`, Plugins: w.plugins(`
extraVolumeMounts: [{name: data, mountPath: /data}]
podSpecPatch: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
sidecars:
  - image: ` + image.BusyBox + `
    command: [sh, -c, "trap exit TERM; echo start >>/data/starts; touch /tmp/ready; sleep 999 & wait"]
    startupProbe: {exec: {command: [test, -e, /tmp/ready]}, periodSeconds: 1, failureThreshold: 999}`)}
	w.teach(step)
	w.passes(w.queue(step), "result=<3>")
	w.contains("the log", p.output.String(), "volume data outlives the pod")
	w.lacks(p.output.String(), "Parking a pod")
}

func TestListedPodIsNotClaimedUntilItsRestartedSidecarPassesItsProbe(t *testing.T) {
	w := newWorld(t)
	var isDown atomic.Bool
	url := w.serve(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		if isDown.Load() {
			response.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	check := "wget -qO- " + url
	// The sidecar starts once url is up, and exits when it goes down.
	script := fmt.Sprintf("trap exit TERM; until %[1]s; do sleep 0.2; done; touch /tmp/ready; while %[1]s; do sleep 0.2; done", check)
	settings := fmt.Sprintf(`{sidecars: [{image: %q, command: [sh, -c, %q], `+
		`startupProbe: {exec: {command: [test, -e, /tmp/ready]}, periodSeconds: 1, failureThreshold: 999}}]}`, image.BusyBox, script)
	w.startWarm(skipCheckout + "warm-pods: [{count: 1, step: {plugins: [kubernetes: " + settings + "]}}]")
	isDown.Store(true)
	w.eventually("the sidecar has restarted", func() bool {
		return slices.ContainsFunc(w.podsOf("")[0].Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
			return s.RestartCount > 0 && s.State.Running != nil
		})
	})
	uuid := w.step(check, settings)
	w.eventually("the job has a pod", func() bool { return len(w.podsOf(uuid)) > 0 })
	w.lacks(w.podsOf(uuid)[0].Name, "warm-")
	isDown.Store(false)
	w.passes(uuid)
}

func TestNewLeaderKeepsLearnedPodsThatFitTheBudget(t *testing.T) {
	w := newControlPlaneWorld(t)
	port, statusPort := w.freePort(), w.freePort()
	config := w.simulate(simnode.Options{}) + "default-command-container: {resources: {requests: {cpu: 250m}}}\n" +
		"warm-budget: {cpu: 2}\nstatus-host: 127.0.0.1\nprometheus-port: " + port
	leader := w.start(config)
	for build := range 2 {
		step := standin.JobSpec{Pipeline: "shop", Label: "unit-tests", Command: "true", BuildNumber: build + 1}
		w.passesOnce(w.queueEach(slices.Repeat([]standin.JobSpec{step}, 8))...)
	}
	pods := w.awaitParked(8)
	leader.kill()

	next := w.start(config, "--status-port", statusPort)
	w.eventually("the new leader has counted the pods", func() bool {
		return strings.Contains(w.get("http://127.0.0.1:"+port+"/metrics"), `shape="(learned)",state="ready"}`)
	})
	w.contains("the metrics", w.get("http://127.0.0.1:"+port+"/metrics"), `shape="(learned)",state="ready"} 8`)
	w.lacks(next.output.String(), "Removed a warm pod")
	status, _ := w.ask("status", "--server", "http://127.0.0.1:"+statusPort)
	if !regexp.MustCompile(pods[0].Labels["job-name"] + ` .*shop +unit-tests`).MatchString(status) {
		t.Errorf("the status has no row with the pod's pipeline and step:\n%s", status)
	}
}

func TestObsoleteShapeYieldsItsBudget(t *testing.T) {
	w := newControlPlaneWorld(t)
	_, metrics := w.startLearning(w.simulate(simnode.Options{}))
	w.teach(standin.JobSpec{Command: "true", Plugins: w.plugins("metadata: {labels: {version: old}}")})
	obsolete := w.awaitLearned(metrics)
	w.teach(standin.JobSpec{Command: "true", Plugins: w.plugins("metadata: {labels: {version: new}}")})
	if actual := w.awaitLearned(metrics, obsolete).Labels["version"]; actual != "new" {
		t.Errorf("the idle pod has the label version=%s, expected new", actual)
	}
}
