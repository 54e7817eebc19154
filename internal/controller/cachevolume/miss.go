package cachevolume

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// maxDeletionRecords bounds the pools for which the last deletion is remembered.
const maxDeletionRecords = 10_000

// keyDigests has a digest of each input of a pool's key that cannot be read from the claim otherwise. It is stored on the claim.
type keyDigests struct {
	PipelineID   string `json:"pipelineID"`
	Writers      string `json:"writers"`
	NodeSelector string `json:"nodeSelector"`
	NodeAffinity string `json:"nodeAffinity"`
	Tolerations  string `json:"tolerations"`
}

func digestJSON(value any) string {
	encoded, _ := json.Marshal(value) // a poolKey and its fields always encode
	return digest(string(encoded))
}

func (key poolKey) digestInputs() keyDigests {
	const length = 8
	return keyDigests{
		PipelineID: digestJSON(key.PipelineID)[:length], Writers: digestJSON(key.Writers)[:length],
		NodeSelector: digestJSON(key.NodeSelector)[:length], NodeAffinity: digestJSON(key.NodeAffinity)[:length],
		Tolerations: digestJSON(key.Tolerations)[:length],
	}
}

// listChangedInputs names the inputs in which key differs from the key of v's pool.
func (key poolKey) listChangedInputs(v *Volume) (changes []string) {
	addIf := func(hasChanged bool, format string, args ...any) {
		if hasChanged {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	// Kubernetes writes the default class into a claim that names none, so the pool's digest is tried with both.
	previous := key
	previous.Owner, previous.Bytes, previous.Class = v.Owner, v.bytes(), ptr.Deref(v.Claim.Spec.StorageClassName, "")
	withDefaultClass := previous
	withDefaultClass.Class = ""
	if digestJSON(withDefaultClass) == v.Pool {
		previous = withDefaultClass
	}
	hasOtherChanges := digestJSON(previous) != v.Pool

	addIf(key.Owner.Name != v.Owner.Name, "name or paths")
	addIf(key.Owner.Trust != v.Owner.Trust, "trust level (%s, was %s)", key.Owner.Trust, v.Owner.Trust)
	addIf(key.Bytes != v.bytes(), "size (was %s)", resource.NewQuantity(v.bytes(), resource.BinarySI))
	addIf(key.Class != previous.Class && (key.Class != "" || !hasOtherChanges), "storage class")
	if v.KeyDigests == (keyDigests{}) {
		addIf(hasOtherChanges, "user, node selector, node affinity or tolerations")
		return changes
	}
	current := key.digestInputs()
	addIf(current.Writers != v.KeyDigests.Writers, "user or image")
	addIf(current.NodeSelector != v.KeyDigests.NodeSelector, "node selector")
	addIf(current.NodeAffinity != v.KeyDigests.NodeAffinity, "node affinity")
	addIf(current.Tolerations != v.KeyDigests.Tolerations, "tolerations")
	addIf(current.PipelineID != v.KeyDigests.PipelineID, "pipeline ID")
	return changes
}

// explainMiss says why r has no used volume. Call it before provide, which may evict the volume that explains the miss.
func (k *Keeper) explainMiss(r request) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if r.retry == kubejob.NewVolumeOnly {
		return "The job's last pod could not use its volume."
	}
	pool := k.where(func(e *entry) bool { return e.Pool == r.pool && !e.isLeaving() })
	switch count := len(pool); {
	case slices.ContainsFunc(pool, (*entry).isFree):
		return "The pool's free volume could not be leased."
	case count == 1:
		return "The pool's only volume is in use."
	case count > 1:
		return fmt.Sprintf("All %d volumes of the pool are in use.", count)
	}
	if value, exists := k.deletions.Get(r.pool); exists {
		last := value.(deletion)
		return fmt.Sprintf("The pool's last volume was deleted %s ago: %s", duration.HumanDuration(k.Clock.Since(last.at)), last.reason)
	}
	if changes := k.findKeyChanges(r); len(changes) > 0 {
		return "The pool's key differs from an existing volume's in: " + strings.Join(changes, ", ") + "."
	}
	return "It is the first job of this cache, or its volumes were deleted before the controller started."
}

// findKeyChanges compares r with the volumes of its pipeline that have its cache's name, or that its step used last.
// It returns the shortest list of changes, and of equal ones that of the most recently used volume. The caller holds the lock.
func (k *Keeper) findKeyChanges(r request) []string {
	related := k.where(func(e *entry) bool {
		isSameCache := e.Owner.Name == r.Name || cmp.Or(e.Lease.Step, e.LastUse.Step) == r.terms.Step
		return e.Pool != r.pool && e.Owner.Pipeline == r.key.Owner.Pipeline && isSameCache
	})
	var fewest []string
	for _, e := range slices.Backward(related) {
		if changes := r.key.listChangedInputs(e.Volume); fewest == nil || len(changes) < len(fewest) {
			fewest = changes
		}
	}
	return fewest
}
