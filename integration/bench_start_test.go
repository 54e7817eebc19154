//go:build bench

package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

func (b *bench) coldStart() { b.timeStarts("Cold", "", 0) }

func (b *bench) learnedStart() { b.timeStarts("Learned warm", "warm-budget: {pods: 1}\n", 1) }

func (b *bench) warmStart() {
	b.timeStarts("Warm", fmt.Sprintf("warm-pods: [{count: 1, step: {image: %q}}]\n", image.BusyBox), 1)

	const rest = 10 * time.Second
	before := b.parkedCPUSeconds()
	time.Sleep(rest)
	row("CPU of a parked pod, millicores", samples{(b.parkedCPUSeconds() - before) * 1000 / rest.Seconds()}, nil)
}

// parkedCPUSeconds is that of every process at a gate, with the children that they have waited for.
func (b *bench) parkedCPUSeconds() (total float64) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		if command, _ := os.ReadFile(dir + "/cmdline"); bytes.Contains(command, []byte("\x00slipway-gate\x00")) {
			_, after, _ := strings.Cut(b.read(dir, "stat"), ") ")
			total += b.sumTicks(strings.Fields(after)[11:15])
		}
	}
	return total
}

// firstInstruction returns a command, and a function that times a start until that command runs.
func (b *bench) firstInstruction(parked int) (command string, timed func(start func()) float64) {
	marks := make(chan time.Time, 1)
	url := b.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { marks <- time.Now() }))
	return "wget -qO- " + url, func(start func()) float64 {
		b.settle(parked)
		began := time.Now()
		start()
		select {
		case mark := <-marks:
			return mark.Sub(began).Seconds()
		case <-time.After(patience):
			b.Fatal("the command never ran")
			return 0
		}
	}
}

// timeStarts times the first instruction of a step, and of a bare Job, turn about.
func (b *bench) timeStarts(kind, config string, parked int) {
	command, timed := b.firstInstruction(parked)
	controller := b.run(config, 0)
	for build := range 2 { // which is how often a shape has to come to be learned
		b.passes(b.queue(standin.JobSpec{Command: "true", Image: image.BusyBox, BuildNumber: build + 1}))
	}
	var steps, floors samples
	for range 1 + 9 { // the first of each fills caches
		steps = append(steps, timed(func() { b.queue(standin.JobSpec{Command: command, Image: image.BusyBox}) }))
		floors = append(floors, timed(func() { b.create(bareJob(command)) }))
	}
	b.settle(parked)
	if hitCount := strings.Count(controller.output.String(), "Claimed a warm pod"); parked > 0 && hitCount < len(steps) {
		b.Errorf("%d jobs claimed a warm pod, expected %d", hitCount, len(steps))
	}
	row(kind+" start: scheduled to first instruction, s", steps[1:], floors[1:])
}

// settle waits for the node to be idle, and then for a random part of a poll.
func (b *bench) settle(parked int) {
	b.eventually("no other pod runs", func() bool {
		pods, err := b.k8s.CoreV1().Pods(b.namespace).List(b.Context(), metav1.ListOptions{FieldSelector: "status.phase!=Succeeded"})
		return err == nil && len(pods.Items) == parked
	})
	b.awaitParked(parked)
	time.Sleep(time.Second + rand.N(time.Second))
}

func bareJob(command string) *batchv1.Job {
	meta := metav1.ObjectMeta{GenerateName: "bare-"}
	return &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "bare", Image: image.BusyBox, Command: strings.Fields(command)}},
	}}}}
}
