package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

const oneWarmPod = "warm-pods: [count: 1]\n"

// awaitParked waits until exactly n pods are parked, all at their gates and none among those of before.
func (w *world) awaitParked(n int, before ...corev1.Pod) (pods []corev1.Pod) {
	w.Helper()
	unfit := func(pod corev1.Pod) bool {
		waiting := func(s corev1.ContainerStatus) bool { return s.State.Running == nil }
		isOld := slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == pod.UID })
		return isOld || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil ||
			slices.ContainsFunc(pod.Status.ContainerStatuses, waiting)
	}
	w.eventually(fmt.Sprint(n, " pods are parked"), func() bool {
		pods = w.podsOf("")
		return len(pods) == n && !slices.ContainsFunc(pods, unfit)
	})
	return pods
}

// startWarm starts a controller, and returns its one warm pod once it would hand it out.
func (w *world) startWarm(config string) (_ *process, _ corev1.Pod, metricsURL string) {
	w.Helper()
	port := w.freePort()
	p := w.start(config + "\nprometheus-port: " + port)
	metricsURL = "http://127.0.0.1:" + port + "/metrics"
	w.eventually("a warm pod is ready", func() bool { return strings.Contains(w.get(metricsURL), `state="ready"} 1`) })
	return p, w.awaitParked(1)[0], metricsURL
}

// ranIn waits for a job to pass, and reports whether it did in this pod.
func (w *world) ranIn(pod corev1.Pod, uuid string, texts ...string) bool {
	w.Helper()
	if job := w.passes(uuid, texts...); len(job.Acquires) != 1 {
		w.Errorf("job %s had %d agents", uuid, len(job.Acquires))
	}
	return slices.ContainsFunc(w.podsOf(uuid), func(p corev1.Pod) bool { return p.UID == pod.UID && p.Status.Phase != corev1.PodFailed })
}

func TestWarmPodRunsOneJobOfItsShape(t *testing.T) {
	w := newWorld(t)
	const team = "metadata: {labels: {team: a}}"
	w.enforcePodSecurity("restricted")
	p, parked, metrics := w.startWarm(fmt.Sprintf(`
pod-spec-patch:
  securityContext: {runAsUser: 1000, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
debug: true
max-in-flight: 1
warm-pods: [{name: small, count: 1, step: {image: %q, plugins: [kubernetes: {%s}]}}]`, image.BusyBox, team))
	w.contains("the parked pod's annotations", fmt.Sprint(parked.Annotations), "safe-to-evict:true")
	w.lacks(fmt.Sprint(parked.Annotations), "do-not-disrupt")
	step := func(command, settings string) string {
		return w.queue(standin.JobSpec{Label: "step", Command: command, Image: image.BusyBox, Plugins: w.plugins(settings)})
	}

	// Either would wait for ever if the parked pod took the only slot.
	cold, optedOut := step("true", "metadata: {labels: {team: b}}"), step("true", "{warm: false, "+team+"}")
	if w.ranIn(parked, cold) || w.ranIn(parked, optedOut) {
		t.Error("a job of another shape, or one that opted out, got the warm pod")
	}
	w.contains("the log", p.output.String(), "nearest=small differences=metadata.labels.team", "it has warm: false")

	warm := step("cat hello.txt\nprintf '<%s>' 'a$$b' '$(HOME)' \"it's\" 'é\\\n'; test ! -e /slipway-ticket",
		"{jobActiveDeadlineSeconds: 500, "+team+"}")
	if !w.ranIn(parked, warm, greeting, "<a$$b><$(HOME)><it's><é\\\n>", "Claimed the warm pod") {
		t.Fatal("a job of the same shape did not get the warm pod")
	}
	w.passesOnJobToken(warm)
	job, pod, coldPod := w.awaitJob(warm, batchv1.JobComplete), w.podsOf(warm)[0], w.podsOf(cold)[0]
	deadline := *job.Spec.ActiveDeadlineSeconds - kubejob.ParkedSeconds(job, kubejob.Read(job).ClaimedAt)
	if deadline != 500 || *job.Spec.ActiveDeadlineSeconds == 500 {
		t.Errorf("the deadline is %d s from the claim and %d s in all, want 500 from the claim", deadline, *job.Spec.ActiveDeadlineSeconds)
	}
	for key, want := range coldPod.Annotations {
		isTime := key == kubejob.ScheduledAtAnnotation || key == kubejob.TicketAnnotation
		if got, ok := pod.Annotations[key]; !ok || (got != want && !strings.Contains(key, "-url") && !isTime) {
			t.Errorf("annotation %s is %q on the warm pod and %q on a new one", key, got, want)
		}
	}
	w.awaitParked(1, parked)
	w.contains("the metrics", w.get(metrics), `slipway_warm_hits_total{shape="small"} 1`, `slipway_warm_idle_seconds_total{shape="small"}`,
		`slipway_warm_misses_total{reason="shape",shape=""} 1`, `slipway_warm_misses_total{reason="unfit",shape=""} 1`)
}

