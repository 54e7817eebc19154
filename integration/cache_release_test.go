package integration

import (
	"runtime"
	"testing"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

func TestVolumeIsKeptAfterExitStatus255UnlessTheJobWasStopped(t *testing.T) {
	w := newWorld(t)
	w.start(w.caches(directories, ""))
	failed := w.endsWith(w.step(countIn("/kept")+"exit 255", keptPath), 255, "It is the first job of this cache")
	w.awaitReleased()

	cancelled := w.started(countIn("/kept")+"sleep 999", keptPath)
	w.shows(cancelled, "path 0: 2 runs")
	w.buildkite.Cancel(cancelled)
	w.awaitDeleted(w.claimOf(failed.UUID))

	timedOut := w.queue(standin.JobSpec{Command: "sleep 999", Timeout: 5 * time.Second, Plugins: w.plugins(keptPath)})
	w.shows(timedOut, "its job was killed, cancelled, timed out or lost")
	w.awaitDeleted(w.claimOf(timedOut))
}

func TestVolumeRequiresTheArchitectureOfItsFirstJob(t *testing.T) {
	w := newWorld(t)
	w.start(w.caches(directories, ""))
	w.inTurn(w.keptStep(), "path 0: 1 runs")
	second := w.inTurn(w.keptStep(), "hit", "path 0: 2 runs")
	w.contains("the pod's affinity", w.podsOf(second.UUID)[0].Spec.Affinity.String(), "kubernetes.io/arch", runtime.GOARCH)
}

// The sandbox has one node, so an agent image whose uname prints another machine stands for a node of another architecture.
func TestVolumeOfAnotherArchitectureIsNotMounted(t *testing.T) {
	w := newWorld(t)
	agentImage := w.pushImage("agent", image.Spec{
		Base: image.Agent, Files: map[string]image.File{"/usr/local/bin/uname": {Content: "#!/bin/sh\necho s390x\n"}},
	})
	w.start(w.caches(directories, "wait: 10s") + "image: " + agentImage + "\nagent-config:\n  shell: /bin/bash -ec\n")
	w.inTurn(w.keptStep(), "It gets a new volume", "path 0: 1 runs")
	w.passes(w.queue(w.keptStep()), "The job gets another pod, without that volume.", "path 0: 1 runs")
}
