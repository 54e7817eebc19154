//go:build extended

package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const allowJobSets = skipCheckout + "allowed-resources: [JobSet]\n"

var jobSetKind = objects.KindNamed("JobSet")

func TestJobSet(t *testing.T) {
	w := newWorld(t)
	controller := w.installAddon(tool.JobSet)
	config := controller.configFile(w, "apiVersion: config.jobset.x-k8s.io/v1alpha1")
	controller.run(w, "/validate--v1-pod", controller.program, "--config", config)

	for name, test := range map[string]func(*world){
		"the example drives its workers":   jobSetExampleDrivesItsWorkers,
		"dependsOn orders the start":       jobSetStartsInOrder,
		"a failed worker is only named":    jobSetWorkerFailsUnderTheCommand,
		"a failed set fails a waiting job": jobSetFailsBeforeTheCommand,
		"one slot and a full charge":       jobSetTakesOneSlotAndAllItsQuota,
		"exclusive topology":               jobSetHasExclusiveTopology,
	} {
		t.Run(name, func(t *testing.T) { test(controller.cover(newWorld(t))) })
	}
}

func jobSetExampleDrivesItsWorkers(w *world) {
	var example struct {
		Steps []struct {
			Image, Command string
			Plugins        []struct{ Kubernetes json.RawMessage }
		}
	}
	w.must(yaml.Unmarshal([]byte(w.read(checkoutRoot, "examples/jobset/pipeline.yml")), &example))
	step := example.Steps[0]
	w.start(w.read(checkoutRoot, "examples/jobset/config.yaml"))
	plugins := w.plugins(string(step.Plugins[0].Kubernetes))
	job := w.queue(standin.JobSpec{Image: step.Image, Command: strings.ReplaceAll(step.Command, "$$", "$"), Plugins: plugins})

	set := w.awaitCustom(jobSetKind).GetName()
	w.passes(job, set+"-workers-0-0\n", set+"-workers-0-1\n")
	w.awaitFleetGone(job)
}

func jobSetStartsInOrder(w *world) {
	w.start(allowJobSets)
	hold, release := w.latch()
	workers := replicatedJob("workers", "sleep 9999", "dependsOn: [{name: seed, status: Complete}]")
	job := w.step("exit 5", fleetOf(replicatedJob("seed", hold, ""), workers))

	w.awaitRunning(job, kubejob.AgentContainer)
	w.eventually("the seed runs", func() bool {
		pods := w.fleetPods(job)
		return len(pods) == 1 && pods[0].Status.Phase == corev1.PodRunning
	})
	w.shows(job, "Waiting for JobSet/")
	pods, acquires := w.fleetPods(job), w.buildkite.Job(job).Acquires
	if len(pods) != 1 || !strings.Contains(pods[0].Name, "-seed-") || len(acquires) > 0 {
		w.Errorf("%d pods and %d agents have started, want only the seed", len(pods), len(acquires))
	}
	release()
	if ended := w.endsWith(job, 5); strings.Contains(page(ended), "Worker ") {
		w.Errorf("a worker is blamed for the command's failure:\n%s", page(ended))
	}
	w.awaitFleetGone(job)
}

func jobSetWorkerFailsUnderTheCommand(w *world) {
	w.start(allowJobSets)
	work, crash := w.latch()
	hold, release := w.latch()
	job := w.started(hold, fleetOf(replicatedJob("workers", work+"; exit 3", "")))
	worker := w.fleetPods(job)[0].Name

	crash()
	w.contains("the page", page(w.shows(job, "Worker "+worker+" failed")), "exited with code 3")
	w.eventually("the JobSet has failed", func() bool {
		return strings.Contains(fmt.Sprint(w.awaitCustom(jobSetKind).Object["status"]), "terminalState:Failed")
	})
	release()
	w.passesOnce(job)
	w.awaitFleetGone(job)
}

func jobSetFailsBeforeTheCommand(w *world) {
	w.start(allowJobSets)
	workers := replicatedJob("workers", "sleep 9999", "dependsOn: [{name: seed, status: Complete}]")
	job := w.step("true", fleetOf(replicatedJob("seed", "exit 3", ""), workers))
	w.failsFor(job, "ObjectFailed", "failed before the step could start", "-seed-0-0-", "exited with code 3")
	w.awaitFleetGone(job)
}

