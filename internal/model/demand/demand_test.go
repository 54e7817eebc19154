package demand

import (
	"context"
	"encoding/json"
	"runtime"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/api"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestShapeOf(t *testing.T) {
	const limitRange = "limitRanges: [spec: {limits: [{type: Container, default: {cpu: 2}, defaultRequest: {cpu: 100m}}]}]"
	for name, test := range map[string]struct{ spec, defaults, want string }{
		"a limit comes before a LimitRange": {"containers: [resources: {limits: {cpu: 3}}, {}]", limitRange,
			"{requests: {cpu: 3100m, pods: 1}, limits: {cpu: 5}}"},
		"an init container runs beside earlier sidecars": {
			"{initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}, resources: {requests: {cpu: 4}}], containers: [" +
				"resources: {requests: {cpu: 3}}]}",
			"",
			"requests: {cpu: 5, pods: 1}"},
		"a pod's own limits": {"{resources: {limits: {cpu: 6, memory: 1Gi}}, containers: [resources: {requests: {cpu: 1}}]}", "",
			"{requests: {cpu: 1, memory: 1Gi, pods: 1}, limits: {cpu: 6, memory: 1Gi}}"},
		"a RuntimeClass": {"{nodeSelector: {a: b}, containers: [{}]}",
			"runtimeClass: {overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {c: d}, tolerations: [key: e]}}",
			"{requests: {cpu: 250m, pods: 1}, nodeSelector: {a: b, c: d}, tolerations: [key: e]}"},
		"what quotas and volumes mind": {"{priorityClassName: high, activeDeadlineSeconds: 1, volumes: [" +
			"name: a, persistentVolumeClaim: {claimName: cache}]}", "",
			"{requests: {pods: 1}, priorityClass: high, terminating: true, claims: [cache]}"},
		"absurd amounts": {"containers: [resources: {requests: {memory: 7Ei, cpu: -1}}]", "", "requests: {memory: 1Pi, cpu: 0, pods: 1}"},
	} {
		spec := parse[corev1.PodSpec](t, test.spec)
		got := ShapeOf(&spec, parse[Defaults](t, test.defaults))
		if diff := cmp.Diff(parse[Shape](t, test.want), got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if diff := cmp.Diff(parse[corev1.PodSpec](t, test.spec), spec); diff != "" {
			t.Errorf("%s: the spec was changed:\n%s", name, diff)
		}
	}
}

func TestDemandSurvivesBeingStored(t *testing.T) {
	d := New(parse[[]Pods](t, "[{count: 1, requests: {cpu: 1500m, memory: 1000001}}, {count: 3, requests: {cpu: 1, memory: 1Gi}}]")...)
	if diff := cmp.Diff(Resources{"cpu": 4500, "memory": 3<<30 + 1000001}, d.Total); diff != "" {
		t.Errorf("the total (-want +got):\n%s", diff)
	}
	if a, b := d.Pods[0], d.Pods[1]; a.ShapeKey == b.ShapeKey || a.PlacementKey != b.PlacementKey {
		t.Errorf("pods that differ only in size have the keys %+v and %+v", a, b)
	}
	stored, err := json.Marshal(d.Pods)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(d, New(parse[[]Pods](t, string(stored))...)); diff != "" {
		t.Errorf("read back (-want +got):\n%s", diff)
	}
}

func TestSuits(t *testing.T) {
	const (
		spot     = "matchExpressions: [{key: kind, operator: In, values: [spot]}]"
		notSpot  = "matchExpressions: [{key: kind, operator: NotIn, values: [spot]}]"
		unknowns = "matchExpressions: [{key: zone, operator: Exists}]"
	)
	for placement, want := range map[string]bool{
		"nodeSelector: {kind: spot, zone: a}":                               true,
		"nodeSelector: {kind: on-demand}":                                   false,
		"nodeAffinity: {nodeSelectorTerms: [" + notSpot + "]}":              false,
		"nodeAffinity: {nodeSelectorTerms: [" + notSpot + "," + spot + "]}": true,
		"nodeAffinity: {nodeSelectorTerms: [" + unknowns + "]}":             true,
	} {
		if got := parse[Placement](t, placement).Suits(&api.Flavor{NodeSelector: map[string]string{"kind": "spot"}}); got != want {
			t.Errorf("%s suits spot: %t, want %t", placement, got, want)
		}
	}
}

func TestAFlavorChangesDemandAndPodAlike(t *testing.T) {
	flavor := parse[api.Flavor](t, "{node-selector: {kind: spot}, tolerations: [key: spot]}")
	original := parse[corev1.PodSpec](t, "{nodeSelector: {zone: a}, tolerations: [key: gpu]}")
	got := New(Pods{Count: 1, Shape: ShapeOf(&original, Defaults{})}).On(&flavor)
	spec := original
	PutOn(&spec, &flavor)
	if diff := cmp.Diff(New(Pods{Count: 1, Shape: ShapeOf(&spec, Defaults{})}), got); diff != "" {
		t.Errorf("(-pod +demand):\n%s", diff)
	}
	if len(spec.NodeSelector) != 2 || len(spec.Tolerations) != 2 || len(original.NodeSelector) != 1 {
		t.Errorf("the pod has %+v, and the original %+v", PlacementOf(&spec), PlacementOf(&original))
	}
}

func TestEqualDemandsAreOneUntilUnused(t *testing.T) {
	of := func(count int, shape string) *Demand { return New(Pods{Count: count, Shape: parse[Shape](t, shape)}) }
	first := of(1, "requests: {cpu: 77}")
	if of(1, "requests: {cpu: 77}") != first {
		t.Error("an equal demand is not shared")
	}
	for name, other := range map[string]*Demand{
		"count": of(2, "requests: {cpu: 77}"), "size": of(1, "requests: {cpu: 78}"), "place": of(1, "{requests: {cpu: 77}, nodeName: a}"),
	} {
		if other == first {
			t.Errorf("a demand of another %s is shared", name)
		}
	}
	key := first.key()
	if err := wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		runtime.GC()
		_, kept := inUse.Load(key)
		return !kept, nil
	}); err != nil {
		t.Errorf("a demand that nothing uses is kept: %v", err)
	}
}
