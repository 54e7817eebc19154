package usage

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

var noon = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

func sample(fields string) string { return sampleMark + fields + "   \n" }

func describe(f Figures) string {
	return fmt.Sprint(Known(f.CPUSeconds, Number), " ", Known(f.PeakCores, Number), " ", Known(f.Throttled, Percent), " ",
		Known(f.PeakMemory, Bytes), " ", Known(f.MeanMemory, Bytes))
}

func TestParseSample(t *testing.T) {
	const nothing = "unknown unknown unknown unknown unknown"
	const huge = "ms=999999999 cpu_us=99999999999999 peak_mcores=999999999 periods=1 throttled=9 peak_kib=999999999999 mean_kib=9999999999999"
	for name, test := range map[string]struct {
		message string
		limits  Size
		want    string
	}{
		"whole": {
			sample("ms=5200 cpu_us=4700000 peak_mcores=930 periods=52 throttled=48 peak_kib=1468006 mean_kib=1024"),
			Size{}, "4.7 0.93 92% 1.4Gi 1Mi",
		},
		"under a second":     {sample("ms=500 cpu_us=250000 peak_mcores=0 periods=0 throttled=0"), Size{}, "0.25 0.5 0% unknown unknown"},
		"no cpu controller":  {sample("ms=500 cpu_us=250000 periods= throttled=0"), Size{}, "0.25 0.5 unknown unknown unknown"},
		"a kernel of zeros":  {sample("ms=500 cpu_us=0 periods=0 throttled=0 peak_kib=0 mean_kib=0"), Size{}, nothing},
		"lies":               {sample(huge), Size{CPU: 2, Memory: GiB}, "120 2 100% 1Gi 1Gi"},
		"lies with no limit": {sample(huge), Size{}, "15386 256 100% 2048Gi 2048Gi"},
		"not numbers":        {sample("ms=500 cpu_us=NaN peak_kib=-5 mean_kib=Inf"), Size{}, nothing},
		"cut short":          {sampleMark + "ms=500 cpu_us=25", Size{}, nothing},
		"the job's own":      {"ms=500 cpu_us=250000\n", Size{}, nothing},
		"none":               {"", Size{}, nothing},
	} {
		if got := describe(ParseSample(test.message, test.limits, 60)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestStepOf(t *testing.T) {
	step := func(key, label, command string) string {
		return StepOf(&api.Job{StepKey: key, Command: command, Env: map[string]string{"BUILDKITE_LABEL": label}}).Name
	}
	if key, label := step("unit", "Tests", ""), step("", " :go: Tests\n", ""); key != "unit" || label != ":go: Tests" {
		t.Errorf("the names are %q and %q", key, label)
	}
	long := strings.Repeat("é", 5000)
	for _, pair := range [][2]string{
		{step("", "", "TOKEN=a make"), step("", "", "TOKEN=b make")},
		{step("", long+"a", ""), step("", long+"b", "")},
	} {
		if pair[0] == pair[1] || len(pair[0]) > 250 || strings.Contains(pair[0], "TOKEN") {
			t.Errorf("two steps are named %q", pair)
		}
	}
}

// hour is a job that ran for an hour, beside a sidecar and an object's pod, after another hour in which it was parked.
func hour(message string) kubejob.Observed {
	sized := func(name string, size Size) corev1.Container {
		return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: size.List()}}
	}
	ended := func(name, message string) corev1.ContainerStatus {
		exit := &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(noon.Add(time.Hour)), Message: message}
		return corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Terminated: exit}}
	}
	sidecar := sized("db", Size{CPU: 1, Memory: GiB})
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{sidecar}, Containers: []corev1.Container{sized("test", Size{4, 8 * GiB}), {Name: "agent"}},
		},
		Status: corev1.PodStatus{
			StartTime:             new(metav1.NewTime(noon.Add(-time.Hour))),
			InitContainerStatuses: []corev1.ContainerStatus{ended("db", message)},
			ContainerStatuses:     []corev1.ContainerStatus{ended("test", message), ended("agent", "")},
		},
	}
	metering := kubejob.Metering{Step: "test", Dependents: demand.Resources{"cpu": 2000, "example.com/gpu": 1}}
	record := &kubejob.Record{Job: &batchv1.Job{}, Workers: []string{"test"}, ClaimedAt: noon, Metering: metering}
	return kubejob.Observed{Pod: pod, Record: record}
}

func TestTotalsAndCost(t *testing.T) {
	prices := corev1.ResourceList{
		"cpu": resource.MustParse("0.04"), "memory": resource.MustParse("0.005"), "example.com/gpu": resource.MustParse("2"),
	}
	const requested = 7*0.04 + 9*0.005 + 2
	modest, greedy := sample("ms=3600000 cpu_us=3600000000 peak_kib=4194304 mean_kib=2097152"), sample("ms=3600000 cpu_us=36000000000")

	got := Measure(hour(modest), noon.Add(5*time.Hour)).Totals()
	want := Totals{
		Seconds: 3600,
		CPU:     Amount{Requested: 7 * 3600, Measured: 4 * 3600, Used: 3600},
		Memory:  Amount{Requested: 9 * GiB * 3600, Measured: 8 * GiB * 3600, Used: 2 * GiB * 3600},
		Others:  map[corev1.ResourceName]Rounded{"example.com/gpu": 3600},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}

	fork := hour(greedy)
	fork.Metering.IsFork = true
	for name, test := range map[string]struct {
		job  kubejob.Observed
		want float64
	}{
		"within its requests": {hour(modest), requested},
		"unknown":             {hour(""), requested},
		"beyond them":         {hour(greedy), requested + 3*0.04},
		"by a fork's word":    {fork, requested},
	} {
		if cost := Measure(test.job, noon).Totals().Cost(prices); math.Abs(cost-test.want) > 1e-9 {
			t.Errorf("%s: the cost is %v, want %v", name, cost, test.want)
		}
	}
}

