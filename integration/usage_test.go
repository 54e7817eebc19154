package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/report/history"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// metered is a controller that can be asked what jobs used.
type metered struct {
	*process
	*world
	server string
}

func (w *world) startMetered(config string) metered {
	port := w.freePort()
	return metered{w.start(config+"\nstatus-host: 127.0.0.1\n", "--status-port", port), w, "http://127.0.0.1:" + port}
}

func (m metered) client() status.Client {
	return status.Client{HTTP: http.DefaultClient, URL: m.server}
}

// usageOf waits for a job's line on its page, and returns the usage of each container.
func (m metered) usageOf(uuid string) map[string]usage.Container {
	m.Helper()
	m.shows(uuid, "Peak memory")
	story, err := m.client().Story(m.Context(), uuid)
	m.must(err)
	containers := map[string]usage.Container{}
	for _, c := range story.Usage.Containers {
		containers[c.Name] = c
	}
	return containers
}

// awaitJobsCounted waits until the history has just so many jobs.
func (m metered) awaitJobsCounted(n int) (report history.Report) {
	m.Helper()
	m.eventually(fmt.Sprintf("the history has %d jobs", n), func() bool {
		var err error
		report, err = m.client().Usage(m.Context(), status.UsageQuery{By: "step"})
		return err == nil && report.Total.Jobs == n
	})
	return report
}

func (w *world) within(what string, got *float64, least, most float64) {
	w.Helper()
	if got == nil || *got < least || *got > most {
		w.Errorf("%s is %s, want %v to %v", what, usage.Known(got, usage.Number), least, most)
	}
}

func sized(resources string) string {
	return "podSpecPatch: {containers: [{name: container-0, resources: " + resources + "}]}\n"
}

// holdMemory is a command that keeps so many MiB for a while. dd holds its block until the pipe is read.
func holdMemory(mebibytes int) string {
	return fmt.Sprintf("dd if=/dev/zero bs=%dM count=1 2>/dev/null | { head -c 1 >/dev/null; sleep 3; }", mebibytes)
}

// spin is a command that works until its shell has had so many seconds of CPU, however busy the machine is.
func spin(seconds int) string {
	return fmt.Sprintf(`while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/self/stat && [ $((user + system)) -lt %d ]; do :; done`,
		100*seconds)
}

// directoryOnDisk is needed because the sandbox's emptyDirs are on a tmpfs, where a file is memory.
func (w *world) directoryOnDisk() string {
	dir, err := os.MkdirTemp("/var/tmp", "slipway-test-")
	w.must(err)
	w.Cleanup(func() { w.must(os.RemoveAll(dir)) })
	return dir
}

func TestKnownLoadsAreMeasured(t *testing.T) {
	w := newWorld(t)
	m := w.startMetered("policy: {allow: {pod-security: privileged}}")
	const privileged = "podSpec: {containers: [{name: container-0, image: 'busybox:1.36', securityContext: {privileged: true}}]}"
	const nobody = "podSpec: {securityContext: {runAsUser: 65534}, containers: [{name: container-0, image: 'busybox:1.36'}]}"
	loads := map[string]string{}
	for name, settings := range map[string]string{"plain": "", "privileged": privileged, "not root": nobody} {
		loads[name] = w.step(holdMemory(500), settings)
	}
	throttled := w.step(spin(1), sized("{limits: {cpu: 100m, memory: 1Gi}}"))
	busy := w.step(spin(4)+"; sleep 1", privileged)
	writer := w.step("dd if=/dev/zero of=/disk/large bs=1M count=600; sleep 2", fmt.Sprintf(`podSpec:
  volumes: [{name: disk, hostPath: {path: %s}}]
  containers:
    - {image: 'busybox:1.36', resources: {requests: {cpu: 10m}, limits: {memory: 1Gi}}, volumeMounts: [{name: disk, mountPath: /disk}]}`,
		w.directoryOnDisk()))
	killed := w.started(holdMemory(500)+"; echo held-$((1+1)); sleep 9999", "podSpec: {terminationGracePeriodSeconds: 1}")

	for name, uuid := range loads {
		w.passes(uuid)
		containers := m.usageOf(uuid)
		w.within(name+": peak memory", containers["container-0"].PeakMemory, 0.9*500*usage.MiB, 1.1*500*usage.MiB)
		w.within(name+": the checkout's CPU time", containers["checkout"].CPUSeconds, 0.001, 2)
	}
	w.within("CPU time", m.usageOf(busy)["container-0"].CPUSeconds, 0.9*4, 1.1*4)
	w.within("the throttled time", m.usageOf(throttled)["container-0"].Throttled, 0.01, 1)
	wording := regexp.MustCompile(`Mi of 1Gi; 0\.\d+ of 0\.1 cores, throttled \d+% of the time`)
	if line := page(w.passes(throttled)); !wording.MatchString(line) {
		t.Errorf("the throttled job's page has:\n%s", line)
	}
	w.within("the memory of writing a file", m.usageOf(writer)["container-0"].PeakMemory, 1, 100*usage.MiB)
	w.shows(killed, "held-2")
	w.evict(w.awaitRunning(killed, "agent"))
	w.within("the memory of a job that was killed", m.usageOf(killed)["container-0"].PeakMemory, 0.9*500*usage.MiB, 1.1*500*usage.MiB)

	w.awaitAnswer([]string{"why", "--server", m.server, writer}, "PEAK MEMORY", "cpu: 10m, memory: 1Gi")
	m.awaitJobsCounted(7)
	if n := strings.Count(m.output.String(), `msg="A job ended"`); n != 7 {
		t.Errorf("the log has %d lines for 7 jobs", n)
	}
}

