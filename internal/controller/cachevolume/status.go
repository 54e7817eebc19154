package cachevolume

import "github.com/slipway-ci/slipway/internal/status"

// Describe returns nil unless the keeper has been started.
func (k *Keeper) Describe() (*status.Caches, []status.CacheVolume) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.state == nil {
		return nil, nil
	}
	summary := &status.Caches{Volumes: len(k.entries), Bytes: k.totalBytes(), MaxBytes: k.limits.MaxTotal.Value()}
	if t := k.troubles.latest(); t != nil {
		summary.Trouble, summary.TroubleAt = t.message, t.at
	}
	var volumes []status.CacheVolume
	for _, e := range k.entries {
		volumes = append(volumes, e.Describe())
		if e.state() == status.CacheInUse {
			summary.InUse++
		}
	}
	status.SortCacheVolumes(volumes)
	return summary, volumes
}

// updateGauges needs the lock.
func (k *Keeper) updateGauges() {
	count, bytes := map[status.CacheState]int{}, map[status.CacheState]int64{}
	for _, e := range k.entries {
		count[e.state()]++
		bytes[e.state()] += e.bytes()
	}
	for _, state := range []status.CacheState{status.CacheFree, status.CacheInUse, status.CacheDeleting} {
		k.metrics.Volumes.WithLabelValues(string(state)).Set(float64(count[state]))
		k.metrics.Bytes.WithLabelValues(string(state)).Set(float64(bytes[state]))
	}
}
