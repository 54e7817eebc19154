package metrics

import "github.com/prometheus/client_golang/prometheus"

// NewLeader registers the gauge that tells the leader from standbys.
func NewLeader(r prometheus.Registerer, leading func() bool) {
	newGaugeFunc(r, "slipway_leader", "1 on the replica that may dispatch, 0 on a standby.", func() int {
		if leading() {
			return 1
		}
		return 0
	})
}