func jobSetTakesOneSlotAndAllItsQuota(w *world) {
	w.start(allowJobSets + "max-in-flight: 2\ntenants: [{name: default, quota: {pods: 4}}]")
	hold, release := w.latch()
	first := w.started(hold, fleetOf(replicatedJob("workers", "sleep 9999", "replicas: 2")))

	// One slot and one pod are left: room for a plain job, but not for one with a worker.
	w.passesOnce(w.step("true", ""))
	second := w.step("true", fleetOf(replicatedJob("workers", "sleep 9999", "")))
	w.waitsInBuildkite(second, "quota")
	release()
	w.passesOnce(first, second)
}

// The workers are simulated, since this takes more than one node.
func jobSetHasExclusiveTopology(w *world) {
	(&pausedWorld{world: w}).addNodes(simnode.Options{Nodes: 2})
	w.start(allowJobSets)
	hold, release := w.latch()
	job := w.started(hold, fmt.Sprintf(`
resources:
  - kind: JobSet
    metadata: {name: fleet, annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: kubernetes.io/hostname}}
    spec:
      replicatedJobs:
        - name: workers
          replicas: 2
          template:
            spec:
              parallelism: 2
              template:
                spec: {nodeSelector: {%[1]s: %[2]s}, tolerations: [{key: %[1]s, value: %[2]s}], containers: [{name: worker, image: %[3]q}]}
`, simnode.PoolKey, w.namespace, image.BusyBox))

	pods, nodes, placements := w.fleetPods(job), sets.New[string](), sets.New[string]()
	for _, pod := range pods {
		nodes.Insert(pod.Spec.NodeName)
		placements.Insert(metav1.GetControllerOf(&pod).Name + " on " + pod.Spec.NodeName)
	}
	if len(pods) != 4 || len(nodes) != 2 || len(placements) != 2 {
		w.Errorf("%d workers are placed as %v, want 4, and a node for each Job", len(pods), sets.List(placements))
	}
	release()
	w.passesOnce(job)
	w.awaitFleetGone(job)
}

// fleetOf is the plugin of a step with one JobSet.
func fleetOf(replicatedJobs ...string) string {
	const fleet = "resources: [{kind: JobSet, metadata: {name: fleet}, spec: {replicatedJobs: [%s]}}]"
	return fmt.Sprintf(fleet, strings.Join(replicatedJobs, ", "))
}

func replicatedJob(name, command, moreFields string) string {
	pod := fmt.Sprintf("{terminationGracePeriodSeconds: 1, containers: [{name: worker, image: %q, command: [sh, -c, %q]}]}",
		image.BusyBox, command)
	return fmt.Sprintf("{name: %s, template: {spec: {template: {spec: %s}}}, %s}", name, pod, moreFields)
}

func ofFleet(job string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: kubejob.OwnedByLabel + "=" + job + ",!" + kubejob.UUIDLabel}
}

func (w *world) fleetPods(job string) []corev1.Pod {
	pods, err := w.k8s.CoreV1().Pods(w.namespace).List(w.Context(), ofFleet(job))
	w.must(err)
	return pods.Items
}

// awaitFleetGone goes by what is not the job's own, so that it also finds what lacks a label.
func (w *world) awaitFleetGone(job string) {
	w.Helper()
	others := metav1.ListOptions{LabelSelector: kubejob.UUIDLabel + "!=" + job}
	w.eventually("the JobSet and its Jobs, pods and Service are gone", func() bool {
		jobs, err := w.k8s.BatchV1().Jobs(w.namespace).List(w.Context(), others)
		w.must(err)
		pods, err := w.k8s.CoreV1().Pods(w.namespace).List(w.Context(), others)
		w.must(err)
		services, err := w.k8s.CoreV1().Services(w.namespace).List(w.Context(), others)
		w.must(err)
		return len(w.listCustom(jobSetKind))+len(jobs.Items)+len(pods.Items)+len(services.Items) == 0
	})
}