const rightSize = "right-size: {mode: apply, max: {cpu: 16, memory: 64Gi}}\n"

func TestStepThatRunsOutOfMemoryPassesOnItsRetry(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + rightSize + "retry-on: [OutOfMemory]\nbuildkite-token: " + standin.DefaultAPIToken)
	hungry := func(key, pullRequestRepo string) string {
		return w.queue(standin.JobSpec{
			StepKey: key, PullRequestRepo: pullRequestRepo,
			Command: "dd if=/dev/zero of=/dev/null bs=280M count=1", Plugins: w.plugins(sized("{limits: {memory: 256Mi}}")),
		})
	}
	bySlipway, byPipeline, fork := hungry("slipway", ""), hungry("pipeline", ""), hungry("fork", "https://example.com/mallory/app")

	// As retry.automatic does: at once, before the kubelet has told of the pod's end.
	w.await(byPipeline, "is over", standin.Job.Over)
	retry := w.buildkite.Retry(byPipeline)
	const raised = "since it ran out of memory at 256Mi: memory request 256Mi to 384Mi, memory limit 256Mi to 384Mi"
	w.passes(retry, raised)

	w.shows(bySlipway, "Peak memory 256Mi of 256Mi")
	w.passes(w.shows(bySlipway, "Slipway has retried this job").RetriedIn, raised)
	w.passes(hungry("slipway", ""), raised)

	w.shows(w.shows(fork, "Slipway has retried this job").RetriedIn, "ran out of memory at its limit of 256Mi")
}

// reports is what a simulated command says that it used in a second.
func reports(cores, memory float64) string {
	return fmt.Sprintf("slipway-usage/1 ms=1000 cpu_us=%.0f peak_mcores=%.0f periods=0 throttled=0 peak_kib=%.0f mean_kib=%.0[3]f\n",
		cores*1e6, cores*1000, memory/1024)
}

// simulateUse starts nodes on which every command uses so much.
func (w *world) simulateUse(cores, memory float64) (config string) {
	return skipCheckout + w.simulate(simnode.Options{
		Hold:    func(ctx context.Context, _ *corev1.Pod) int { return workFor(ctx, time.Second) },
		Message: func(*corev1.Pod, string) string { return reports(cores, memory) },
	})
}

// runSteps runs n jobs of a step to the end of their accounting, and returns the last.
func (w *world) runSteps(n int, pipeline, key, settings string) (last standin.Job) {
	w.Helper()
	var uuids []string
	for range n {
		uuids = append(uuids, w.queue(standin.JobSpec{Pipeline: pipeline, StepKey: key, Command: "make", Plugins: w.plugins(settings)}))
	}
	for _, uuid := range uuids {
		w.passes(uuid)
		last = w.shows(uuid, "Peak memory")
	}
	return last
}

const generous = "{requests: {cpu: 4, memory: 8Gi}}"

