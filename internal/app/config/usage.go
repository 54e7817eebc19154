package config

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

func checkUsage(problems *decode.Problems, cfg *api.Config) {
	checkPrices(problems, "prices", cfg.Prices)
	if cfg.RightSize.Applies() && !cfg.MeasureUsage {
		problems.Addf("right-size.mode", "it learns from what is measured; remove measure-usage: false, or set the mode to off")
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.RightSize.Max)) {
		switch most := cfg.RightSize.Max[name]; {
		case name != corev1.ResourceCPU && name != corev1.ResourceMemory:
			problems.Addf("right-size.max."+string(name), "only cpu and memory are sized; use one of those")
		case most.IsZero():
			problems.Addf("right-size.max."+string(name), "no container can run in 0; give the most that one may get")
		default:
			checkResources(problems, "right-size.max", corev1.ResourceList{name: most})
		}
	}
}

func checkPrices(problems *decode.Problems, path string, prices corev1.ResourceList) {
	checkAmounts(problems, path, prices)
	for _, name := range slices.Sorted(maps.Keys(prices)) {
		const highest = 1e9 // in any currency
		switch price := prices[name]; {
		case price.Format == resource.BinarySI:
			problems.Addf(path+"."+string(name), "%s is a size; give the price of an hour as a plain number, such as 0.005", &price)
		case price.AsApproximateFloat64() > highest:
			problems.Addf(path+"."+string(name), "no hour costs %s; give a price under a billion", &price)
		}
	}
}

func usageWarnings(cfg *api.Config) (warnings []string) {
	if cfg.HasPrices() && !cfg.MeasureUsage {
		warnings = append(warnings, "prices have no effect while measure-usage is false; remove one of the two")
	}
	for _, flavor := range cfg.Flavors {
		if cfg.HasPrices() && len(cfg.PricesOn(flavor.Name)) == 0 {
			warnings = append(warnings, "flavor "+flavor.Name+" has no prices, so its jobs count as free; give it some, or set prices for all")
		}
	}
	if slices.Contains(cfg.RetryOn, string(cause.OutOfMemory)) && !cfg.RightSize.Applies() {
		warnings = append(warnings, "retry-on has OutOfMemory, but the retry gets no more memory; add right-size: {mode: apply}")
	}
	return warnings
}
