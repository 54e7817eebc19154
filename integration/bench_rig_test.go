//go:build bench

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

// latency is added to every call to Buildkite.
const latency = 20 * time.Millisecond

// bench gives each measurement a namespace and a Buildkite of its own.
type bench struct {
	*world
	spare  []string // namespaces
	frozen bool     // the controller manager is
}

// unpackBinary has the controller run from a copy written in small pieces, as an
// image's files are. Linux maps more of a file that was written in large ones, as
// by the linker, so that the same binary can differ by 7 MB in resident size.
func (w *world) unpackBinary() {
	const piece = 32 << 10
	program, err := os.ReadFile(slipwayBinary())
	w.must(err)
	file, err := os.OpenFile(filepath.Join(w.TempDir(), "controller"), os.O_CREATE|os.O_WRONLY, 0o755)
	w.must(err)
	for data := range slices.Chunk(program, piece) {
		_, err := file.Write(data)
		w.must(err)
	}
	w.must(file.Close())
	w.must(os.Setenv(binaryEnv, file.Name()))
}

// run starts the controller with only such settings as agent-stack-k8s also takes.
func (b *bench) run(config string, delay time.Duration) *process {
	b.nextNamespace()
	b.buildkite = standintest.New(standin.Options{LostAfter: 24 * time.Hour}) // simulated agents send no heartbeats
	b.buildkite.SetFault(func(standintest.Call) standintest.Fault { return standintest.Fault{Delay: delay} })
	repo := b.url
	b.url = b.serve(b.buildkite)
	p := b.launch(config + profilerConfig() + "queue: " + standin.DefaultQueue)
	b.url = repo
	b.eventually("the controller polls", func() bool { return b.buildkite.Calls(standin.StackList) > 2 })
	return p
}

func (b *bench) prepareNamespaces(n int) {
	for range n {
		b.createNamespace()
		b.spare = append(b.spare, b.namespace)
	}
}

func (b *bench) nextNamespace() {
	if len(b.spare) == 0 {
		b.prepareNamespaces(1)
	}
	b.namespace, b.spare = b.spare[0], b.spare[1:]
}

// freezeControllerManager sees only the sandbox's own processes, since it has a PID namespace.
func (b *bench) freezeControllerManager() {
	programs, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range programs {
		if program, _ := os.Readlink(link); filepath.Base(program) == "kube-controller-manager" {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			b.must(syscall.Kill(pid, syscall.SIGSTOP))
			b.Cleanup(func() { b.must(syscall.Kill(pid, syscall.SIGCONT)) })
			b.frozen = true
		}
	}
	if !b.frozen {
		b.Fatal("found no controller manager to stop")
	}
}

// awaitPods lets the Job controller catch up, so that its work falls in no other measurement.
func (b *bench) awaitPods(n int) {
	for !b.frozen {
		pods, err := b.k8s.CoreV1().Pods(b.namespace).List(b.Context(), metav1.ListOptions{Limit: 1})
		b.must(err)
		time.Sleep(3 * time.Second)
		if rest := pods.RemainingItemCount; rest != nil && int(*rest) >= n-1 {
			return
		}
	}
}

func (b *bench) create(job *batchv1.Job) {
	_, err := b.k8s.BatchV1().Jobs(b.namespace).Create(b.Context(), job, metav1.CreateOptions{})
	b.must(err)
}

