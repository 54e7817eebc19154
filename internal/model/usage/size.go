package usage

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// Units of memory, in bytes.
const (
	MiB = 1 << 20
	GiB = 1 << 30
)

// Size is in cores and bytes. Zero means none.
type Size struct {
	CPU    float64 `json:"cpu,omitempty"`
	Memory float64 `json:"memory,omitempty"`
}

// SizeOf reads requests or limits.
func SizeOf(list corev1.ResourceList) Size {
	amounts := demand.Amounts(list)
	return Size{CPU: float64(amounts[corev1.ResourceCPU]) / 1000, Memory: float64(amounts[corev1.ResourceMemory])}
}

// List is the reverse. It leaves out what is zero.
func (s Size) List() corev1.ResourceList {
	list := corev1.ResourceList{}
	if s.CPU > 0 {
		list[corev1.ResourceCPU] = *demand.Quantity(corev1.ResourceCPU, int64(math.Round(s.CPU*1000)))
	}
	if s.Memory > 0 {
		list[corev1.ResourceMemory] = *demand.Quantity(corev1.ResourceMemory, int64(s.Memory))
	}
	return list
}

// The smallest sizes that a step is given.
const (
	leastCPU    = 0.25
	leastMemory = 64 * MiB
)

// roundUp returns the next of 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24 and so on times a unit. With only three
// sizes to each doubling, a step keeps its size from run to run and shares it with others, and so with warm pods.
func roundUp(amount, unit float64) float64 {
	if amount <= 0 {
		return 0
	}
	units := math.Ceil(amount / unit)
	if units <= 4 {
		return units * unit
	}
	for scale := 1.0; ; scale *= 2 {
		for _, size := range []float64{5, 6, 8} {
			if units <= size*scale {
				return size * scale * unit
			}
		}
	}
}
