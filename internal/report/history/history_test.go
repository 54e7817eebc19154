package history

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/zap/zaptest"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

var noon = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

// runOf is an hour in which a step asked for 4 cores and 8Gi, and used a quarter.
func runOf(pipeline, step string, at time.Time) usage.Run {
	figures := usage.Figures{
		Seconds: 3600, CPUSeconds: new(3600.0), PeakCores: new(1.0), MeanCores: new(1.0),
		PeakMemory: new(2.0 * usage.GiB), MeanMemory: new(2.0 * usage.GiB),
	}
	return usage.Run{
		Pipeline: pipeline, Name: step, Tenant: "web", At: at, IsJob: true, Seconds: 3600,
		Requests: demand.Resources{"cpu": 4000, "memory": 8 * usage.GiB},
		Containers: []usage.Container{
			{Name: "test", Role: usage.Command, Requests: usage.Size{CPU: 4, Memory: 8 * usage.GiB}, Figures: figures, Passed: true},
		},
	}
}

// cluster has Leases, and a clock for each leader in turn.
type cluster struct {
	*testing.T
	leases coordination.LeaseInterface
	clock  *clocktesting.FakeClock
}

func newCluster(t *testing.T) cluster {
	return cluster{t, fake.NewSimpleClientset().CoordinationV1().Leases("ci"), clocktesting.NewFakeClock(noon)}
}

// lead loads a history, after recording the Jobs that a new leader finds.
func (c cluster) lead(found ...usage.Run) *Store {
	c.clock.Step(time.Minute)
	s := &Store{Log: zaptest.NewLogger(c), Leases: c.leases, Clock: c.clock, History: New(), Prefix: "ci-usage-"}
	for _, run := range found {
		s.History.Record(run)
	}
	c.must(s.load(c.Context()))
	return s
}

func (c cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c cluster) put(name, format, data string) {
	_ = c.leases.Delete(c.Context(), name, metav1.DeleteOptions{}) // it may not exist
	meta := metav1.ObjectMeta{Name: name, Annotations: map[string]string{formatAnnotation: format, dataAnnotation: data}}
	_, err := c.leases.Create(c.Context(), &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{})
	c.must(err)
}

func month(h *History, by string) Report {
	return h.Report(&api.Config{}, Query{By: by, Since: Kept}, noon)
}

func TestARunIsCountedOnceThroughFailovers(t *testing.T) {
	c := newCluster(t)
	first := c.lead()
	saved := runOf("app", "test", c.clock.Now())
	first.History.Record(saved)
	first.Flush(t.Context())
	unsaved := []usage.Run{runOf("app", "test", c.clock.Now().Add(time.Second)), runOf("app", "lint", c.clock.Now().Add(time.Second))}

	second := c.lead(append(unsaved, saved)...)
	second.Flush(t.Context())
	for i, s := range []*Store{second, c.lead(append(unsaved, saved)...), c.lead()} {
		if jobs := month(s.History, "step").Total.Jobs; jobs != 3 {
			t.Errorf("leader %d counts %d jobs, want 3", i+2, jobs)
		}
	}
}

func TestFormatOneIsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/format-1.json")
	c := newCluster(t)
	c.must(err)
	c.put("ci-usage-0", "1", zipped(stored))
	h := c.lead().History

	cfg := &api.Config{Prices: corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}, Flavors: []api.Flavor{
		{Name: "spot", Prices: corev1.ResourceList{"cpu": resource.MustParse("10")}},
	}}
	want := Row{
		Tenant: "web", Jobs: 2, Cost: new(51.0),
		CoreHours: Use{Requested: 4, Used: new(1.0), Share: new(0.5)}, GiBHours: Use{Requested: 1},
	}
	if diff := cmp.Diff([]Row{want}, h.Report(cfg, Query{By: "tenant", Since: day}, noon).Rows); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
	point := usage.Point{
		At: noon, Requests: usage.Size{CPU: 1, Memory: 2}, Limits: usage.Size{CPU: 3, Memory: 4}, Peak: usage.Size{CPU: 5, Memory: 6},
		MeanCores: 7, Passed: true, OutOfMemory: true,
	}
	pasts := h.Pasts(usage.Step{Pipeline: "app", Name: "test"})
	if diff := cmp.Diff([]usage.Past{{Container: "c", Points: []usage.Point{point}, RanOutAt: 8}}, pasts); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestALostOrDamagedLeaseCostsOnlyItsOwnSteps(t *testing.T) {
	c := newCluster(t)
	first := c.lead()
	for i := range 6 * stepsPerShard {
		first.History.Record(runOf("app", fmt.Sprint(i), noon))
	}
	first.Flush(t.Context())
	c.must(c.leases.Delete(t.Context(), "ci-usage-0", metav1.DeleteOptions{}))
	c.put("ci-usage-1", "1", "not base64")
	c.put("ci-usage-2", "1", zipped([]byte(`{"steps": [null]}`)))
	c.put("ci-usage-3", "1", zipped([]byte(`{"steps": [{"pasts": [{}]}]}`)))
	c.put("ci-usage-4", "2", "of a later release")

	second := c.lead()
	for i := range 5 * stepsPerShard {
		second.History.Record(runOf("other", fmt.Sprint(i), c.clock.Now()))
	}
	second.Flush(t.Context())
	if jobs := month(c.lead().History, "step").Total.Jobs; jobs != 6*stepsPerShard {
		t.Errorf("%d jobs are left, want those of one old Lease and all the new", jobs)
	}
	later, err := c.leases.Get(t.Context(), "ci-usage-4", metav1.GetOptions{})
	if err != nil || later.Annotations[dataAnnotation] != "of a later release" {
		t.Errorf("a later release's Lease was overwritten: %v", err)
	}
}

// noisy is a run whose figures do not compress.
func noisy(random *rand.Rand, step string, at time.Time, containers int) usage.Run {
	run := runOf("a-pipeline-with-a-long-name", step, at)
	run.Seconds, run.Containers = 3600*random.Float64(), nil
	for i := range containers {
		figures := usage.Figures{
			Seconds: run.Seconds, CPUSeconds: new(9000 * random.Float64()), PeakCores: new(4 * random.Float64()), MeanCores: new(random.Float64()),
			PeakMemory: new(8e9 * random.Float64()), MeanMemory: new(4e9 * random.Float64()),
		}
		run.Containers = append(run.Containers, usage.Container{
			Name: fmt.Sprint("container-", i), Role: usage.Command, Requests: usage.Size{CPU: 4, Memory: 8 * usage.GiB}, Figures: figures,
		})
	}
	return run
}

func TestEveryLeaseFits(t *testing.T) {
	for containers, wantOneLease := range map[int]bool{1: true, mostContainers: false} {
		c, random := newCluster(t), rand.New(rand.NewPCG(1, 2))
		s := c.lead()
		for step := range stepsPerShard {
			for daysAgo := 30; daysAgo >= 0; daysAgo-- {
				at := noon.Add(-time.Duration(daysAgo)*day - time.Duration(random.IntN(36000))*time.Second)
				s.History.Record(noisy(random, fmt.Sprint(":go: Step ", step), at, containers))
			}
		}
		s.Flush(t.Context())
		s.Flush(t.Context()) // for the steps that were passed on
		list, err := c.leases.List(t.Context(), metav1.ListOptions{})
		c.must(err)
		for _, lease := range list.Items {
			c.must(validation.ValidateAnnotationsSize(lease.Annotations))
			t.Logf("with %d containers, %s has %d bytes", containers, lease.Name, len(lease.Annotations[dataAnnotation]))
		}
		if wantOneLease != (len(list.Items) == 1) {
			t.Errorf("with %d containers there are %d Leases", containers, len(list.Items))
		}
		if jobs := month(c.lead().History, "step").Total.Jobs; jobs != 31*stepsPerShard {
			t.Errorf("with %d containers, %d jobs were stored", containers, jobs)
		}
	}
}

