// Package objects manages the Kubernetes objects that are created and deleted with a job.
// It reads their manifests, and creates, watches and deletes them.
//
// Each kind is one file. docs/contributing/changes.md lists the steps to add one.
package objects

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ci/slipway/internal/lifecycle"
)

var kinds = []*Kind{
	configMapKind, secretKind, claimKind, serviceKind,
	deploymentKind, statefulSetKind, jobSetKind,
	PodGroupKind, WorkloadKind,
}

// Kind describes how to decode and watch one kind of object.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource
	// empty returns a manifest to decode into.
	empty func() manifest
	// examine is nil for a kind that is ready as soon as it exists, and so is not watched.
	examine func(*unstructured.Unstructured) lifecycle.Object
}

// manifest is an object in its own Go type.
type manifest interface {
	metav1.Object
	// confine restricts the object to its own job's pods and objects, and reports fields that prevent that.
	confine(*reading)
	pods() []Pods
}

// inert is embedded by a manifest that has no pods.
type inert struct{}

func (inert) confine(*reading) {}
func (inert) pods() []Pods     { return nil }

// Pods describes the pods that an object creates from one template.
type Pods struct {
	Count    int
	Template *corev1.PodTemplateSpec
	// Path is the template's field path in the manifest.
	Path string
}

// Object is an object to create. It is not changed once it is in a plan.
type Object struct {
	Kind *Kind
	// Path is where a step lists it, and empty for one that Slipway adds.
	Path  string
	value manifest
}

// KindNamed returns nil for a kind that this package does not know.
func KindNamed(name string) *Kind {
	if i := slices.IndexFunc(kinds, func(k *Kind) bool { return k.Name == name }); i >= 0 {
		return kinds[i]
	}
	return nil
}

// Watched reports whether an object of the kind takes time to become ready.
func (k *Kind) Watched() bool { return k.examine != nil }

// Meta is the object's metadata.
func (o Object) Meta() metav1.Object { return o.value }

// Pods lists the pods that it will have.
func (o Object) Pods() []Pods { return o.value.pods() }

// String is the object as Kind/name.
func (o Object) String() string { return o.Kind.Name + "/" + o.value.GetName() }

// Copy returns an object that can be changed.
func (o Object) Copy() Object {
	data, _ := json.Marshal(o.value) // it was decoded from JSON, or holds only plain values
	o.value = o.Kind.empty()
	_ = json.Unmarshal(data, o.value)
	return o
}

// Unstructured is the object as the API server takes it.
func (o Object) Unstructured() *unstructured.Unstructured {
	data, _ := json.Marshal(o.value)
	u := &unstructured.Unstructured{}
	_ = json.Unmarshal(data, &u.Object)
	delete(u.Object, "status")
	u.SetGroupVersionKind(o.Kind.Resource.GroupVersion().WithKind(o.Kind.Name))
	return u
}

// typed reads as much of an object as T has fields for.
func typed[T any](u *unstructured.Unstructured) (value T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &value) // an object that cannot be converted counts as not ready
	return value
}
