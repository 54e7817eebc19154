package api

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// RightSize is how steps are sized from their history.
type RightSize struct {
	Mode string              `json:"mode" shorthand:"true" enum:"off,apply" doc:"With apply, a step's requests are set from its history, and its memory is raised after it runs out. Unset means off."`
	Max  corev1.ResourceList `json:"max" doc:"Most cpu and memory that this gives one container. Unset means 16 and 64Gi."`
}

// Applies reports whether steps are resized.
func (r RightSize) Applies() bool { return r.Mode == "apply" }

// MaxWithDefaults has both cpu and memory.
func (r RightSize) MaxWithDefaults() corev1.ResourceList {
	most := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("64Gi")}
	maps.Copy(most, r.Max)
	return most
}

// HasPrices reports whether usage can be given as money.
func (c *Config) HasPrices() bool {
	return len(c.Prices) > 0 || slices.ContainsFunc(c.Flavors, func(f Flavor) bool { return len(f.Prices) > 0 })
}

// PricesOn returns the prices on a flavor, which may be "".
func (c *Config) PricesOn(flavor string) corev1.ResourceList {
	prices := corev1.ResourceList{}
	maps.Copy(prices, c.Prices)
	if i := slices.IndexFunc(c.Flavors, func(f Flavor) bool { return f.Name == flavor }); i >= 0 {
		maps.Copy(prices, c.Flavors[i].Prices)
	}
	return prices
}
