package cachevolume

import (
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
)

// After a new volume has failed, its pool makes no more for a while. Otherwise each job would wait in vain for its own.
const (
	shortPause = time.Minute     // after a failure that cost its job little
	longPause  = 5 * time.Minute // after one that cost it a pod
	// poolsThatPauseAll is how many must be paused before the storage itself is taken to be at fault, and not their steps.
	poolsThatPauseAll = 3
	// troubleMemory is how long the operator is shown a failure after which no volume has worked.
	troubleMemory = time.Hour
)

type trouble struct {
	message        string
	at, pauseUntil time.Time
	// isOwn is set once a new volume of another pool has worked.
	isOwn bool
}

// troubles has each pool's last failure to get a new volume.
type troubles map[string]*trouble

// of returns what keeps a pool from new volumes, or nil.
func (all troubles) of(pool string, now time.Time) *trouble {
	if own := all[pool]; own != nil && now.Before(own.pauseUntil) {
		return own
	}
	shared := troubles{}
	for other, t := range all {
		if !t.isOwn && now.Before(t.pauseUntil) {
			shared[other] = t
		}
	}
	if len(shared) < poolsThatPauseAll {
		return nil
	}
	return shared.latest()
}

// latest is nil if there are none.
func (all troubles) latest() *trouble {
	if len(all) == 0 {
		return nil
	}
	return slices.MaxFunc(slices.Collect(maps.Values(all)), func(a, b *trouble) int { return a.at.Compare(b.at) })
}

func (all troubles) noteSuccess(pool string) {
	delete(all, pool)
	for _, t := range all {
		t.isOwn = true
	}
}

func (all troubles) forgetOld(now time.Time) {
	maps.DeleteFunc(all, func(_ string, t *trouble) bool { return now.Sub(t.at) > troubleMemory })
}

// noteTrouble needs the lock.
func (k *Keeper) noteTrouble(pool string, pause time.Duration, message string) {
	now := k.Clock.Now()
	if last := k.troubles[pool]; last == nil || last.message != message {
		k.Log.Warn("A new cache volume failed; its jobs go without for a while", zap.String("message", message), zap.Duration("pause", pause))
	}
	k.troubles[pool] = &trouble{message: message, at: now, pauseUntil: now.Add(pause)}
}
