package admission

import (
	"slices"
)

// maxHeads bounds the heads of all queues together, since each needs a plan in memory. Every queue gets at least two.
const maxHeads = 2000

// Heads returns up to size jobs from the front of each queue that include accepts. A decision looks only at these. Jobs that are being
// backfilled past do not count towards size, so that they do not hide the jobs behind them.
func (b *Backlog) Heads(size int, include func(TenantQueue) bool, backfilled func(*Entry) bool) (heads []*Entry) {
	queues := slices.Collect(b.TenantQueues())
	share := max(maxHeads/max(len(queues), 1), 2)
	for _, key := range queues {
		if !include(key) {
			continue
		}
		room, depth := min(size, share), min(b.policy.config.BackfillDepth, 2*share)
		for entry := range b.InOrder(key) {
			heads = append(heads, entry)
			if depth > 0 && backfilled(entry) {
				depth--
				continue
			}
			room--
			if room <= 0 {
				break
			}
		}
	}
	return heads
}