func TestHistorySurvivesAndIsPriced(t *testing.T) {
	w := newControlPlaneWorld(t)
	port := w.freePort()
	config := w.simulateUse(0.8, usage.GiB) + "prices: {cpu: 3600}\ntenants: [{name: web, match: [shop]}]\nid: ci\n"
	first := w.startMetered(config + "prometheus-port: " + port)
	w.runSteps(4, "shop", "test", sized(generous))
	fifth := w.runSteps(1, "shop", "test", sized(generous))
	w.contains("the page", page(fifth), "Its last 5 runs would fit requests of {cpu: 1, memory: 1280Mi}.")
	if labels := w.podsOf(fifth.UUID)[0].Labels; labels[kubejob.TenantLabel] != "web" || labels[kubejob.PipelineLabel] != "shop" {
		t.Errorf("the pod's labels are %v", labels)
	}

	report, served := first.awaitJobsCounted(5), w.get("http://127.0.0.1:"+port+"/metrics")
	coreSeconds := report.Total.CoreHours.Requested * usage.SecondsPerHour
	for series, want := range map[string]float64{
		`slipway_used_core_seconds_total{flavor="",queue="kubernetes",tenant="web"}`:                      5 * 0.8,
		`slipway_used_byte_seconds_total{flavor="",queue="kubernetes",tenant="web"}`:                      5 * usage.GiB,
		`slipway_requested_core_seconds_total{flavor="",part="measured",queue="kubernetes",tenant="web"}`: coreSeconds,
		`slipway_cost_total{flavor="",queue="kubernetes",tenant="web"}`:                                   coreSeconds,
	} {
		_, after, _ := strings.Cut(served, strings.Replace(series, "kubernetes", standin.DefaultQueue, 1)+" ")
		text, _, _ := strings.Cut(after, "\n")
		if got, _ := strconv.ParseFloat(text, 64); want <= 0 || math.Abs(got-want) > want/1000 {
			t.Errorf("%s is %q, want %v", series, text, want)
		}
	}

	// A crash loses no batch while the Jobs are there, and a stop saves what the next leader has no Jobs for.
	first.kill()
	second := w.startMetered(config)
	second.awaitJobsCounted(5)
	w.runSteps(1, "shop", "=lint", "")
	second.stop()
	if n := strings.Count(page(w.buildkite.Job(fifth.UUID)), "Peak memory"); n != 1 {
		t.Errorf("a page has %d lines of usage", n)
	}
	w.must(w.k8s.BatchV1().Jobs(w.namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	third := w.startMetered(config)
	third.awaitJobsCounted(6)
	w.awaitAnswer([]string{"usage", "--server", third.server, "--by", "tenant"}, "web", "shop test would have saved", "cpu: 1, memory: 1280Mi")
	w.awaitAnswer([]string{"usage", "--server", third.server, "--by", "step", "--since", "1d", "-o", "csv"}, "shop,'=lint,1,")
	third.stop()

	garbled := metav1.ObjectMeta{Annotations: map[string]string{"slipway.ci/usage": "?"}}
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: garbled})
	_, err := w.k8s.CoordinationV1().Leases(w.namespace).Patch(t.Context(), "ci-usage-0", types.MergePatchType, patch, metav1.PatchOptions{})
	w.must(err)
	damaged := w.startMetered(config + rightSize)
	w.runSteps(1, "shop", "test", sized(generous))
	damaged.awaitJobsCounted(1)
}

func TestRightSizeLearnsAndNeverFailsAJob(t *testing.T) {
	w := newControlPlaneWorld(t)
	const tenants = "tenants: [{name: small, match: [capped], quota: {cpu: 2}}]"
	w.start(w.simulateUse(2.6, usage.GiB) + rightSize + "empty-job-grace-period: 0s\n" + tenants)
	requested := func(job standin.Job) string {
		pods := w.podsOf(job.UUID)
		return usage.SizeOf(pods[0].Spec.Containers[0].Resources.Requests).String()
	}
	const modest = "{requests: {cpu: 250m, memory: 8Gi}}"
	w.runSteps(5, "app", "test", sized(modest))
	w.runSteps(5, "capped", "test", sized(modest))

	learned := w.runSteps(1, "app", "test", sized(modest))
	w.contains("the page", page(learned), "Resized container-0 from its last 5 runs: cpu request 250m to 3, memory request 8Gi to 1280Mi")
	w.contains("the requests", requested(learned), "{cpu: 3, memory: 1280Mi}")
	w.contains("the requests of a step that opts out", requested(w.runSteps(1, "app", "test", sized(modest)+"rightSize: false")), "250m")

	overQuota := w.runSteps(1, "capped", "test", sized(modest))
	w.contains("the page", page(overQuota), "keeps its own size for now")

	least := corev1.LimitRangeItem{Type: corev1.LimitTypePod, Min: usage.Size{Memory: 4 * usage.GiB}.List()}
	limitRange := &corev1.LimitRange{Name: "least"}
	limitRange.Spec.Limits = []corev1.LimitRangeItem{least}
	_, err := w.k8s.CoreV1().LimitRanges(w.namespace).Create(t.Context(), limitRange, metav1.CreateOptions{})
	w.must(err)
	w.eventually("a refused size gives way to the step's own", func() bool { // once the API server has seen the LimitRange
		return strings.Contains(page(w.runSteps(1, "app", "test", sized(modest))), "with the step's own size in place of the learned one")
	})
}

func TestParkedPodsCountByTheirRequests(t *testing.T) {
	w := newControlPlaneWorld(t)
	const sizedByDefault = "default-command-container: {resources: {requests: {cpu: 1}}}\n"
	m := w.startMetered(w.simulateUse(0.5, usage.MiB) + sizedByDefault + "warm-pods: [count: 1]\n")
	w.eventually("a parked pod has a cost", func() bool {
		report, err := m.client().Usage(t.Context(), status.UsageQuery{By: "tenant", Filter: "warm pods"})
		return err == nil && report.Total.CoreHours.Requested > 0 && report.Total.Jobs == 0
	})
}
