package cachevolume

import (
	"cmp"
	"time"
)

// deletion is when and why a pool's volume was deleted. It is kept in memory, for the miss line.
type deletion struct {
	at     time.Time
	reason string
}

var removalReasons = map[removal]string{
	idle:      "it was unused for caches.max-idle.",
	evicted:   "it was evicted to stay within caches.max-total.",
	unusable:  "it was lost, or no node could reach it.",
	damaged:   "its job was killed, cancelled, timed out or lost, or its checkout failed.",
	full:      "its job ran out of space; raise the cache's size.",
	abandoned: "the controller did not see its job end.",
	mixed:     "jobs of two CPU architectures had written to it.",
}

// recordDeletion records that e's claim has just been deleted. The caller holds the lock.
func (k *Keeper) recordDeletion(e *entry) {
	if e.Claim.ResourceVersion == "" { // without a version, it was never created
		return
	}
	reason := cmp.Or(removalReasons[e.pendingRemoval], "by slipway cache clear or another client.")
	if e.pendingRemoval == unusable && e.holder.Record != nil && e.holder.StoppedFor != nil {
		reason = e.holder.StoppedFor.Message
	}
	k.deletions.Add(e.Pool, deletion{at: k.Clock.Now(), reason: reason})
}

// setPendingRemoval is called before the delete request, since the watch event may arrive before the response.
func (k *Keeper) setPendingRemoval(v *Volume, reason removal) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if e := k.entries[v.name()]; e != nil {
		e.pendingRemoval = reason
	}
}
