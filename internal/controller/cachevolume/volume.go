package cachevolume

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/status"
)

// What is stored on a claim, beside its lease. Claims outlive an upgrade, so a format can be added to but never changed.
const (
	// ScopeLabel names those who share the claim: the id of a controller, or "local".
	ScopeLabel             = kubejob.Prefix + "cache-scope"
	ownerAnnotation        = kubejob.Prefix + "cache-owner"        // JSON: an Owner
	lastUseAnnotation      = kubejob.Prefix + "cache-last-use"     // JSON: a Use
	unreachedAnnotation    = kubejob.Prefix + "cache-unreached"    // how many pods in a row got no node with it
	keyAnnotation          = kubejob.Prefix + "cache-key"          // JSON: keyDigests
	architectureAnnotation = kubejob.Prefix + "cache-architecture" // the kubernetes.io/arch of the nodes that have used it
)

// Owner tells people whose pool a volume is in. Slipway itself goes by the claim's name.
type Owner struct {
	Pipeline string      `json:"pipeline"`
	Trust    match.Trust `json:"trust"`
	Name     string      `json:"name,omitempty"`
}

// Use is a job's run with a volume.
type Use struct {
	EndedAt time.Time `json:"endedAt"`
	Branch  string    `json:"branch,omitempty"`
	Step    string    `json:"step,omitempty"`
}

// Volume is a claim with all that Slipway stores on it decoded. It is not changed once read.
type Volume struct {
	Claim *corev1.PersistentVolumeClaim
	// Pool is empty if the claim is no cache's.
	Pool    string
	Owner   Owner
	Lease   kubejob.CacheLease
	LastUse Use // zero until a job has run with it
	// Unreached counts the pods since then that got no node with it.
	Unreached int
	// KeyDigests is zero for a claim that only earlier releases have leased.
	KeyDigests keyDigests
	// Architecture is empty until a pod has reported it.
	Architecture string
}

// Read decodes a claim. What is missing or mangled reads as the zero value.
func Read(claim *corev1.PersistentVolumeClaim) *Volume {
	v := &Volume{Claim: claim, Pool: kubejob.CachePoolOf(claim.Name), Lease: kubejob.CacheLeaseOf(claim)}
	_ = json.Unmarshal([]byte(claim.Annotations[ownerAnnotation]), &v.Owner)
	_ = json.Unmarshal([]byte(claim.Annotations[lastUseAnnotation]), &v.LastUse)
	_ = json.Unmarshal([]byte(claim.Annotations[keyAnnotation]), &v.KeyDigests)
	v.Architecture = claim.Annotations[architectureAnnotation]
	v.Unreached, _ = strconv.Atoi(claim.Annotations[unreachedAnnotation])
	return v
}

func encode[T Owner | Use | keyDigests](value T) string {
	data, _ := json.Marshal(value) // these always encode
	return string(data)
}

func (v *Volume) name() string { return v.Claim.Name }

func (v *Volume) bytes() int64 { return v.Claim.Spec.Resources.Requests.Storage().Value() }

// isLeased holds for a lease that is mangled too, since some Job may have it.
func (v *Volume) isLeased() bool { return v.Claim.Annotations[kubejob.CacheLeaseAnnotation] != "" }

// isLeaving holds from a claim's deletion until the last pod that had it is gone.
func (v *Volume) isLeaving() bool { return v.Claim.DeletionTimestamp != nil }

// mostUnreached tells a node that is gone from one that is busy, which the scheduler's words do not.
const mostUnreached = 3

func (v *Volume) isLost() bool {
	return v.Claim.Status.Phase == corev1.ClaimLost || v.Unreached >= mostUnreached
}

func (v *Volume) isUnused() bool { return v.LastUse.EndedAt.IsZero() }

func (v *Volume) idleSince() time.Time {
	return cmp.Or(v.LastUse.EndedAt, v.Claim.CreationTimestamp.Time)
}

func (v *Volume) state() status.CacheState {
	switch {
	case v.isLeaving():
		return status.CacheDeleting
	case v.isLeased():
		return status.CacheInUse
	}
	return status.CacheFree
}

// Describe takes from a volume what people are shown.
func (v *Volume) Describe() status.CacheVolume {
	return status.CacheVolume{
		Claim: v.name(), Controller: v.Claim.Labels[ScopeLabel],
		Pipeline: v.Owner.Pipeline, Trust: string(v.Owner.Trust), Name: v.Owner.Name,
		Bytes: v.bytes(), State: v.state(), Job: v.Lease.UUID,
		Created: v.Claim.CreationTimestamp.Time, LastUsed: v.LastUse.EndedAt,
	}
}
