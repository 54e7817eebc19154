//go:build bench

package integration

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const (
	noCap = "max-in-flight: 0\n"
	// nowhere keeps pods off the node, for the rows that are about the controller.
	nowhere   = "pod-spec-patch: {nodeSelector: {bench: nowhere}}\n"
	unlimited = "k8s-client-rate-limiter-qps: 100000\nk8s-client-rate-limiter-burst: 100000\n"
)

// benchmarks are found by the Makefile, which gives each a sandbox of its own:
// the thousands of objects that one leaves would slow the next.
var benchmarks = []struct {
	name    string
	measure func(*bench)
}{
	{"cold-start", (*bench).coldStart},
	{"warm-start", (*bench).warmStart},
	{"learned-start", (*bench).learnedStart},
	{"cold-batch", (*bench).coldBatch},
	{"same-container-batch", (*bench).sameContainerBatch},
	{"warm-batch", (*bench).warmBatch},
	{"cache-start", (*bench).cacheStart},
	{"cache-build", (*bench).cacheBuild},
	{"dispatch-40", (*bench).dispatch},
	{"dispatch-400", func(b *bench) { b.stream(400) }},
	{"burst-1000", func(b *bench) { b.burst(1000) }},
	{"burst-10000", func(b *bench) { b.burst(10_000) }},
	{"unlimited-1000", func(b *bench) { b.unlimitedBurst(1000, 1) }},
	{"unlimited-3000", func(b *bench) { b.unlimitedBurst(3000, 3) }},
	{"unlimited-10000", func(b *bench) { b.unlimitedBurst(10_000, 1) }},
	{"waiting-50000", func(b *bench) { b.deepBacklog(50_000) }},
	{"waiting-500000", func(b *bench) { b.deepBacklog(500_000) }},
	{"in-flight-500", func(b *bench) { b.inFlight(500) }},
	{"in-flight-5000", func(b *bench) { b.inFlight(5000) }},
	{"mixed-load", (*bench).mixedLoad},
	{"sampler", (*bench).sampler},
	{"right-size", (*bench).rightSize},
}

// TestBench measures a controller from outside. It asserts no speed.
func TestBench(t *testing.T) {
	shared := newWorld(t)
	shared.unpackBinary()
	for _, benchmark := range benchmarks {
		t.Run(benchmark.name, func(t *testing.T) {
			w := *shared
			w.T = t
			benchmark.measure(&bench{world: &w})
		})
	}
}

// dispatch times jobs that arrive one by one, and a bare client that copies their Jobs.
func (b *bench) dispatch() {
	p, history := b.run(noCap+nowhere, latency), b.recordJobs()
	var jobs, floors samples
	for i := range 40 {
		time.Sleep(rand.N(time.Second))
		began := time.Now()
		uuid := b.step("true", "")
		jobs = append(jobs, b.awaitCreated(history, 2*i+1).Sub(began).Seconds())

		twin := twinOf(&b.jobsOf(uuid)[0])
		began = time.Now()
		b.create(twin)
		floors = append(floors, b.awaitCreated(history, 2*i+2).Sub(began).Seconds())
	}
	row("Scheduled to Job created, s", jobs, floors)
	row("Peak memory after 40 jobs, MB", samples{p.peakMegabytes()}, nil)
	row("Of that, pages of the program's files, MB", samples{p.megabytes("RssFile")}, nil)
	b.saveProfile("heap")
}

// stream times jobs that arrive at random, ten a second, whether or not the last has its Job.
func (b *bench) stream(n int) {
	p, history := b.run(noCap+nowhere, latency), b.recordJobs()
	scheduled := map[string]time.Time{}
	for range n {
		time.Sleep(rand.N(200 * time.Millisecond))
		began := time.Now()
		scheduled[b.step("true", "")] = began
	}
	b.awaitCreated(history, n)
	var jobs samples
	for i, uuid := range history.created() {
		jobs = append(jobs, history.timeOf(i).Sub(scheduled[uuid]).Seconds())
	}
	row(fmt.Sprintf("Scheduled to Job created, %d jobs at 10 a second, s", n), jobs, nil)
	row(fmt.Sprintf("Peak memory after %d jobs, MB", n), samples{p.peakMegabytes()}, nil)
}

