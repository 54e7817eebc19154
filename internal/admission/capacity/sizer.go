package capacity

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// defaultsLife is how long a change to a LimitRange or a RuntimeClass can go unnoticed.
const defaultsLife = 5 * time.Second

// Sizer says what a pod will take once the API server has filled in its defaults.
// It reads those on demand, so it needs no watch and a burst of jobs costs one call.
type Sizer struct {
	logger    *zap.Logger
	k8s       kubernetes.Interface
	namespace string
	answers   *cache.Expiring
	reads     singleflight.Group
	warning   sync.Once
}

// NewSizer returns a Sizer for the pods of a namespace.
func NewSizer(logger *zap.Logger, k8s kubernetes.Interface, namespace string, clock clock.Clock) *Sizer {
	return &Sizer{logger: logger, k8s: k8s, namespace: namespace, answers: cache.NewExpiringWithClock(clock)}
}

// Defaults returns those that apply to every pod of the namespace.
func (s *Sizer) Defaults(ctx context.Context) (demand.Defaults, error) {
	limitRanges, err := cached(s, "limitranges", func() ([]corev1.LimitRange, error) { return s.limitRanges(ctx) })
	return demand.Defaults{LimitRanges: limitRanges}, err
}

// ShapeOf returns the shape that a pod will have once it is created.
func (s *Sizer) ShapeOf(ctx context.Context, spec *corev1.PodSpec) (demand.Shape, error) {
	defaults, err := s.Defaults(ctx)
	if name := spec.RuntimeClassName; err == nil && name != nil && len(validation.IsDNS1123Subdomain(*name)) == 0 {
		read := func() (*nodev1.RuntimeClass, error) { return s.runtimeClass(ctx, *name) }
		defaults.RuntimeClass, err = cached(s, "runtimeclasses/"+*name, read)
	}
	if err != nil {
		return demand.Shape{}, err
	}
	return demand.ShapeOf(spec, defaults), nil
}

// Measure describes count such pods. They get the default charge of each resource that the step's own containers
// do not request: what the agent, the checkout, a sidecar or a RuntimeClass asks for says nothing of the step's size.
func (s *Sizer) Measure(ctx context.Context, count int, spec *corev1.PodSpec, defaultCharge demand.Resources) (demand.Pods, error) {
	shape, err := s.ShapeOf(ctx, spec)
	pods := demand.Pods{Count: count, Shape: shape}
	if err != nil || len(defaultCharge) == 0 {
		return pods, err
	}
	stated, err := s.ShapeOf(ctx, &corev1.PodSpec{Containers: ownContainers(spec), Resources: spec.Resources})
	if err != nil {
		return pods, err
	}
	pods.DefaultCharge = maps.Clone(defaultCharge)
	maps.DeleteFunc(pods.DefaultCharge, func(name corev1.ResourceName, _ int64) bool { return stated.Requests[name] > 0 })
	return pods, nil
}

func ownContainers(spec *corev1.PodSpec) []corev1.Container {
	return slices.DeleteFunc(slices.Clone(spec.Containers), func(c corev1.Container) bool {
		return c.Name == kubejob.AgentContainer || c.Name == kubejob.CheckoutContainer
	})
}

func cached[T any](s *Sizer, key string, read func() (T, error)) (T, error) {
	found, err, _ := s.reads.Do(key, func() (any, error) {
		if answer, ok := s.answers.Get(key); ok {
			return answer, nil
		}
		answer, err := read()
		if err == nil {
			s.answers.Set(key, answer, defaultsLife)
		}
		return answer, err
	})
	answer, _ := found.(T)
	return answer, err
}

func (s *Sizer) limitRanges(ctx context.Context) ([]corev1.LimitRange, error) {
	list, err := s.k8s.CoreV1().LimitRanges(s.namespace).List(ctx, metav1.ListOptions{})
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf(
			"sizing pods needs permission to list limitranges in namespace %s. Add that to the controller's Role: %w",
			s.namespace,
			err,
		)
	case err != nil:
		return nil, fmt.Errorf("reading LimitRanges: %w", err)
	}
	return list.Items, nil
}

// runtimeClass returns nil for a class that is missing: the API server words that better as it refuses the pod.
func (s *Sizer) runtimeClass(ctx context.Context, name string) (*nodev1.RuntimeClass, error) {
	class, err := s.k8s.NodeV1().RuntimeClasses().Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return class, nil
	case apierrors.IsForbidden(err):
		s.warning.Do(func() {
			s.logger.Warn(
				"Pods are sized without their RuntimeClass's overhead; to count it, grant get on runtimeclasses in a ClusterRole",
				zap.Error(err),
			)
		})
	case !apierrors.IsNotFound(err):
		return nil, fmt.Errorf("reading RuntimeClass %s: %w", name, err)
	}
	return nil, nil
}
