package integration

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

// teach runs a step in two builds, which is what it takes to learn its shape.
func (w *world) teach(step standin.JobSpec) {
	w.Helper()
	for build := range 2 {
		step.BuildNumber = build + 1
		w.passes(w.queue(step))
	}
}

// awaitLearned returns the one parked pod, once the controller would hand it out.
func (w *world) awaitLearned(metricsURL string, before ...corev1.Pod) corev1.Pod {
	w.Helper()
	pod := w.awaitParked(1, before...)[0]
	w.eventually("it is ready", func() bool { return strings.Contains(w.get(metricsURL), `shape="(learned)",state="ready"} 1`) })
	return pod
}

func TestAShapeThatComesOftenIsParkedWithinTheBudgetAndOutlivesItsLeader(t *testing.T) {
	w := newWorld(t)
	port := w.freePort()
	config, metrics := "warm-budget: {pods: 1}\nprometheus-port: "+port, "http://127.0.0.1:"+port+"/metrics"
	p := w.start(config)
	step := standin.JobSpec{Command: "echo ran", Image: image.BusyBox}
	w.teach(step)
	first := w.awaitLearned(metrics)
	if !w.ranIn(first, w.queue(step), "ran") {
		t.Error("the third job got a new pod")
	}
	w.contains("the metrics", w.get(metrics), `slipway_warm_hits_total{shape="(learned)"} 1`, "slipway_warm_saved_seconds_total")

	second := w.awaitLearned(metrics, first)
	p.kill()
	w.start(config)
	w.awaitLearned(metrics)
	if !w.ranIn(second, w.queue(step), "ran") {
		t.Error("the next leader did not hand out the last one's pod")
	}
	w.awaitParked(1, second)
}

func TestAWarmPodMakesRoomForAnotherPoolsVolume(t *testing.T) {
	w := newWorld(t)
	port := w.freePort()
	w.start(w.caches(directories, "max-size: 64Mi, max-total: 64Mi") + "warm-budget: {pods: 1}\nprometheus-port: " + port)
	w.teach(standin.JobSpec{Command: "true", Plugins: w.plugins("cache: [one]")})
	w.awaitLearned("http://127.0.0.1:" + port + "/metrics")
	w.passes(w.step("true", "cache: [another]"), "It gets a new volume")
}

func TestAWarmPodHasItsCacheAndGivesItUpToAnotherStep(t *testing.T) {
	w := newWorld(t)
	port := w.freePort()
	metrics := "http://127.0.0.1:" + port + "/metrics"
	w.start(w.caches(directories, "git: true") + "warm-budget: {pods: 1}\nprometheus-port: " + port)
	const cache = "cache: {name: shared, paths: [~/.cache/tool, /var/cache/tool]}\n"
	step := standin.JobSpec{Image: image.BusyBox, Plugins: w.plugins(cache), Command: countIn("~/.cache/tool", "/var/cache/tool")}
	w.teach(step)
	first := w.awaitLearned(metrics)
	w.contains("the idle pod's affinity", first.Spec.Affinity.String(), corev1.LabelArchStable)
	if !w.ranIn(first, w.queue(step), append(counted(2, 3), "hit. Its volume was waiting in a warm pod")...) {
		t.Error("the third job got a new pod")
	}

	w.awaitLearned(metrics, first)
	step.Plugins = w.plugins(cache + "metadata: {labels: {shape: other}}")
	w.passes(w.queue(step), append(counted(2, 4), "hit. Its volume is ")...)
	if claims := w.claims(); len(claims) != 1 {
		t.Errorf("%d claims, want 1", len(claims))
	}
}
