package scheduler

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
)

// templateLife is how long a change to a PodTemplate can go unnoticed.
const templateLife = 5 * time.Second

// templates is a cache of PodTemplates. It reads them on demand, so a cluster
// that uses none pays for no watch, and a burst of jobs costs one call.
type templates struct {
	k8s       kubernetes.Interface
	namespace string
	specs     *cache.Expiring
	reads     singleflight.Group
}

// get returns nil if there is no such template. That is never cached, since the
// step before may have just made it.
func (t *templates) get(ctx context.Context, name string) (*corev1.PodSpec, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	found, err, _ := t.reads.Do(name, func() (any, error) {
		if spec, ok := t.specs.Get(name); ok {
			return spec, nil
		}
		template, err := t.k8s.CoreV1().PodTemplates(t.namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		t.specs.Set(name, &template.Template.Spec, templateLife)
		return &template.Template.Spec, nil
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading PodTemplate %s: %w", name, err)
	}
	spec, _ := found.(*corev1.PodSpec)
	return spec, nil
}
