package metrics

import "github.com/prometheus/client_golang/prometheus"

// Caches holds the metrics of cache volumes. Unless the config has caches, it exports nothing.
type Caches struct {
	Volumes, Bytes    *prometheus.GaugeVec
	Requests, Removed *prometheus.CounterVec
}

// NewCaches registers the metrics of cache volumes.
func NewCaches(r prometheus.Registerer) *Caches {
	return &Caches{
		Volumes:  newGaugeVec(r, "slipway_cache_volumes", "Cache volumes.", "state"),
		Bytes:    newGaugeVec(r, "slipway_cache_bytes", "Storage that cache volumes request.", "state"),
		Requests: newCounterVec(r, "slipway_cache_requests_total", "Attempts that wanted a cache volume, by what they got.", "result"),
		Removed:  newCounterVec(r, "slipway_cache_volumes_removed_total", "Cache volumes that were deleted.", "reason"),
	}
}
