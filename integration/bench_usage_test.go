//go:build bench

package integration

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// sampler has an idle command read its own container's CPU time, with and without measure-usage.
func (b *bench) sampler() {
	const seconds = 20
	command := fmt.Sprintf(`used() {
		if [ -f /sys/fs/cgroup/cpu.stat ]; then sed -n 's/usage_usec //p' /sys/fs/cgroup/cpu.stat
		else echo $(($(cat /sys/fs/cgroup/cpuacct/cpuacct.usage) / 1000)); fi
	}
	sleep 1; before=$(used); sleep %d; echo "micros=$(($(used) - before))."`, seconds)
	millicores := func(config string) (all samples) {
		defer b.run(config, 0).kill()
		var uuids []string
		for range 3 {
			uuids = append(uuids, b.step(command, ""))
		}
		for _, uuid := range uuids {
			shown := page(b.passes(uuid))
			text, _, _ := strings.Cut(shown[strings.LastIndex(shown, "micros=")+len("micros="):], ".")
			micros, err := strconv.ParseFloat(text, 64)
			b.must(err)
			all = append(all, micros/1000/seconds)
		}
		return all
	}
	row("CPU of an idle command's container while it is measured, millicores", millicores(""), millicores("measure-usage: false\n"))
}

// The cluster and the work of right-size.
const (
	sizedNodes, sizedNodeCores, sizedNodeMemory = 4, 16, 64 * usage.GiB

	sizedSteps, learningRuns, measuredRuns = 12, 10, 30
	sizedJobLength                         = 3 * time.Second
	// Each run's peaks are its step's usual ones times a log-normal factor with these deviations.
	cpuNoise, memoryNoise = 0.15, 0.08
)

// sizedJob is one run of a synthetic step.
type sizedJob struct {
	step        int
	usual, peak usage.Size
}

// sizedMix is seeded. Steps need from 0.3 to 3 cores and from 0.3 to 8 GiB, spread evenly on a log scale.
func sizedMix() (jobs []sizedJob) {
	random := rand.New(rand.NewPCG(1, 1))
	between := func(least, most float64) float64 { return least * math.Pow(most/least, random.Float64()) }
	var usual [sizedSteps]usage.Size
	for step := range usual {
		usual[step] = usage.Size{CPU: between(0.3, 3), Memory: math.Round(between(0.3, 8)*1024) * usage.MiB}
	}
	for range learningRuns + measuredRuns {
		for step, size := range usual {
			peak := usage.Size{
				CPU:    size.CPU * math.Exp(cpuNoise*random.NormFloat64()),
				Memory: size.Memory * math.Exp(memoryNoise*random.NormFloat64()),
			}
			jobs = append(jobs, sizedJob{step, size, peak})
		}
	}
	return jobs
}

// rightSize runs the same load with right-size and without, which stands as the floor.
func (b *bench) rightSize() {
	const peakAnnotation = "bench.slipway.dev/report"
	nodes := skipCheckout + noCap + b.simulate(simnode.Options{
		Pool: "right-size", Nodes: sizedNodes, Capacity: usage.Size{CPU: sizedNodeCores, Memory: sizedNodeMemory}.List(),
		Hold:    func(ctx context.Context, _ *corev1.Pod) int { return workFor(ctx, sizedJobLength) },
		Message: func(pod *corev1.Pod, _ string) string { return pod.Annotations[peakAnnotation] },
	})
	run := func(jobs []sizedJob) (uuids []string, took samples) {
		began := time.Now()
		for _, job := range jobs {
			asks := usage.Size{CPU: 4 * job.usual.CPU, Memory: 4 * job.usual.Memory}
			settings := sized("{requests: "+asks.String()+"}") +
				fmt.Sprintf("metadata: {annotations: {%s: %q}}", peakAnnotation, reports(job.peak.CPU, job.peak.Memory))
			uuids = append(uuids, b.queue(standin.JobSpec{StepKey: fmt.Sprint("step-", job.step), Command: "make", Plugins: b.plugins(settings)}))
		}
		for _, uuid := range uuids {
			b.shows(uuid, "Peak memory")
		}
		return uuids, samples{time.Since(began).Seconds()}
	}
	learning, load := sizedMix()[:learningRuns*sizedSteps], sizedMix()[learningRuns*sizedSteps:]

	controller := b.run(nodes+"capacity: nodes\n", latency)
	uuids, tookWithout := run(load)
	without := b.reservations(load, uuids)
	controller.kill()

	b.run(nodes+"capacity: nodes\n"+rightSize, latency)
	run(learning)
	uuids, took := run(load)
	with := b.reservations(load, uuids)

	row(fmt.Sprintf("Time to finish %d jobs, with right-size against without, s", len(load)), took, tookWithout)
	row("Core-hours reserved, over those at each job's own peak", with.cpu, without.cpu)
	row("Memory reserved, over each job's own peak", with.memory, without.memory)
	row("Jobs that passed their memory request, %", with.overRequest, nil)
}

// reserved compares requests with peaks. Every job takes as long, so sums of sizes stand for sums over time.
type reserved struct{ cpu, memory, overRequest samples }

func (b *bench) reservations(jobs []sizedJob, uuids []string) reserved {
	pods, err := b.k8s.CoreV1().Pods(b.namespace).List(b.Context(), metav1.ListOptions{})
	b.must(err)
	requests := map[string]usage.Size{}
	for _, pod := range pods.Items {
		requests[kubejob.UUID(&pod)] = usage.SizeOf(pod.Spec.Containers[0].Resources.Requests)
	}
	var asked, peaks usage.Size
	over := 0.0
	for i, job := range jobs {
		request, isKnown := requests[uuids[i]]
		if !isKnown {
			b.Fatalf("job %s has no pod", uuids[i])
		}
		asked.CPU, asked.Memory = asked.CPU+request.CPU, asked.Memory+request.Memory
		peaks.CPU, peaks.Memory = peaks.CPU+job.peak.CPU, peaks.Memory+job.peak.Memory
		if job.peak.Memory > request.Memory {
			over++
		}
	}
	return reserved{samples{asked.CPU / peaks.CPU}, samples{asked.Memory / peaks.Memory}, samples{100 * over / float64(len(jobs))}}
}
