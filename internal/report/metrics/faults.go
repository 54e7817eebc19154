package metrics

import "github.com/prometheus/client_golang/prometheus"

// NewFaults registers the gauge of the installation's faults. count is called at each scrape.
func NewFaults(r prometheus.Registerer, count func() int) {
	newGaugeFunc(r, "slipway_installation_faults", "Parts of the installation that do not work, for which jobs stay in Buildkite.", count)
}
