package capacity

import (
	"errors"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

func TestSizer(t *testing.T) {
	down := func(k8stesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("down") }
	for name, test := range map[string]struct {
		class, failing  string
		failure         k8stesting.ReactionFunc
		cpu             int64 // 0 for an error
		calls, warnings int
	}{
		"a class":               {class: "kata", cpu: 1250, calls: 4},
		"a missing class":       {class: "other", cpu: 1000, calls: 4},
		"not a name":            {class: "a/b", cpu: 1000, calls: 2},
		"classes forbidden":     {class: "kata", failing: "runtimeclasses", failure: forbid, cpu: 1000, calls: 4, warnings: 1},
		"classes down":          {class: "kata", failing: "runtimeclasses", failure: down, calls: 6},
		"LimitRanges forbidden": {class: "kata", failing: "limitranges", failure: forbid, calls: 4},
	} {
		t.Run(name, func(t *testing.T) {
			k8s := fake.NewSimpleClientset(
				parse[corev1.LimitRange]("metadata: {namespace: ci, name: a}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}"),
				parse[nodev1.RuntimeClass]("metadata: {name: kata}, overhead: {podFixed: {cpu: 250m}}"))
			k8s.PrependReactor("*", test.failing, test.failure)
			core, logs := observer.New(zap.WarnLevel)
			clock := clocktesting.NewFakeClock(now)
			sizer := NewSizer(zap.New(core), k8s, "ci", clock)
			for range 4 { // twice in the life of each answer
				shape, err := sizer.ShapeOf(t.Context(), &corev1.PodSpec{RuntimeClassName: &test.class, Containers: make([]corev1.Container, 1)})
				if shape.Requests["cpu"] != test.cpu || (err != nil) != (test.cpu == 0) {
					t.Errorf("it requests %v with the error %v, want %dm of cpu", shape.Requests, err, test.cpu)
				}
				clock.Step(defaultsLife * 2 / 3)
			}
			if calls := len(k8s.Actions()); calls != test.calls || logs.Len() != test.warnings {
				t.Errorf("%d calls and %d warnings, want %d and %d", calls, logs.Len(), test.calls, test.warnings)
			}
		})
	}
}

func TestWhatAStepDoesNotRequestIsChargedTheDefault(t *testing.T) {
	const small = "resources: {requests: {cpu: 100m}}"
	for name, test := range map[string]struct {
		spec               string
		requested, charged int64
	}{
		"no requests":       {"containers: [name: a]", 0, 1000},
		"a request of 0":    {"containers: [{name: a, resources: {requests: {cpu: 0}}}]", 0, 1000},
		"only of memory":    {"containers: [{name: a, resources: {requests: {memory: 1Gi}}}]", 0, 1000},
		"a request":         {"containers: [{name: a, " + small + "}, name: agent]", 100, 100},
		"a limit":           {"containers: [{name: a, resources: {limits: {cpu: 100m}}}]", 100, 100},
		"the pod's request": {"containers: [name: a], " + small, 100, 100},
		"only the agent's":  {"containers: [name: a, {name: agent, " + small + "}, {name: checkout, " + small + "}]", 200, 1000},
		"only a sidecar's":  {"containers: [name: a], initContainers: [{name: b, restartPolicy: Always, " + small + "}]", 100, 1000},
		"only overhead":     {"containers: [name: a], overhead: {cpu: 100m}", 100, 1000},
		"a large agent":     {"containers: [name: a, {name: agent, resources: {requests: {cpu: 4}}}]", 4000, 4000},
	} {
		t.Run(name, func(t *testing.T) {
			sizer := NewSizer(zap.NewNop(), fake.NewSimpleClientset(), "ci", clocktesting.NewFakeClock(now))
			pods, err := sizer.Measure(t.Context(), 2, parse[corev1.PodSpec](test.spec), demand.Resources{"cpu": 1000})
			if err != nil {
				t.Fatal(err)
			}
			free := demand.New(demand.Pods{Count: 2, Shape: pods.Shape}) // which must not be shared with the one that is charged
			six := demand.New(pods).Times(3)
			if six.Total["cpu"] != 6*test.requested || six.Charge["cpu"] != 6*test.charged || free.Charge["cpu"] != 2*test.requested {
				t.Errorf("six request %v and are charged %v; two with no default are charged %v", six.Total, six.Charge, free.Charge)
			}
		})
	}
}
