//go:build bench

package limiter

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/admission/capacity"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/monitor"
)

const benchWaiting, benchTenants, benchNodes = 50_000, 500, 5_000

// TestCycleTime prints a row of make bench. Each node runs one job and has room only
// for the smallest that wait, so a cycle looks at its whole window and admits some.
func TestCycleTime(t *testing.T) {
	l := crowdedLimiter(t)
	var times []time.Duration
	var d admission.Decision
	cycle := func() time.Duration {
		start := time.Now()
		l.mu.Lock()
		l.requeue(t.Context())
		seen := l.observe()
		l.usage.update(seen, l.entries)
		snapshot := l.snapshot(seen, l.nominate(t.Context(), seen))
		l.mu.Unlock()
		d = admission.Decide(snapshot)
		l.explain(d.Waits)
		l.apply(t.Context(), d)
		return time.Since(start)
	}
	last := -1
	if err := wait.PollUntilContextCancel(t.Context(), 200*time.Millisecond, true, func(context.Context) (bool, error) {
		cycle()
		grown := len(d.Waits) == last && d.Unplanned == 0
		last = len(d.Waits)
		return grown, nil
	}); err != nil {
		t.Fatal(err)
	}
	for range 101 {
		times = append(times, cycle())
	}
	if len(d.Attempts) == 0 || len(d.Waits) < benchTenants || len(l.usage.known) != benchNodes {
		t.Fatalf("%d jobs are admitted, %d wait and %d run", len(d.Attempts), len(d.Waits), len(l.usage.known))
	}
	slices.Sort(times)
	ms := func(i int) float64 { return times[i].Seconds() * 1000 }
	fmt.Printf("| A cycle that admits %d jobs and gives %d a reason, ms | %.1f (%.1f to %.1f) | | |\n",
		len(d.Attempts), len(d.Waits), ms(50), ms(0), ms(100))
}

func sized(cpu, gibibytes int) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(fmt.Sprint(cpu)),
		corev1.ResourceMemory: resource.MustParse(fmt.Sprint(gibibytes, "Gi")),
	}
}

func crowdedLimiter(t *testing.T) *MaxInFlightLimiter {
	cfg := api.DefaultConfig()
	cfg.Capacity, cfg.PendingPodsPerShape = "nodes", 0
	for i := range benchTenants {
		name := fmt.Sprint("team-", i)
		cfg.Tenants = append(cfg.Tenants, api.Tenant{
			Name:   name,
			Match:  []api.JobPattern{{Pipeline: name}},
			Weight: 1 + i%3,
			Quota:  sized(80, 320),
			Cohort: fmt.Sprint(i % 10),
		})
	}
	var objects []runtime.Object
	for i := range benchNodes {
		objects = append(objects, busyNode(i, cfg.Namespace)...)
	}
	k8s := fake.NewClientset(objects...)
	room, err := capacity.Start(t.Context(), k8s, &cfg)
	if err != nil {
		t.Fatal(err)
	}
	l := New(zap.NewNop(), sizedPlans{}, 0, WithConfig(cfg), WithCapacity(room))
	l.state, err = cluster.Watch(t.Context(), informers.NewSharedInformerFactory(k8s, 0), &cfg, l.clock)
	if err != nil {
		t.Fatal(err)
	}
	var update monitor.Update
	for i := range benchWaiting {
		update.Seen = append(update.Seen, &monitor.Job{
			UUID:        fmt.Sprint("waiting-", i),
			Pipeline:    fmt.Sprint("team-", i%benchTenants),
			ScheduledAt: time.Unix(int64(i), 0),
		})
	}
	l.Update(t.Context(), update)
	return l
}

func busyNode(i int, namespace string) []runtime.Object {
	name := fmt.Sprint("n", i)
	node := &corev1.Node{Name: name, Labels: map[string]string{"zone": fmt.Sprint(i % 3)}}
	node.Status.Allocatable = sized(8, 32)
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("110")
	spec := corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: sized(7, 16)}}}}
	meta := metav1.ObjectMeta{Name: name, Namespace: namespace, UID: types.UID(name), Labels: map[string]string{kubejob.UUIDLabel: name}}
	meta.Annotations = map[string]string{
		kubejob.PipelineAnnotation: fmt.Sprint("team-", i%benchTenants),
		kubejob.DemandAnnotation:   kubejob.Encode([]demand.Pods{{Count: 1, Shape: demand.ShapeOf(&spec, demand.Defaults{})}}),
	}
	job, pod := &batchv1.Job{ObjectMeta: meta}, &corev1.Pod{ObjectMeta: meta, Spec: spec}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	return []runtime.Object{node, job, pod}
}

// sizedPlans gives jobs some 90 shapes. One job in 97 is small enough to fit.
type sizedPlans struct{ createOnly }

func (sizedPlans) Plan(_ context.Context, job *monitor.Job, _ int) (*admission.Plan, error) {
	i := int(job.ScheduledAt.Unix())
	cpu := 2 + i%7
	if i%97 == 0 {
		cpu = 1
	}
	spec := corev1.PodSpec{
		NodeSelector: map[string]string{"zone": fmt.Sprint(i % 3)},
		Containers:   []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: sized(cpu, 1+i%4)}}},
	}
	pods := demand.Pods{Count: 1, Shape: demand.ShapeOf(&spec, demand.Defaults{})}
	return &admission.Plan{Job: job, Options: admission.OptionsFor(demand.New(pods), nil)}, nil
}
