// Package cachevolume keeps pools of volumes, and leases each volume to one Job at a time.
//
// The claims are the whole state. A lease is written to its claim, conditional on the version that was read, before the
// Job that mounts it is created. It is taken off only once that Job can have no running pod. Where that cannot be known, the
// volume is deleted, and its name is never used again. So no crash, and no leader that is out of date, shares a volume.
package cachevolume

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

// Buildkite is what a keeper needs of [api.Client].
type Buildkite interface {
	States(ctx context.Context, uuids []string) (map[string]api.JobState, error)
}

// Options are what a keeper is made of.
type Options struct {
	Log        *zap.Logger
	K8s        kubernetes.Interface
	Buildkite  Buildkite
	Config     *api.Config
	Clock      clock.WithTicker
	Registerer prometheus.Registerer
}

// Keeper is one controller's cache volumes. Until it is started it has none. It is safe for concurrent use.
type Keeper struct {
	Options
	limits  api.Caches
	metrics *metrics.Caches
	wake    chan struct{}

	mu        sync.Mutex
	state     *cluster.State // nil until it is started
	entries   map[string]*entry
	troubles  troubles
	deletions *lru.Cache // of deletion, by pool
}

// entry is a volume, and what this process is doing about it.
type entry struct {
	*Volume
	// isBusy is set while a call about it is under way, and isAwaited while a job waits for its lease to end.
	isBusy, isAwaited bool
	// isStuck is set once it has been deleted and has not gone in time.
	isStuck bool
	// holder is the Job that has its lease, as last seen, or zero.
	holder kubejob.Observed
	// quietUntil spaces out calls that failed, or that had nothing new to tell.
	quietUntil time.Time
	// pendingRemoval is the reason of this process's delete request, unless that has failed.
	pendingRemoval removal
}

func (e *entry) isFree() bool { return !e.isBusy && !e.isLeased() && !e.isLeaving() && !e.isLost() }

// New returns a keeper of what the config's caches key allows.
func New(o Options) *Keeper {
	return &Keeper{
		Options: o, limits: o.Config.Caches.WithDefaults(), metrics: metrics.NewCaches(o.Registerer),
		wake: make(chan struct{}, 1), entries: map[string]*entry{}, troubles: troubles{}, deletions: lru.New(maxDeletionRecords),
	}
}

func (k *Keeper) scope() string { return cmp.Or(k.limits.Scope, k.Config.ID) }

// Start returns once it knows the volumes, and looks after them until ctx ends. With no caches in the config it does nothing.
func (k *Keeper) Start(ctx context.Context, state *cluster.State) error {
	if k.Config.Caches == nil {
		return nil
	}
	if err := cluster.WatchClaims(ctx, k.K8s, k.Config.Namespace, ScopeLabel+"="+k.scope(), k.onClaim); err != nil {
		return err
	}
	k.mu.Lock()
	k.state = state
	k.mu.Unlock()
	state.Subscribe(func(change cluster.Change) {
		if change.MayFreeSlot {
			k.wakeUp()
		}
	})
	go k.run(ctx)
	return nil
}

func (k *Keeper) wakeUp() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *Keeper) onClaim(op cluster.Op, claim *corev1.PersistentVolumeClaim) {
	k.mu.Lock()
	defer k.mu.Unlock()
	e, volume := k.entries[claim.Name], Read(claim)
	if e != nil && !e.isLeaving() && (op == cluster.Deleted || volume.isLeaving()) {
		k.recordDeletion(e)
	}
	switch {
	case op == cluster.Deleted:
		delete(k.entries, claim.Name)
	case e != nil:
		e.update(volume)
	case volume.Pool != "":
		k.entries[claim.Name] = &entry{Volume: volume}
	}
}

// update ignores a version that is from before a write of ours.
func (e *entry) update(volume *Volume) {
	if cluster.IsOlder(volume.Claim, e.Claim) {
		return
	}
	if volume.Lease.ID != e.Lease.ID {
		e.holder, e.quietUntil = kubejob.Observed{}, time.Time{}
	}
	e.Volume = volume
}

// where returns the entries that keep picks, least recently used first. The caller holds the lock.
func (k *Keeper) where(keep func(*entry) bool) []*entry {
	kept := slices.DeleteFunc(slices.Collect(maps.Values(k.entries)), func(e *entry) bool { return !keep(e) })
	slices.SortFunc(kept, func(a, b *entry) int {
		return cmp.Or(a.idleSince().Compare(b.idleSince()), cmp.Compare(a.name(), b.name()))
	})
	return kept
}