// ran is a command that passed with these peaks, and asked for 4 cores and 8Gi.
func ran(cores, memory float64) Container {
	figures := Figures{CPUSeconds: new(60 * cores), PeakCores: &cores, MeanCores: &cores, PeakMemory: &memory, Seconds: 60}
	return Container{Name: "test", Role: Command, Requests: Size{4, 8 * GiB}, Figures: figures, Passed: true}
}

func limited(c Container, limits Size, throttled float64) Container {
	c.Limits, c.Throttled = limits, &throttled
	return c
}

func killedAt(limit float64) Container {
	c := limited(ran(1, limit), Size{Memory: limit}, 0)
	c.Passed, c.OutOfMemory = false, true
	return c
}

func pastOf(runs ...[]Container) Past {
	past := Past{Container: "test"}
	for _, some := range runs {
		for _, c := range some {
			past = past.With(c, noon)
		}
	}
	return past
}

func times(n int, c Container) (runs []Container) {
	for range n {
		runs = append(runs, c)
	}
	return runs
}

func TestLine(t *testing.T) {
	other := ran(3, 100*MiB)
	other.Name = "lint"
	for _, test := range []struct {
		containers []Container
		past       Past
		want       string
	}{
		{[]Container{limited(ran(0.5, GiB), Size{1, 2 * GiB}, 0.1)}, Past{}, "Peak memory 1Gi of 2Gi; 0.5 of 1 core, throttled 10% of the time."},
		{
			[]Container{limited(ran(0.9, 1.4*GiB), Size{1, 2 * GiB}, 48.0/52)}, Past{},
			"Peak memory 1.4Gi of 2Gi; 0.9 of 1 core, throttled 92% of the time. It would run faster with a higher CPU limit.",
		},
		{
			[]Container{limited(ran(1, 1.9*GiB), Size{Memory: 2 * GiB}, 0)}, Past{},
			"Peak memory 1.9Gi of 2Gi; 1 of 4 cores requested. It nearly ran out, so raise its memory limit.",
		},
		{[]Container{killedAt(GiB)}, Past{}, "Peak memory 1Gi of 1Gi; 1 of 4 cores requested."},
		{[]Container{{Role: Command}}, Past{}, "Peak memory unknown; CPU unknown."},
		{[]Container{ran(1, GiB), other}, Past{}, "Peak memory 1Gi of 8Gi requested in test; 3 of 4 cores requested in lint."},
		{[]Container{ran(1, GiB)}, pastOf(times(4, ran(1, GiB))), "Peak memory 1Gi of 8Gi requested; 1 of 4 cores requested."},
		{
			[]Container{ran(3, GiB)}, pastOf(times(5, ran(3, GiB))),
			"Peak memory 1Gi of 8Gi requested; 3 of 4 cores requested. Its last 5 runs would fit requests of {memory: 1280Mi}.",
		},
	} {
		if got := (Run{Containers: test.containers}).Line([]Past{test.past}); got != test.want {
			t.Errorf("\n got %s\nwant %s", got, test.want)
		}
	}
}

func TestNeed(t *testing.T) {
	usual, failed, bursty := ran(0.8, 900*MiB), ran(0.01, MiB), ran(32, 900*MiB)
	failed.Passed, bursty.MeanCores = false, new(0.4)
	learned := Size{1, GiB}
	raised := Need{Requests: Size{Memory: 3 * GiB}, RanOutAt: 2 * GiB, MemoryLimit: 3 * GiB, HasJustRunOut: true}
	for name, test := range map[string]struct {
		past Past
		want Need
	}{
		"too few":                 {pastOf(times(4, usual), times(9, failed)), Need{}},
		"unknown figures":         {pastOf(times(9, Container{Passed: true})), Need{}},
		"enough":                  {pastOf(times(5, usual)), Need{Requests: learned, Runs: 5}},
		"one heavy run":           {pastOf(times(1, ran(6, 3*GiB)), times(9, usual)), Need{Requests: Size{1, 4 * GiB}, Runs: 10}},
		"which is forgotten":      {pastOf(times(1, ran(6, 3*GiB)), times(20, usual)), Need{Requests: learned, Runs: 20}},
		"a short burst":           {pastOf(times(5, bursty)), Need{Requests: learned, Runs: 5}},
		"its first run is killed": {pastOf(times(1, killedAt(2*GiB))), raised},
		"then one that had less":  {pastOf(times(1, killedAt(2*GiB)), times(1, killedAt(GiB))), raised},
		"a later one is": {
			pastOf(times(5, usual), times(1, killedAt(2*GiB))),
			Need{Requests: Size{1, 3 * GiB}, Runs: 5, RanOutAt: 2 * GiB, MemoryLimit: 3 * GiB, HasJustRunOut: true},
		},
		"the limit outlasts that": {
			pastOf(times(1, killedAt(2*GiB)), times(30, usual)), Need{Requests: learned, Runs: 20, RanOutAt: 2 * GiB, MemoryLimit: 3 * GiB},
		},
	} {
		if got := test.past.Need(); got != test.want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, test.want)
		}
	}
}

func TestSizesAreFew(t *testing.T) {
	var sizes []float64
	for amount := 0.1; amount < 32; amount += 0.1 {
		size := roundUp(amount, 1)
		if size < amount {
			t.Errorf("%v is rounded down to %v", amount, size)
		}
		if len(sizes) == 0 || size != sizes[len(sizes)-1] {
			sizes = append(sizes, size)
		}
	}
	if diff := cmp.Diff([]float64{1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32}, sizes); diff != "" {
		t.Error(diff)
	}
}
