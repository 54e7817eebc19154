package integration

import (
	"context"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// onEitherPool is the config that puts every pod on one of two pools, which need not exist yet.
func onEitherPool(first, second string) string {
	return fmt.Sprintf(`
pod-spec-patch:
  tolerations: [{key: %[1]s, operator: Exists}]
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
    {matchExpressions: [{key: %[1]s, operator: In, values: [%[2]s, %[3]s]}]}]}}}
`, simnode.PoolKey, first, second)
}

func TestJobsThatFitNowhereDoNotBlockThoseThatFit(t *testing.T) {
	const allowance = 2
	w := newPausedWorld(t)
	smallPool, largePool := w.namespace+"-small", w.namespace+"-large"
	w.addNodes(simnode.Options{Pool: smallPool, Capacity: cores(4)})
	large, small := w.stepsIn("app", needsCores(8), 6), w.stepsIn("app", needsCores(1), 3)
	limits := fmt.Sprintf("capacity: nodes\nmax-in-flight: %d\npending-pods-per-shape: %d", len(large), allowance)
	w.start(onEitherPool(smallPool, largePool) + limits)

	for _, uuid := range small {
		w.awaitState(uuid, standin.Running)
	}
	w.finish(small...)
	for _, uuid := range large[allowance:] {
		w.waitsInBuildkite(uuid, "Waiting for a node")
	}
	for _, uuid := range large[:allowance] {
		w.eventually("an autoscaler would see a pod", func() bool { return len(w.podsOf(uuid)) == 1 })
	}

	w.addNodes(simnode.Options{Pool: largePool, Capacity: cores(8 * len(large))})
	for _, uuid := range large {
		w.awaitState(uuid, standin.Running)
	}
	w.finish(large...)
}

func TestJobsWaitInBuildkiteForAResourceQuota(t *testing.T) {
	w := newPausedWorld(t)
	w.setQuota(corev1.ResourcePods, "2")
	jobs := w.stepsIn("app", "", 3)
	w.start(w.addNodes(simnode.Options{}) + "capacity: quotas")

	w.awaitState(jobs[0], standin.Running)
	w.awaitState(jobs[1], standin.Running)
	w.waitsInBuildkite(jobs[2], "ResourceQuota ci")
	w.finish(jobs[0], jobs[2])
}

// createPriorityClass makes one that preempts no other test's pods, and returns its name.
func (w *world) createPriorityClass(suffix string, value int32) string {
	classes := w.k8s.SchedulingV1().PriorityClasses()
	class, err := classes.Create(w.Context(), &schedulingv1.PriorityClass{
		Name: w.namespace + "-" + suffix, Value: value, PreemptionPolicy: new(corev1.PreemptNever),
	}, metav1.CreateOptions{})
	w.must(err)
	w.Cleanup(func() { w.must(classes.Delete(context.WithoutCancel(w.Context()), class.Name, metav1.DeleteOptions{})) })
	return class.Name
}

func TestPriorityMapsToAPriorityClass(t *testing.T) {
	w := newControlPlaneWorld(t)
	raised, urgent := w.createPriorityClass("raised", 10), w.createPriorityClass("urgent", 20)
	classes := fmt.Sprintf("priority-classes: [{name: %s, min-priority: 1}, {name: %s, min-priority: 10}]", raised, urgent)
	w.start(w.simulate(simnode.Options{}) + classes)
	step := func(priority int, settings string) string {
		return w.queue(standin.JobSpec{Command: "true", Priority: priority, Plugins: w.plugins(settings)})
	}

	for uuid, want := range map[string]string{
		step(0, ""):  "",
		step(9, ""):  raised,
		step(10, ""): urgent,
		step(10, "podSpecPatch: {priorityClassName: "+raised+"}"): raised,
	} {
		priority := w.passes(uuid).Spec.Priority
		if got := w.podsOf(uuid)[0].Spec.PriorityClassName; got != want {
			w.Errorf("a job of priority %d got the class %q, want %q", priority, got, want)
		}
	}
}

func TestCapacityGateKeepsJobsInBuildkite(t *testing.T) {
	w := newPausedWorld(t)
	placement := w.addNodes(simnode.Options{Pool: w.namespace, Capacity: cores(3)})
	jobs := w.stepsIn("app", needsCores(1), 3)
	w.start(placement + fmt.Sprintf(`capacity-gate: {cpu: "2", memory: 4Gi, node-selector: {%s: %s}}`, simnode.PoolKey, w.namespace))

	w.awaitState(jobs[0], standin.Running)
	w.awaitState(jobs[1], standin.Running)
	w.waitsInBuildkite(jobs[2], "as capacity-gate requires") // its own pod would fit
	w.finish(jobs[0])
	w.awaitState(jobs[2], standin.Running)
	w.finish(jobs[1:]...)
}
