package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

func TestAStepWithNoRequestsIsChargedTheDefault(t *testing.T) {
	w := newPausedWorld(t)
	config := w.addNodes(simnode.Options{}) + `
default-charge: {cpu: 2}
tenants: [{name: web, match: [web], quota: {cpu: 5}}, {name: small, match: [small], quota: {memory: 512Mi}}]`
	first := w.start(config)
	running := []string{w.runningIn("web", ""), w.runningIn("web", ""), w.runningIn("small", "")}
	waiting := []string{w.stepIn("web", ""), w.stepIn("small", "")}
	w.waitsInBuildkite(waiting[0], "tenant web has too little cpu left")
	w.waitsInBuildkite(waiting[1], "tenant small has too little memory left")

	first.kill()
	awaitMetrics := w.startMeasured(config)
	running = append(running, w.runningIn("web", needsCores(1)))
	awaitMetrics(`slipway_tenant_usage{resource="cpu",tenant="web"} 5`, `slipway_tenant_waiting_jobs{tenant="web"} 1`)
	w.finish(append(running, waiting...)...)
}

func TestDoctorTellsTheDefaultCharge(t *testing.T) {
	w := newControlPlaneWorld(t)
	file := filepath.Join(t.TempDir(), "config.yaml")
	config := "namespace: %s\nagent-config: {endpoint: %s/v3}\ntenants: [{name: default, quota: {cpu: 8, memory: 8Gi}}]"
	w.must(os.WriteFile(file, fmt.Appendf(nil, config, w.namespace, w.url), 0o600))
	doctor := []string{"doctor", "--config", file}
	w.awaitAnswer(doctor, "states no requests is charged 1 of cpu and 1Gi of memory", "Set default-charge")

	w.setDefaultRequest(cores(1))
	w.awaitAnswer(doctor, "states no requests is charged 1Gi of memory")
}

func TestMetricsNameNoPipelineAndNoResourceOfASteps(t *testing.T) {
	w := newPausedWorld(t)
	port := w.freePort()
	w.start(w.addNodes(simnode.Options{}) + "fair-share: pipeline\ntenants: [{name: default, quota: {pods: 1}}]\nprometheus-port: " + port)
	w.runningIn("private-a", "")
	w.runningIn("private-b", "")
	w.stepIn("private-c", "podSpecPatch: {containers: [{name: container-0, resources: {limits: {example.com/private: 1}}}]}")
	var served string
	w.eventually("the metrics count all three", func() bool {
		served = w.get("http://127.0.0.1:" + port + "/metrics")
		return strings.Contains(served, `slipway_tenant_usage{resource="pods",tenant="pipeline/*"} 3`)
	})
	w.contains("the metrics", served, `slipway_tenant_wait_seconds_count{tenant="pipeline/*"} 3`)
	if strings.Contains(served, "private") {
		t.Errorf("the metrics have a label from a pipeline:\n%s", served)
	}
}
