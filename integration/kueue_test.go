//go:build extended

package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const evictedByKueue = "Kueue evicted the job: "

func TestKueue(t *testing.T) {
	w := newWorld(t)
	kueue := w.installAddon(tool.Kueue)
	w.underKueue(kueue, "defaults", "", map[string]func(*world){
		"admission":                  kueueAdmits,
		"waiting":                    kueueKeepsAJobWaiting,
		"preemption before the gate": kueuePreemptsAnUnstartedPod,
		"eviction before acquire":    kueueEvictsAnAgentWithoutAJob,
		"preemption after acquire":   kueuePreemptsARunningJob,
		"retry-on":                   kueuePreemptionIsRetried,
		"deactivation while waiting": kueueDeactivatesAWaitingJob,
		"deactivation while running": kueueDeactivatesARunningJob,
		"a drain after acquire":      drainUnderKueueIsNotItsEviction,
		"a drain before acquire":     drainUnderKueueReplacesThePod,
		"cancel":                     lingeringGatePassesOnACancel,
		"exit status":                lingeringGatePassesOnAnExitStatus,
	})
	w.underKueue(kueue, "waitForPodsReady", "waitForPodsReady: {timeout: 30s, recoveryTimeout: 3s}", map[string]func(*world){
		"a healthy build stays": kueueLeavesAHealthyBuild,
	})
}

func kueueAdmits(w *world) {
	w.startThroughKueue(1, "")
	job := w.urgentStep("cat hello.txt")
	w.passes(job, greeting)

	labels := w.awaitJob(job, batchv1.JobComplete).Labels
	if labels["kueue.x-k8s.io/queue-name"] != "ci" || labels["kueue.x-k8s.io/priority-class"] != w.namespace {
		w.Errorf("the Job lacks its queue or priority class: %v", labels)
	}
	workload := w.awaitCustom(objects.WorkloadKind).Object
	priority, _, _ := unstructured.NestedInt64(workload, "spec", "priority")
	queue, _, _ := unstructured.NestedString(workload, "status", "admission", "clusterQueue")
	if priority != 1000 || queue != w.namespace {
		w.Errorf("the Workload has priority %d and was admitted by %q, want 1000 and %q", priority, queue, w.namespace)
	}
}

func kueueKeepsAJobWaiting(w *world) {
	const expiry = 8 * time.Second
	// Kueue's webhook would suspend the Job if Slipway did not.
	w.run(".", "kubectl", "label", "namespace", w.namespace, addonLabel+"-")
	w.startThroughKueue(0, skipCheckout+fmt.Sprintf("reservation-expiry-seconds: %v", expiry.Seconds()))
	job := w.step("true", "")
	first := w.shows(job, "Waiting in Kueue's queue ci: couldn't assign flavors to pod set main: insufficient quota for pods")
	w.eventually("the reservation outlasts its expiry", func() bool {
		return w.buildkite.Job(job).ReservedUntil.After(first.ReservedUntil.Add(2 * expiry))
	})
	if jobs := w.jobsOf(job); len(jobs) != 1 || !*jobs[0].Spec.Suspend || jobs[0].Generation != 1 || len(w.podsOf(job)) > 0 {
		w.Errorf("want one Job that has always been suspended, and no pod: %v", jobs)
	}

	w.setKueueQueue(1, "None")
	w.passesUndisturbed(job)
}

func kueuePreemptsAnUnstartedPod(w *world) {
	w.startThroughKueue(1, skipCheckout)
	settings, release := w.blockedInInit("")
	job := w.step("true", settings)
	first := w.awaitRunning(job, "hold")

	w.passesOnce(w.urgentStep("true"))
	w.eventually("another pod starts", func() bool { return w.awaitRunning(job, "hold").UID != first.UID })
	release()
	w.passesUndisturbed(job)
}

func kueueEvictsAnAgentWithoutAJob(w *world) {
	var asked, mayRegister atomic.Bool
	w.mux.HandleFunc("/v3/register", func(rw http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		if mayRegister.Load() {
			w.buildkite.ServeHTTP(rw, r)
		} else {
			http.Error(rw, "not yet", http.StatusServiceUnavailable)
		}
	})
	w.startThroughKueue(1, skipCheckout)
	job := w.step("true", "podSpecPatch: {terminationGracePeriodSeconds: 5}")
	w.eventually("the agent is past its gate", asked.Load)

	w.setKueueQueue(1, "HoldAndDrain")
	w.eventually("the pod is gone", func() bool { return len(w.podsOf(job)) == 0 })
	mayRegister.Store(true)
	w.setKueueQueue(1, "None")
	w.passesUndisturbed(job)
}

func kueuePreemptsARunningJob(w *world) {
	w.startThroughKueue(1, skipCheckout)
	job := w.started("sleep 9999", "")
	urgent := w.urgentStep("true")
	w.isStoppedByKueue(job, "Preempted", evictedByKueue+"Preempted to accommodate a workload")
	w.passesOnce(urgent)
}

func kueuePreemptionIsRetried(w *world) {
	w.startThroughKueue(1, skipCheckout+"retry-on: [Preempted]\nbuildkite-token: "+standin.DefaultAPIToken)
	hold, release := w.latch()
	job := w.started(hold, "")
	urgent := w.urgentStep("true")
	retry := w.await(job, "is retried", func(j standin.Job) bool { return j.RetriedIn != "" }).RetriedIn
	release()
	w.passesOnce(urgent, retry)
	w.awaitNothingLeft(job)
}