// createMany is the bare client: protobuf, no rate limit, the least of a reply,
// and the controller's default concurrency.
func (b *bench) createMany(model *batchv1.Job, n int) {
	config := rest.CopyConfig(b.cluster.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	client, twin := kubernetes.NewForConfigOrDie(config).BatchV1().RESTClient(), twinOf(model)
	var group errgroup.Group
	group.SetLimit(25)
	for i := range n {
		group.Go(func() error {
			job := twin.DeepCopy()
			job.Name = "twin-" + strconv.Itoa(i)
			return client.Post().Namespace(b.namespace).Resource("jobs").Body(job).
				SetHeader("Accept", "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1").Do(b.Context()).Error()
		})
	}
	b.must(group.Wait())
}

// twinOf is a Job like one that a controller made, which no controller will take for its own.
func twinOf(job *batchv1.Job) *batchv1.Job {
	twin := &batchv1.Job{GenerateName: "twin-", Annotations: job.Annotations, Spec: *job.Spec.DeepCopy()}
	twin.Spec.Selector, twin.Spec.Template.Labels = nil, nil
	return twin
}

// queueMany returns the first of the jobs that it queues.
func (b *bench) queueMany(n int) string {
	first := b.step("true", "")
	for range n - 1 {
		b.step("true", "")
	}
	return first
}

// awaitQuiet waits until no Job has changed for a few seconds.
func (b *bench) awaitQuiet() {
	jobs := b.k8s.BatchV1().Jobs(b.namespace)
	list, err := jobs.List(b.Context(), metav1.ListOptions{Limit: 1})
	b.must(err)
	changes, err := jobs.Watch(b.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	b.must(err)
	defer changes.Stop()
	for open := true; open; {
		select {
		case _, open = <-changes.ResultChan():
		case <-time.After(3 * time.Second):
			return
		}
	}
	b.awaitQuiet() // the watch fell behind
}

// awaitCount has patience for as long as the count goes up.
func (b *bench) awaitCount(what string, want int, count func() int) {
	for last, since := 0, time.Now(); last < want; time.Sleep(5 * time.Millisecond) {
		if n := count(); n > last {
			last, since = n, time.Now()
		} else if time.Since(since) > patience {
			b.Fatalf("%s: stuck at %d of %d", what, last, want)
		}
	}
}

// awaitCreated returns when the nth Job was seen.
func (b *bench) awaitCreated(history *jobHistory, n int) time.Time {
	b.awaitCount("Jobs", n, func() int { return len(history.created()) })
	return history.timeOf(n - 1)
}

func (h *jobHistory) timeOf(i int) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.times[i]
}

// rateOf is in Jobs a second, from the first to the last.
func (b *bench) rateOf(history *jobHistory, n int) float64 {
	last := b.awaitCreated(history, n)
	return float64(n-1) / last.Sub(history.timeOf(0)).Seconds()
}

func (p *process) procFile(name string) string {
	return p.world.read("/proc", strconv.Itoa(p.cmd.Process.Pid), name)
}

func (p *process) peakMegabytes() float64 { return p.megabytes("VmHWM") }

func (p *process) megabytes(key string) float64 {
	_, after, _ := strings.Cut(p.procFile("status"), key+":")
	kibibytes, err := strconv.ParseFloat(strings.Fields(after)[0], 64)
	p.world.must(err)
	return kibibytes * 1024 / 1e6
}

func (p *process) cpuSeconds() float64 {
	_, after, _ := strings.Cut(p.procFile("stat"), ") ")
	return p.world.sumTicks(strings.Fields(after)[11:13]) // user and system
}

func (w *world) machineCPUSeconds() float64 {
	fields := strings.Fields(w.read("/proc", "stat"))
	return w.sumTicks(slices.Concat(fields[1:4], fields[6:8])) // user, nice, system and interrupts
}

func (w *world) sumTicks(fields []string) (seconds float64) {
	const ticksPerSecond = 100
	for _, field := range fields {
		ticks, err := strconv.ParseFloat(field, 64)
		w.must(err)
		seconds += ticks / ticksPerSecond
	}
	return seconds
}

type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s samples) String() string {
	if len(s) == 1 {
		return fmt.Sprintf("%.3g", s[0])
	}
	return fmt.Sprintf("%.3g (%.3g to %.3g)", s.median(), slices.Min(s), slices.Max(s))
}

func row(name string, measured, floor samples) {
	if floor == nil {
		fmt.Printf("| %s | %v | | |\n", name, measured)
		return
	}
	fmt.Printf("| %s | %v | %v | %.2f |\n", name, measured, floor, measured.median()/floor.median())
}

func thousands(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%d,%03d", n/1000, n%1000)
}