func TestAPipelineWithEndlessStepsPushesOutOnlyItsOwn(t *testing.T) {
	h := InMemory()
	h.Record(runOf("weekly", "release", noon.Add(-6*day)))
	const runs = mostSteps + 50
	for i := range runs {
		h.Record(runOf("flood", fmt.Sprint("build ", i), noon.Add(time.Duration(i)*time.Second)))
	}
	if report := month(h, "step"); len(report.Rows) != mostSteps || report.Total.Jobs != runs+1 || report.Rows[0].Step != otherSteps {
		t.Errorf("there are %d steps and %d jobs, and the costliest is %q", len(report.Rows), report.Total.Jobs, report.Rows[0].Step)
	}
	if h.Pasts(usage.Step{Pipeline: "weekly", Name: "release"}) == nil || h.Pasts(usage.Step{Pipeline: "flood", Name: "build 0"}) != nil {
		t.Error("the wrong step was pushed out")
	}
}

func TestForksCostButTeachNothing(t *testing.T) {
	h, run := InMemory(), runOf("app", "test", noon)
	run.IsFork, run.Containers[0].OutOfMemory = true, true
	h.Record(run)
	if rows := month(h, "step").Rows; h.Pasts(run.Step) != nil || len(rows) != 1 || rows[0].Step != forks {
		t.Errorf("the step has the pasts %v, and the rows are %v", h.Pasts(run.Step), rows)
	}
}

func TestRunsExpire(t *testing.T) {
	h := InMemory()
	h.Record(runOf("app", "gone", noon.Add(-31*day)))
	h.Record(runOf("app", "test", noon.Add(-31*day)))
	h.Record(runOf("app", "test", noon.Add(-30*day)))
	h.Expire(noon)
	if pasts := h.Pasts(usage.Step{Pipeline: "app", Name: "test"}); len(h.steps) != 1 || len(pasts[0].Points) != 1 {
		t.Errorf("%d steps are left, and the pasts %v", len(h.steps), pasts)
	}
}

func TestASidecarsRaiseLastsAsLongAsItsStep(t *testing.T) {
	h, killed := InMemory(), runOf("app", "test", noon.Add(-31*day))
	killed.Containers = []usage.Container{{Name: "db", Role: usage.Other, Limits: usage.Size{Memory: usage.GiB}, OutOfMemory: true}}
	h.Record(killed)
	h.Record(runOf("app", "test", noon))
	h.Expire(noon)
	if pasts := h.Pasts(killed.Step); len(pasts) != 2 || pasts[0].Need().MemoryLimit != 1.5*usage.GiB {
		t.Errorf("the pasts are %+v", pasts)
	}
}

func TestWasteIsNoMoreThanWasRequested(t *testing.T) {
	h, raised := InMemory(), runOf("app", "test", noon)
	for range 9 {
		h.Record(runOf("app", "test", noon))
	}
	raised.Requests["cpu"], raised.Containers[0].Requests.CPU = 64_000, 64
	h.Record(raised)
	if got, want := month(h, "step").Wastes[0].CoreHours, 9*4+64-10*1.25; got != want {
		t.Errorf("it would have saved %v core-hours, want %v", got, want)
	}
}

func TestReport(t *testing.T) {
	h := InMemory()
	for daysAgo := range 9 {
		h.Record(runOf("app", "test", noon.Add(time.Duration(daysAgo-8)*day)))
	}
	h.Record(runOf("docs", "spell", noon))
	cfg := &api.Config{Prices: corev1.ResourceList{"cpu": resource.MustParse("1")}}

	got := h.Report(cfg, Query{By: "pipeline", Since: 7 * day, Filter: "APP"}, noon)
	row := Row{Jobs: 8, Cost: new(32.0), CoreHours: Use{32, new(8.0), new(0.25)}, GiBHours: Use{64, new(16.0), new(0.25)}}
	want := Report{By: "pipeline", Since: time.Date(2026, 4, 24, 0, 0, 0, 0, time.UTC), Total: row, Rows: []Row{row}, Wastes: []Waste{{
		Pipeline: "app", Name: "test", Cost: new(8 * 2.75), CoreHours: 8 * 2.75, GiBHours: 8 * 5.5,
		YAML: patchHead + `          - name: "test"` + "\n            resources: {requests: {cpu: 1250m, memory: 2560Mi}}\n",
	}}}
	want.Rows[0].Pipeline = "app"
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Waste{})); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
	if rows := month(h, "step").Rows; len(rows) != 2 || rows[0].Pipeline != "app" || rows[0].Cost != nil {
		t.Errorf("with no prices, the rows are %+v", rows)
	}
}