// deepBacklog has all but one job wait behind a cap of 1, until the controller has read them all.
func (b *bench) deepBacklog(jobs int) {
	p := b.run("max-in-flight: 1\nwork-queue-limit: 1000000\n"+nowhere, latency)
	b.queueMany(jobs)
	const pageSize = 1000
	for lists := b.buildkite.Calls(standin.StackList) + jobs/pageSize*5/4 + 20; b.buildkite.Calls(standin.StackList) < lists; {
		time.Sleep(100 * time.Millisecond)
	}
	var urgent samples
	for range 9 {
		time.Sleep(rand.N(time.Second))
		urgent = append(urgent, b.timeToFetch(standin.JobSpec{Command: "true", Priority: 1}))
	}
	row(fmt.Sprintf("Peak memory with %s jobs waiting, MB", thousands(jobs)), samples{p.peakMegabytes()}, nil)
	row("A high-priority job behind them is seen, s", urgent, nil)
	b.saveProfile("heap")
}

// timeToFetch queues a job and times the first call about it, which is all that
// shows from outside while no slot is free. It is infinite if none comes.
func (b *bench) timeToFetch(spec standin.JobSpec) float64 {
	var fetched sync.Map
	b.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		fetched.LoadOrStore(call.Job, time.Now())
		return standintest.Fault{Delay: latency}
	})
	began, uuid := time.Now(), b.queue(spec)
	for ; time.Since(began) < 10*time.Second; time.Sleep(10 * time.Millisecond) {
		if at, ok := fetched.Load(uuid); ok {
			return at.(time.Time).Sub(began).Seconds()
		}
	}
	return math.Inf(1)
}

func (b *bench) burst(jobs int) {
	b.timeBursts("Burst of "+thousands(jobs)+" jobs", jobs, 1, "")
}

func (b *bench) unlimitedBurst(jobs, runs int) {
	b.prepareNamespaces(2 * runs) // which needs the controller manager
	b.freezeControllerManager()
	b.timeBursts("Burst of "+thousands(jobs)+", client limit lifted, Job controller stopped", jobs, runs, unlimited)
}

// timeBursts times the Jobs of many jobs that arrive at once, and a bare client that makes the same.
func (b *bench) timeBursts(name string, jobs, runs int, config string) {
	var rates, floors, cpu, allCPU, allCPUFloors, memory samples
	for range runs {
		p, history := b.run(noCap+nowhere+config, latency), b.recordJobs()
		profiled, before, allBefore := b.startProfile(), p.cpuSeconds(), b.machineCPUSeconds()
		first := b.queueMany(jobs)
		rates = append(rates, b.rateOf(history, jobs))
		cpu = append(cpu, (p.cpuSeconds()-before)*1000/float64(jobs))
		allCPU = append(allCPU, (b.machineCPUSeconds()-allBefore)*1000/float64(jobs))
		memory = append(memory, p.peakMegabytes())
		profiled()
		p.kill()

		model := &b.jobsOf(first)[0]
		b.awaitPods(jobs)
		b.nextNamespace()
		history, allBefore = b.recordJobs(), b.machineCPUSeconds()
		b.createMany(model, jobs)
		floors = append(floors, b.rateOf(history, jobs))
		allCPUFloors = append(allCPUFloors, (b.machineCPUSeconds()-allBefore)*1000/float64(jobs))
	}
	row(name+", jobs/s", rates, floors)
	row("CPU per job in that burst, ms", cpu, nil)
	row("The same for the whole machine, ms", allCPU, allCPUFloors)
	row("Peak memory in that burst, MB", memory, nil)
}

// inFlight fills simulated nodes with jobs that never end, and then adds a few more.
func (b *bench) inFlight(pods int) {
	const extra = 9
	var running atomic.Int64
	placement := b.simulate(simnode.Options{Pool: "in-flight", Nodes: pods / 100, CancelPoll: time.Hour,
		Hold: func(ctx context.Context, _ *corev1.Pod) int {
			running.Add(1)
			<-ctx.Done()
			return 0
		}})
	p, history := b.run(fmt.Sprintf("max-in-flight: %d\n%s", pods+extra, placement), latency), b.recordJobs()
	b.queueMany(pods)
	b.awaitCount("running jobs", pods, func() int { return int(running.Load()) })
	b.awaitQuiet()

	const rest = time.Minute // in which every job is checked on Buildkite once
	profiled, before := b.startProfile(), p.cpuSeconds()
	time.Sleep(rest)
	measure := fmt.Sprintf("CPU at rest with %s pods in flight, millicores", thousands(pods))
	row(measure, samples{(p.cpuSeconds() - before) * 1000 / rest.Seconds()}, nil)
	profiled()

	var jobs samples
	for i := range extra {
		time.Sleep(rand.N(time.Second))
		began := time.Now()
		b.step("true", "")
		jobs = append(jobs, b.awaitCreated(history, pods+i+1).Sub(began).Seconds())
	}
	row("Scheduled to Job created beside them, s", jobs, nil)
	row("Peak memory with them, MB", samples{p.peakMegabytes()}, nil)
}
