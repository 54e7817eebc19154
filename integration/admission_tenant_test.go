package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

func (w *world) setDefaultRequest(request corev1.ResourceList) {
	_, err := w.k8s.CoreV1().LimitRanges(w.namespace).Create(w.Context(), &corev1.LimitRange{
		Name: "defaults",
		Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, DefaultRequest: request}}},
	}, metav1.CreateOptions{})
	w.must(err)
}

func TestLimitRangeDefaultsAreChargedAcrossARestart(t *testing.T) {
	w := newPausedWorld(t)
	w.setDefaultRequest(cores(1)) // for each of the agent and the command
	config := w.addNodes(simnode.Options{}) + skipCheckout + "tenants: [{name: web, match: [web], quota: {cpu: 5}}]"
	history, first := w.recordJobs(), w.start(config)
	running := []string{w.runningIn("web", ""), w.runningIn("web", "")}
	before := w.stepIn("web", "")
	w.waitsInBuildkite(before, "Waiting for quota: tenant web")

	first.kill()
	after := w.stepIn("web", "")
	awaitMetrics := w.startMeasured(config)
	w.waitsInBuildkite(after, "Waiting for quota: tenant web")
	awaitMetrics(`slipway_tenant_usage{resource="cpu",tenant="web"} 4`)

	w.finish(append(running, before, after)...)
	if peak := history.peak(); peak != 2 {
		w.Errorf("up to %d Jobs were unfinished at once, want 2", peak)
	}
}

func TestJobThatCouldNeverFitFails(t *testing.T) {
	w := newPausedWorld(t)
	w.start(w.addNodes(simnode.Options{}) + `
tenants:
  - {name: web, match: [web], cohort: all, quota: {cpu: 2}, borrow-limit: {cpu: 1}}
  - {name: data, match: [data], cohort: all, quota: {cpu: 8}}`)
	largest := w.runningIn("web", needsCores(3))

	// The quota is in use, so this shows that the job does not wait for its turn.
	w.failsWithoutAJob(w.stepIn("web", needsCores(4)), "The step needs", "4 of cpu", "tenant web")
	w.finish(largest)
}

func TestHoldStartsNothingAndStopsNothing(t *testing.T) {
	w := newPausedWorld(t)
	nodes := w.addNodes(simnode.Options{})
	open := w.start(nodes)
	running := w.runningIn("web", "")
	open.stop()

	holding := w.start(nodes + "tenants: [{name: web, match: [web], stop: hold}]")
	onHold := w.stepIn("web", "")
	w.finish(w.stepIn("docs", ""))
	w.waitsInBuildkite(onHold, "is on hold")
	w.finish(running)
	holding.stop()

	w.start(nodes + "tenants: [{name: web, match: [web]}]")
	w.finish(onHold)
}

func TestDrainStopsOnlyItsTenant(t *testing.T) {
	w := newPausedWorld(t)
	nodes := w.addNodes(simnode.Options{})
	open := w.start(nodes)
	drained, other := w.runningIn("web", ""), w.runningIn("docs", "")
	open.stop()

	w.start(nodes + "tenants: [{name: web, match: [web], stop: drain}]")
	onHold := w.stepIn("web", "")
	w.isStopped(drained)
	w.shows(drained, "drain")
	w.waitsInBuildkite(onHold, "is on hold")
	w.finish(other)
}

func TestMetricsOfTenants(t *testing.T) {
	w := newPausedWorld(t)
	awaitMetrics := w.startMeasured(w.addNodes(simnode.Options{}) + `
tenants:
  - {name: web, match: [web], cohort: all, quota: {cpu: 3}, max-in-flight: 5}
  - {name: data, match: [data], cohort: all, quota: {cpu: 8}, lend-limit: {cpu: 2}}`)
	jobs := w.stepsIn("web", needsCores(2), 3)
	w.awaitState(jobs[1], standin.Running)
	awaitMetrics(
		`slipway_tenant_quota{resource="cpu",tenant="web"} 3`,
		`slipway_tenant_quota{resource="jobs",tenant="web"} 5`,
		`slipway_tenant_quota{resource="cpu",tenant="data"} 8`,
		`slipway_tenant_usage{resource="cpu",tenant="web"} 4`,
		`slipway_tenant_usage{resource="jobs",tenant="web"} 2`,
		`slipway_tenant_borrowed{resource="cpu",tenant="web"} 1`,
		`slipway_tenant_waiting_jobs{tenant="web"} 1`,
		`slipway_tenant_wait_seconds_count{tenant="web"} 2`,
	)

	w.finish(jobs...)
	awaitMetrics(
		`slipway_tenant_usage{resource="cpu",tenant="web"} 0`,
		`slipway_tenant_borrowed{resource="cpu",tenant="web"} 0`,
		`slipway_tenant_waiting_jobs{tenant="web"} 0`,
		`slipway_tenant_wait_seconds_count{tenant="web"} 3`,
	)
}
