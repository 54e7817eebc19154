package metrics

import "github.com/prometheus/client_golang/prometheus"

// Warm holds the metrics of warm pods. Until there are some, it exports nothing.
type Warm struct {
	Pods                                             *prometheus.GaugeVec
	Hits, Misses, IdleSeconds, SavedSeconds, Removed *prometheus.CounterVec
}

// NewWarm registers the metrics of warm pods.
func NewWarm(r prometheus.Registerer) *Warm {
	return &Warm{
		Pods:         newGaugeVec(r, "slipway_warm_pods", "Parked pods, ready or starting.", "shape", "state"),
		Hits:         newCounterVec(r, "slipway_warm_hits_total", "Jobs that got a warm pod.", "shape"),
		Misses:       newCounterVec(r, "slipway_warm_misses_total", "Jobs that got none.", "shape", "reason"),
		IdleSeconds:  newCounterVec(r, "slipway_warm_idle_seconds_total", "Time that ready pods have waited for a job.", "shape"),
		SavedSeconds: newCounterVec(r, "slipway_warm_saved_seconds_total", "Time that claimed pods had taken to get ready.", "shape"),
		Removed:      newCounterVec(r, "slipway_warm_pods_removed_total", "Parked pods removed unused.", "shape", "reason"),
	}
}
