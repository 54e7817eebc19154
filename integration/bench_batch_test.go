//go:build bench

package integration

import (
	"fmt"
	"net/http"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

const batchSize = 10

func (b *bench) coldBatch() { b.timeBatches("Ten at once", "", image.BusyBox, 0) }

// sameContainerBatch runs in the agent's image, since its command's container needs git.
func (b *bench) sameContainerBatch() {
	b.timeBatches("Ten at once, checkout in the command's container", "default-checkout-params: {sameContainer: true}\n", "", 0)
}

func (b *bench) warmBatch() {
	config := fmt.Sprintf("warm-pods: [{count: %d, step: {image: %q}}]\n", batchSize, image.BusyBox)
	b.timeBatches("Ten at once, from warm pods", config, image.BusyBox, batchSize)
}

// timeBatches times the first instructions of steps that come together, and of as many bare Jobs, turn about.
// A sample is the median of one batch.
func (b *bench) timeBatches(name, config, stepImage string, parked int) {
	marks := make(chan time.Time, batchSize)
	command := "wget -qO- " + b.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { marks <- time.Now() }))
	timed := func(start func()) (seconds, cpu float64) {
		b.settle(parked)
		began, before := time.Now(), b.machineCPUSeconds()
		for range batchSize {
			start()
		}
		var starts samples
		for range batchSize {
			select {
			case mark := <-marks:
				starts = append(starts, mark.Sub(began).Seconds())
			case <-time.After(patience):
				b.Fatal("a command never ran")
			}
		}
		return starts.median(), b.machineCPUSeconds() - before
	}
	b.run(config, 0)
	var steps, floors, cpu, cpuFloors samples
	for range 1 + 3 { // the first of each fills caches
		seconds, used := timed(func() { b.queue(standin.JobSpec{Command: command, Image: stepImage}) })
		steps, cpu = append(steps, seconds), append(cpu, used)
		seconds, used = timed(func() { b.create(bareJob(command)) })
		floors, cpuFloors = append(floors, seconds), append(cpuFloors, used)
	}
	b.settle(parked)
	row(name+": scheduled to first instruction, s", steps[1:], floors[1:])
	row("CPU of the whole machine until the last, s", cpu[1:], cpuFloors[1:])
}
