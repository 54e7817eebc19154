package cachevolume

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// vacancy is whether a pool can have one more volume. It has one of its fields set.
type vacancy struct {
	// volume is the new one. It is counted already, and has yet to be created.
	volume *Volume
	// inTheWay are those that have to be gone first. The ones that are not leaving yet are marked as busy.
	inTheWay []*Volume
	// refusal is the grant of a job that can have none.
	refusal Grant
}

// provide makes a new volume, and deletes the least recently used ones to make room for it.
func (k *Keeper) provide(ctx context.Context, r request) Grant {
	missReason := k.explainMiss(r)
	for range mostLeaseTries {
		switch v := k.findVacancy(r); {
		case v.volume != nil:
			return k.createFor(ctx, r, v.volume, missReason)
		case v.refusal.result == overBudget && k.makeRoomFromParked(ctx, r):
		case v.inTheWay == nil:
			return v.refusal
		case !k.clear(ctx, v.inTheWay):
			return k.fail(r, shortPause, "The volumes that were deleted to make room have not gone yet.")
		}
	}
	return r.goWithout(overBudget, "Other jobs took the room that was made for it.")
}

func (k *Keeper) findVacancy(r request) vacancy {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t := k.troubles.of(r.pool, k.Clock.Now()); t != nil {
		return vacancy{refusal: r.goWithout(troubled, "New volumes are paused. "+t.message)}
	}
	pool := k.where(func(e *entry) bool { return e.Pool == r.pool && !e.isLeaving() })
	if len(pool) >= k.limits.MaxVolumes {
		why := fmt.Sprintf("It has the %d volumes that caches.max-volumes allows, and none is free.", len(pool))
		return vacancy{refusal: r.goWithout(busy, why)}
	}
	excess := k.totalBytes() + r.Size.Value() - k.limits.MaxTotal.Value()
	if excess <= 0 {
		volume := Read(k.newClaim(r))
		k.entries[volume.name()] = &entry{Volume: volume, isBusy: true}
		return vacancy{volume: volume}
	}
	victims, isEnough := k.victims(excess)
	if !isEnough {
		return vacancy{refusal: r.goWithout(overBudget, fmt.Sprintf("Volumes in use take up the %s of caches.max-total.", k.limits.MaxTotal))}
	}
	var inTheWay []*Volume
	for _, e := range victims {
		e.isBusy = e.isBusy || !e.isLeaving()
		inTheWay = append(inTheWay, e.Volume)
	}
	return vacancy{inTheWay: inTheWay}
}

// totalBytes counts the volumes that are leaving too, since they still have their storage. The caller holds the lock.
func (k *Keeper) totalBytes() (total int64) {
	for _, e := range k.entries {
		total += e.bytes()
	}
	return total
}

// victims picks volumes to free some bytes: those that are leaving anyway, then the least recently used. The caller holds the lock.
func (k *Keeper) victims(bytes int64) (victims []*entry, isEnough bool) {
	// One that is stuck, or whose job still runs, must not keep others from being picked.
	isAboutToGo := func(e *entry) bool { return e.isLeaving() && !e.isStuck && !k.isMounted(e.name()) }
	for _, e := range append(k.where(isAboutToGo), k.where((*entry).isFree)...) {
		if bytes > 0 {
			victims, bytes = append(victims, e), bytes-e.bytes()
		}
	}
	return victims, bytes <= 0
}

// clear deletes volumes, and reports whether they went in time.
func (k *Keeper) clear(ctx context.Context, volumes []*Volume) bool {
	for _, v := range volumes {
		if !v.isLeaving() {
			k.logFailure(k.remove(ctx, v, evicted))
		}
		k.deleteFinishedPods(ctx, v)
	}
	var remaining []*entry
	isClear := func() bool {
		remaining = nil
		for _, v := range volumes {
			if e := k.entries[v.name()]; e != nil && e.isLeaving() {
				remaining = append(remaining, e)
			}
		}
		return remaining == nil
	}
	if k.await(ctx, isClear) {
		return true
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, e := range remaining {
		e.isStuck = true
	}
	return false
}

// deleteFinishedPods lets a deleted claim go. Kubernetes keeps it for as long as any pod names it, which is until job-ttl.
func (k *Keeper) deleteFinishedPods(ctx context.Context, v *Volume) {
	for _, pod := range k.state.PodsMounting(v.name()) {
		if hasEnded(pod) && k.isReported(pod) {
			options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
			k.logFailure(k.K8s.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options))
		}
	}
}

// isReported is false while a pod's log may be needed to explain its end.
func (k *Keeper) isReported(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return true
	}
	job, isKnown := k.state.Job(owner.UID)
	return !isKnown || isOver(job)
}

func (k *Keeper) createFor(ctx context.Context, r request, v *Volume, missReason string) Grant {
	err := k.create(ctx, v)
	switch {
	case err == nil:
		return r.grant(v, v.Lease, missReason)
	case cluster.IsRefusal(err):
		words := strings.TrimPrefix(err.Error(), fmt.Sprintf("persistentvolumeclaims %q is forbidden: ", v.name()))
		return k.fail(r, shortPause, fmt.Sprintf("Kubernetes refused its claim: %.300s", redact.Refusal(words, nil)))
	}
	return k.fail(r, shortPause, "Kubernetes did not answer a request for a volume.")
}

// fail has a job go without, and the next ones too for a while.
func (k *Keeper) fail(r request, pause time.Duration, message string) Grant {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.noteTrouble(r.pool, pause, message)
	return r.goWithout(troubled, message)
}
