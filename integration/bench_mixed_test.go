//go:build bench

package integration

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// The cluster and the work of mixed-load.
const (
	mixedNodes, coresPerNode = 4, 8

	largeJobs, largeJobLength = 39, 4 * time.Second
	smallJobs, smallJobLength = 15, 2 * time.Second
	smallJobGap               = time.Second
)

// largeJobCores can fill a node exactly, so that no room is left for small jobs by design.
var largeJobCores = []int{3, 4, 5}

// mixedLoad runs the same work under fair sharing and under a plain cap, which stands as the floor.
func (b *bench) mixedLoad() {
	const sameCap = "max-in-flight: 25\n"
	nodes := b.simulate(simnode.Options{Pool: "mixed-load", Nodes: mixedNodes, Capacity: cores(coresPerNode),
		Hold: func(ctx context.Context, pod *corev1.Pod) int {
			if pod.Annotations[kubejob.PipelineAnnotation] == "small" {
				return workFor(ctx, smallJobLength)
			}
			return workFor(ctx, largeJobLength)
		}})
	plainWaits, plainUse := b.runMixedLoad(nodes + sameCap)
	fairWaits, fairUse := b.runMixedLoad(nodes + sameCap + "fair-share: pipeline\ncapacity: nodes\n")
	row("Mixed load, fair sharing against a plain cap: the small team's wait, s", fairWaits, plainWaits)
	row("CPU utilisation under that load, %", samples{fairUse}, samples{plainUse})
}

// runMixedLoad returns how long each small job took to start, and the percentage
// of the nodes' CPU that running jobs requested until the last had finished.
func (b *bench) runMixedLoad(config string) (waits samples, utilisation float64) {
	defer b.run(config, latency).kill()
	began, sizes := time.Now(), b.queueMixedLoad()
	var ends []time.Time
	var coreSeconds float64
	for uuid, size := range sizes {
		job := b.passes(uuid)
		started, ended := job.Entered(standin.Running), job.Entered(standin.Finished)
		coreSeconds += float64(size) * ended.Sub(started).Seconds()
		ends = append(ends, ended)
		if job.Spec.Pipeline == "small" {
			waits = append(waits, started.Sub(job.Entered(standin.Scheduled)).Seconds())
		}
	}
	span := slices.MaxFunc(ends, time.Time.Compare).Sub(began)
	return waits, 100 * coreSeconds / (mixedNodes * coresPerNode * span.Seconds())
}

// queueMixedLoad queues the flood and then the trickle, and returns the cores of each job.
func (b *bench) queueMixedLoad() map[string]int {
	sizes := map[string]int{}
	for i := range largeJobs {
		size := largeJobCores[i%len(largeJobCores)]
		sizes[b.stepIn("big", needsCores(size))] = size
	}
	for range smallJobs {
		time.Sleep(smallJobGap)
		sizes[b.stepIn("small", needsCores(1))] = 1
	}
	return sizes
}