func kueueDeactivatesAWaitingJob(w *world) {
	w.startThroughKueue(0, skipCheckout)
	job := w.step("true", "")
	w.deactivateWorkload()
	w.failsFor(job, "Deactivated", "Kueue has deactivated the job's Workload")
	w.awaitNothingLeft(job)
}

func kueueDeactivatesARunningJob(w *world) {
	w.startThroughKueue(1, skipCheckout)
	job := w.started("sleep 9999", "")
	w.deactivateWorkload()
	w.isStoppedByKueue(job, "Deactivated", "Kueue has deactivated the job's Workload")
}

func drainUnderKueueIsNotItsEviction(w *world) {
	w.startThroughKueue(1, skipCheckout)
	job := w.started("trap 'sleep 2' TERM; sleep 9999 & wait", "")
	w.evict(w.awaitRunning(job, kubejob.AgentContainer))
	w.contains("the page", page(w.shows(job, "not at fault")), "The pod was evicted from node")
	w.hasEvent(job, "Evicted")
	w.isStopped(job)
}

func drainUnderKueueReplacesThePod(w *world) {
	w.startThroughKueue(1, skipCheckout)
	settings, release := w.blockedInInit("")
	job := w.step("true", settings)
	w.evict(w.awaitRunning(job, "hold"))
	w.eventually("there is a second Job", func() bool { return len(w.jobsOf(job)) == 2 })
	release()
	w.isReplaced(job, "The pod was evicted from node")
}

func lingeringGatePassesOnACancel(w *world) {
	w.startThroughKueue(1, "")
	job := w.step("trap 'echo cleaned-$((1+1)); exit 9' TERM; echo started-$((1+1)); sleep 9999 & wait", "")
	w.shows(job, "started-2")
	w.buildkite.Cancel(job)
	if ended := w.shows(job, "cleaned-2"); len(ended.Acquires) != 1 {
		w.Errorf("the job had %d agents", len(ended.Acquires))
	}
	if ended := w.await(job, "is over", standin.Job.Over); ended.State != standin.Canceled || ended.SignalReason != "cancel" {
		w.Errorf("the job is %s with reason %q", ended.State, ended.SignalReason)
	}
	w.awaitJob(job, batchv1.JobFailed)
}

func lingeringGatePassesOnAnExitStatus(w *world) {
	w.startThroughKueue(1, "")
	job := w.step("cat hello.txt; exit 7", "")
	w.endsWith(job, 7, greeting)
	w.awaitJob(job, batchv1.JobFailed)
	for _, s := range w.podsOf(job)[0].Status.ContainerStatuses {
		if want := map[string]int32{"container-0": 7}[s.Name]; s.Name != kubejob.AgentContainer && s.State.Terminated.ExitCode != want {
			w.Errorf("%s exited with %d, want %d", s.Name, s.State.Terminated.ExitCode, want)
		}
	}
}

// A later Job that is never ready shows when Kueue would have evicted the build.
func kueueLeavesAHealthyBuild(w *world) {
	w.startThroughKueue(2, "")
	hold, release := w.latch()
	job := w.started("cat hello.txt; "+hold, "")
	w.run(".", "kubectl", "create", "--namespace", w.namespace, "--filename", w.localFile(fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: unready, labels: {kueue.x-k8s.io/queue-name: ci}}
spec:
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      initContainers: [{name: never-ready, image: %[1]q, command: [sleep, "9999"]}]
      containers: [{name: main, image: %[1]q}]
`, image.BusyBox)))
	w.eventually("Kueue evicts the Job that is not ready", func() bool {
		return slices.ContainsFunc(w.listCustom(objects.WorkloadKind), func(u unstructured.Unstructured) bool {
			return strings.Contains(u.GetName(), "unready") && strings.Contains(fmt.Sprint(u.Object["status"]), "PodsReadyTimeout")
		})
	})
	release()
	w.passes(job, greeting)
	w.passesUndisturbed(job)
}

// passesUndisturbed waits for a job to pass with one agent and one Job, never having lost its reservation.
func (w *world) passesUndisturbed(job string) {
	w.Helper()
	w.passesOnce(job)
	w.awaitJob(job, batchv1.JobComplete)
	ended := w.buildkite.Job(job)
	if text := page(ended); strings.Contains(text, "not at fault") || strings.Contains(text, "another pod") {
		w.Errorf("the page tells of a disruption:\n%s", text)
	}
	if slices.ContainsFunc(ended.Transitions[1:], func(t standin.Transition) bool { return t.State == standin.Scheduled }) {
		w.Errorf("the reservation lapsed: %v", ended.Transitions)
	}
}

func (w *world) isStoppedByKueue(job, cause, message string) {
	w.Helper()
	w.shows(job, message)
	w.hasEvent(job, cause)
	w.isStopped(job)
	w.awaitNothingLeft(job)
	w.eventually("its Workload is gone", func() bool { return !strings.Contains(fmt.Sprint(w.listCustom(objects.WorkloadKind)), job) })
}
