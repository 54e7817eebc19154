package capacity

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type (
	objects      = []runtime.Object
	admittedJobs = []*admission.AdmittedJob
)

// parse lays each text over those before it.
func parse[T any](texts ...string) *T {
	value := new(T)
	for _, text := range texts {
		if err := yaml.Unmarshal([]byte("{"+text+"}"), value); err != nil {
			panic(err)
		}
	}
	return value
}

func node(name string, cpus int, more ...string) *corev1.Node {
	return parse[corev1.Node](append(more, fmt.Sprintf("metadata: {name: %s}, status: {allocatable: {cpu: %d, pods: 100}}", name, cpus))...)
}

func pod(name, node string, cpus int, more ...string) *corev1.Pod {
	const text = "metadata: {name: %s, namespace: ci}, spec: {nodeName: %q, containers: [resources: {requests: {cpu: %d}}]}"
	return parse[corev1.Pod](append([]string{fmt.Sprintf(text, name, node, cpus)}, more...)...)
}

func ofJob(uuid string) string { return "metadata: {labels: {buildkite.com/job-uuid: " + uuid + "}}" }

func quota(text ...string) *corev1.ResourceQuota {
	return parse[corev1.ResourceQuota](append([]string{"metadata: {name: team, namespace: ci}"}, text...)...)
}

func pods(count, cpus int, more ...string) demand.Pods {
	p := parse[demand.Pods](more...)
	if p.Requests == nil {
		p.Requests = demand.Resources{}
	}
	p.Count, p.Requests["cpu"], p.Requests["pods"] = count, int64(cpus)*1000, 1
	return *p
}

func job(cpus int, more ...string) *demand.Demand { return demand.New(pods(1, cpus, more...)) }

func admittedJob(uuid string, stage admission.Stage, d *demand.Demand) *admission.AdmittedJob {
	return &admission.AdmittedJob{UUID: uuid, Stage: stage, Demand: d, Since: now}
}

// config has no allowance unless it is given one, so that what is admitted fits.
func config(capacity string, allowance int) *api.Config {
	return &api.Config{Namespace: "ci", Capacity: capacity, PendingPodsPerShape: allowance, BackfillTime: time.Minute}
}

func start(t testing.TB, cfg *api.Config, cluster ...runtime.Object) *Cache {
	t.Helper()
	c, err := Start(t.Context(), fake.NewSimpleClientset(cluster...), cfg)
	must(t, err)
	return c
}

const unlimited = 50

// admitted takes a demand until it lacks room, and says how often it could.
func admitted(cluster admission.Cluster, d *demand.Demand) (count int) {
	for ; count < unlimited && cluster.Lacks(d) == nil; count++ {
		cluster.Take(d)
	}
	return count
}

func admits(t *testing.T, cluster admission.Cluster, d *demand.Demand, want int) {
	t.Helper()
	if got := admitted(cluster, d); got != want {
		t.Errorf("admitted %d of %v, want %d", got, d.Total, want)
	}
}

func says(t *testing.T, why *cause.Cause, kind cause.Kind, start string) {
	t.Helper()
	if why == nil || why.Kind != kind || !strings.HasPrefix(why.Message, start) {
		t.Errorf("the cause is %#v, want %s: %s", why, kind, start)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
