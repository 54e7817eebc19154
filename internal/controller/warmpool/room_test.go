package warmpool

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/lifecycle"
)

func TestWhoGivesWay(t *testing.T) {
	holding := func(name, node string) parked {
		w := warmPod(name, "s", 0, lifecycle.Ready)
		w.Pod = &corev1.Pod{Spec: corev1.PodSpec{NodeName: node, NodeSelector: map[string]string{"pool": "a"}, Containers: []corev1.Container{
			{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}},
		}}}
		return w
	}
	short := func(name corev1.ResourceName, pool string) need {
		return need{pod: &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"pool": pool}}}, short: []corev1.ResourceName{name}}
	}
	pool := []parked{holding("old", "n"), holding("new", "n"), holding("pending", "")}
	for name, test := range map[string]struct {
		needs []need
		want  []types.UID
	}{
		"nobody waits":      {},
		"one lacks CPU":     {[]need{short("cpu", "a")}, []types.UID{"new", "pending"}},
		"two do":            {[]need{short("cpu", "a"), short("cpu", "a")}, []types.UID{"new", "old", "pending"}},
		"on other nodes":    {[]need{short("cpu", "b")}, nil},
		"one lacks a GPU":   {[]need{short("example.com/gpu", "a")}, nil},
		"one lacks a place": {[]need{short("pods", "a")}, []types.UID{"new", "pending"}},
		"it has not helped": {[]need{{pod: &corev1.Pod{}, short: []corev1.ResourceName{"cpu"}, inVain: true}}, nil},
		"one lacks quota":   {[]need{{}}, []types.UID{"new", "pending"}},
	} {
		if got := slices.Sorted(maps.Keys(yielding(pool, test.needs))); !slices.Equal(got, test.want) {
			t.Errorf("%s: %q give way, want %q", name, got, test.want)
		}
	}
}
