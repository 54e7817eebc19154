package demand

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// largest is a pebibyte. Amounts are cut to it, so that a step cannot overflow a sum.
const largest = 1 << 50

// Resources are amounts as kube-scheduler counts them: CPU in thousandths, and
// the rest in whole units. One that is not named is zero, or in a quota unlimited.
type Resources map[corev1.ResourceName]int64

// Amounts converts Kubernetes' quantities.
func Amounts(list corev1.ResourceList) Resources {
	r := make(Resources, len(list))
	for name, quantity := range list {
		r[name] = Amount(name, quantity)
	}
	return r
}

// Amount converts one quantity.
func Amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	scale := resource.Scale(0)
	if name == corev1.ResourceCPU {
		scale = resource.Milli
	}
	switch {
	case quantity.Sign() < 0:
		return 0
	case quantity.Cmp(*resource.NewScaledQuantity(largest, scale)) > 0:
		return largest
	}
	return quantity.ScaledValue(scale)
}

// Quantity converts an amount back.
func Quantity(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%(1<<20) == 0:
		return resource.NewQuantity(amount, resource.BinarySI)
	}
	return resource.NewQuantity(amount, resource.DecimalSI)
}

// IsInBytes reports whether a resource is memory or storage.
func IsInBytes(name corev1.ResourceName) bool {
	isHugePages := strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	return name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || isHugePages
}

// Describe words an amount for a message, as in "4Gi of memory".
func Describe(name corev1.ResourceName, amount int64) string {
	return fmt.Sprintf("%s of %s", Quantity(name, amount), name)
}

// Add adds other this many times, which may be negative.
func (r Resources) Add(other Resources, times int64) {
	for name, amount := range other {
		r[name] += amount * times
	}
}

// Names lists the resources in order.
func (r Resources) Names() []corev1.ResourceName { return slices.Sorted(maps.Keys(r)) }

// MarshalJSON writes quantities, for whoever reads a Job.
func (r Resources) MarshalJSON() ([]byte, error) {
	list := make(corev1.ResourceList, len(r))
	for name, amount := range r {
		list[name] = *Quantity(name, amount)
	}
	return json.Marshal(list)
}

// UnmarshalJSON reads quantities.
func (r *Resources) UnmarshalJSON(data []byte) error {
	var list corev1.ResourceList
	err := json.Unmarshal(data, &list)
	*r = Amounts(list)
	return err
}
