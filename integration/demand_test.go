package integration

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission/capacity"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

var sizedPods = map[string]string{
	"nothing":       `containers: [name: a, name: b]`,
	"limits only":   `containers: [{name: a, resources: {limits: {cpu: 3, memory: 3Gi, example.com/gpu: 1}}}]`,
	"requests only": `containers: [{name: a, resources: {requests: {cpu: 50m}}}, name: b]`,
	"zero":          `containers: [{name: a, resources: {requests: {cpu: 0}, limits: {cpu: 1}}}]`,
	"init":          `{initContainers: [{name: i, resources: {limits: {cpu: 4}}}, name: j], containers: [name: a]}`,
	"sidecars": `
initContainers:
  - {name: before, restartPolicy: Always, resources: {requests: {cpu: 1}}}
  - {name: i, resources: {limits: {cpu: 4}}}
  - {name: after, restartPolicy: Always}
containers: [{name: a, resources: {requests: {cpu: 2}}}, name: b]`,
	"overhead":           `{runtimeClassName: own, containers: [{name: a, resources: {limits: {cpu: 1}}}]}`,
	"pod-level requests": `{resources: {requests: {cpu: 5}}, containers: [name: a]}`,
	"pod-level limits":   `{resources: {limits: {cpu: 6, memory: 6Gi}}, containers: [{name: a, resources: {requests: {cpu: 1}}}]}`,
}

func TestShapeIsThatOfThePodCreated(t *testing.T) {
	for name, limits := range map[string]string{
		"no LimitRange": "",
		"defaults":      `{type: Container, default: {cpu: 2, memory: 1Gi}, defaultRequest: {cpu: 100m, ephemeral-storage: 1Gi}}`,
		"only a max":    `{type: Container, max: {memory: 4Gi}}`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			w.createRuntimeClass()
			if limits != "" {
				limitRange := &corev1.LimitRange{Name: "sizes"}
				w.must(yaml.UnmarshalStrict([]byte("limits: ["+limits+"]"), &limitRange.Spec))
				_, err := w.k8s.CoreV1().LimitRanges(w.namespace).Create(t.Context(), limitRange, metav1.CreateOptions{})
				w.must(err)
			}
			sizer := capacity.NewSizer(zap.NewNop(), w.k8s, w.namespace, clock.RealClock{})
			for name, spec := range sizedPods {
				w.sizesAsCreated(sizer, name, w.podToSize(spec))
			}
		})
	}
}

// createRuntimeClass names it after the namespace.
func (w *world) createRuntimeClass() {
	class := &nodev1.RuntimeClass{Name: w.namespace}
	const sandboxed = `{handler: runc, overhead: {podFixed: {cpu: 250m, memory: 120Mi}}, scheduling: {nodeSelector: {sandboxed: "true"}}}`
	w.must(yaml.UnmarshalStrict([]byte(sandboxed), class))
	classes := w.k8s.NodeV1().RuntimeClasses()
	_, err := classes.Create(w.Context(), class, metav1.CreateOptions{})
	w.must(err)
	w.Cleanup(func() { w.must(classes.Delete(context.WithoutCancel(w.Context()), class.Name, metav1.DeleteOptions{})) })
}

func (w *world) podToSize(spec string) *corev1.Pod {
	pod := &corev1.Pod{GenerateName: "sized-"}
	w.must(yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/never"}}
	if pod.Spec.RuntimeClassName != nil {
		pod.Spec.RuntimeClassName = &w.namespace
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Image = image.BusyBox
		}
	}
	return pod
}

func (w *world) sizesAsCreated(sizer *capacity.Sizer, name string, pod *corev1.Pod) {
	got, err := sizer.ShapeOf(w.Context(), &pod.Spec)
	w.must(err)
	created, err := w.k8s.CoreV1().Pods(w.namespace).Create(w.Context(), pod, metav1.CreateOptions{})
	if err != nil {
		w.Errorf("%s: %v", name, err)
		return
	}
	want := demand.Shape{
		Requests:     demand.Amounts(resourcehelper.PodRequests(created, resourcehelper.PodResourcesOptions{})),
		Limits:       demand.Amounts(resourcehelper.PodLimits(created, resourcehelper.PodResourcesOptions{})),
		NodeSelector: created.Spec.NodeSelector,
	}
	want.Requests[corev1.ResourcePods] = 1
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("%s (-created +sized):\n%s", name, diff)
	}
}

func TestCapacityFollowsTheCluster(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.simulate(simnode.Options{Prepare: func(ctx context.Context, _ *corev1.Pod) { <-ctx.Done() }})
	nodes, err := w.k8s.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: simnode.PoolKey + "=" + w.namespace})
	w.must(err)
	node, pods := nodes.Items[0], w.k8s.CoreV1().Pods(w.namespace)
	allCPU := node.Status.Allocatable.Cpu().String()
	pod := w.podToSize(`{nodeName: ` + node.Name + `, containers: [{name: a, resources: {requests: {cpu: "` + allCPU + `"}}}]}`)
	pod.Spec.SchedulingGates = nil
	another := demand.New(demand.Pods{Count: 1, Shape: demand.ShapeOf(&pod.Spec, demand.Defaults{})})
	pod, err = pods.Create(t.Context(), pod, metav1.CreateOptions{})
	w.must(err)

	cache, err := capacity.Start(t.Context(), w.k8s, &api.Config{Namespace: w.namespace, Capacity: "nodes"})
	w.must(err)
	lacks := func() *cause.Cause { return cache.Snapshot(nil, nil, time.Now()).Lacks(another) }
	w.eventually("the node is full", func() bool { return lacks() != nil })
	w.contains("the reason", lacks().Message, "with room for")
	w.must(pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	w.eventually("the node has room", func() bool { return lacks() == nil })

	quota := &corev1.ResourceQuota{Name: "none"}
	w.must(yaml.UnmarshalStrict([]byte("hard: {pods: 0}"), &quota.Spec))
	_, err = w.k8s.CoreV1().ResourceQuotas(w.namespace).Create(t.Context(), quota, metav1.CreateOptions{})
	w.must(err)
	w.eventually("the quota is full", func() bool { return lacks() != nil })
	w.contains("the reason", lacks().Message, "ResourceQuota none")
}