func TestClaimOutlivesItsLeader(t *testing.T) {
	w := newWorld(t)
	tap := w.tap()
	// Both controllers have to render the same pod, which holds Buildkite's address.
	leader, parked, _ := tap.startWarm(oneWarmPod)
	tap.refuse(isPodPatch)
	uuid := w.step("true", "")
	leader.awaitLog("Cannot open a warm pod's gate")
	spare := w.awaitParked(2) // the claimed pod has no label yet
	leader.kill()
	if job := w.buildkite.Job(uuid); len(job.Acquires) > 0 {
		t.Fatal("the gate opened on the Secret alone")
	}

	tap.refuse(nil)
	second := tap.start(oneWarmPod)
	if !w.ranIn(parked, uuid) || len(w.jobsOf(uuid)) != 1 {
		t.Error("the new leader did not complete the claim")
	}
	if kept := w.awaitParked(1)[0]; kept.UID != spare[0].UID && kept.UID != spare[1].UID {
		t.Error("the new leader did not keep the pod that was parked")
	}

	second.stop()
	third := tap.start(oneWarmPod + "pod-spec-patch: {hostname: other}")
	if pod := w.awaitParked(1, spare...)[0]; pod.Spec.Hostname != "other" {
		t.Errorf("the pod of a new config has the hostname %q", pod.Spec.Hostname)
	}
	third.stop()
	tap.start("")
	w.awaitParked(0)
}

func TestDeadWarmPodFallsBackToANewOne(t *testing.T) {
	t.Parallel()
	t.Run("before the claim", func(t *testing.T) {
		w := newControlPlaneWorld(t)
		tap := w.tap()
		_, parked, metrics := tap.startWarm(oneWarmPod)
		resume := tap.stallWatches() // so that it still looks alive
		w.deletePod(parked)
		w.awaitJob("", batchv1.JobFailed)
		uuid := w.step("true", "")
		w.shows(uuid, "Created Job")
		resume()
		w.passesOnce(uuid)
		w.contains("the metrics", w.get(metrics), `slipway_warm_misses_total{reason="lost",shape="default"} 1`)
		w.awaitParked(1, parked)
	})
	t.Run("or it was only not told", func(t *testing.T) {
		w := newControlPlaneWorld(t)
		tap := w.tap()
		p, parked, _ := tap.startWarm(oneWarmPod + "job-cancel-checker-poll-interval: 200ms")
		tap.refuse(isPodPatch)
		uuid := w.step("true", "")
		p.awaitLog("Cannot open a warm pod's gate")
		tap.refuse(nil)
		if !w.ranIn(parked, uuid) {
			t.Error("the job did not run in the warm pod")
		}
	})
	t.Run("after the claim", func(t *testing.T) {
		w := newControlPlaneWorld(t)
		tap := w.tap()
		p, parked, _ := tap.startWarm(oneWarmPod + "max-attempts: 1")
		tap.refuse(isPodPatch)
		uuid := w.step("true", "")
		p.awaitLog("Cannot open a warm pod's gate")
		w.deletePod(parked)
		if w.ranIn(parked, uuid, "Starting another pod, since nothing has run yet. The pod was deleted.") {
			t.Error("the job ran in the dead pod")
		}
	})
}

func isPodPatch(r *http.Request) bool {
	return r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/pods/")
}

func TestWarmPodsAgeAndIdle(t *testing.T) {
	w := newControlPlaneWorld(t)
	aging := w.start("warm-pods: [{count: 1, max-age: 3s}]")
	aging.awaitLog("reason=aged")
	aging.stop()

	idling := w.start("warm-pods: [{count: 1, idle-after: 3s}]\ndebug: true")
	idling.awaitLog("reason=idle")
	w.awaitParked(0)
	parkings := strings.Count(idling.output.String(), "Parking a pod")
	w.passes(w.step("true", ""))
	w.eventually("a job has woken the shape", func() bool { return strings.Count(idling.output.String(), "Parking a pod") > parkings })
}

func TestWarmPodGivesWay(t *testing.T) {
	t.Parallel()
	for name, crowd := range map[string]func(*world) (config string){
		"on a node": func(w *world) string {
			return w.simulate(simnode.Options{Capacity: cores(1)}) + "default-command-container: {resources: {requests: {cpu: 1}}}"
		},
		"in a quota of pods": func(w *world) string { w.setQuota(corev1.ResourcePods, "1"); return "" },
		"in a quota of Jobs": func(w *world) string { w.setQuota("count/jobs.batch", "1"); return "job-ttl: 0s" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			p, parked, _ := w.startWarm(oneWarmPod + crowd(w))
			w.passes(w.step("true", "warm: false"))
			w.awaitParked(1, parked)
			w.contains("the log", p.output.String(), "reason=gave-way")
		})
	}
}
