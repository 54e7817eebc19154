package kubejob

import (
	"regexp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	// CacheLeaseAnnotation holds a CacheLease as JSON. It goes on a claim first, and then on the one Job that may mount that.
	CacheLeaseAnnotation = Prefix + "cache-lease"
	// CacheVolume is the name of the pod's volume that holds its cache.
	CacheVolume = "slipway-cache"
	// ExitCacheUnusable is the exit code with which a gate refuses its cache volume. Its termination message says why.
	ExitCacheUnusable = 75
)

// CacheLease gives one Job the sole use of a cache volume. It is zero if there is none.
type CacheLease struct {
	ID    string `json:"id"`
	Claim string `json:"claim"`
	// Job is the name of the Job, and UUID that of its job.
	Job   string    `json:"job"`
	UUID  string    `json:"uuid"`
	Since time.Time `json:"since"`
	// Branch and Step are the job's. They tell later jobs how well the volume suits them.
	Branch string `json:"branch,omitempty"`
	Step   string `json:"step,omitempty"`
	// IsNew is set if no job has run with the volume.
	IsNew bool `json:"new,omitempty"`
	// Sidecars are those that keep directories on it.
	Sidecars []string `json:"sidecars,omitempty"`
	// Architecture is the kubernetes.io/arch of the nodes that have used the volume, or empty if that is not known.
	Architecture string `json:"architecture,omitempty"`
}

// CacheLeaseOf reads the lease of a Job or a claim.
func CacheLeaseOf(object metav1.Object) CacheLease {
	return decode[CacheLease](object.GetAnnotations()[CacheLeaseAnnotation])
}

// CacheRetry is what an attempt may have after an earlier one had trouble with its volume. Empty means any volume.
type CacheRetry string

// The ways in which to try again.
const (
	NewVolumeOnly CacheRetry = "new"
	NoVolume      CacheRetry = "none"
)

// CachePoolDigits is the length of a pool's id, which is hexadecimal.
const CachePoolDigits = 32

// No claim of a step's own can have such a name: Slipway and Kubernetes end those otherwise.
var cacheClaim = regexp.MustCompile(`^slipway-cache-([0-9a-f]{32})-v[a-z0-9]{7}$`)

// NewCacheClaimName names one more claim of a pool. A name is never used twice.
func NewCacheClaimName(pool string) string { return "slipway-cache-" + pool + "-v" + rand.String(7) }

// CachePoolOf returns the pool that a claim of this name is in, or "" if it is no cache's.
func CachePoolOf(claim string) string {
	if m := cacheClaim.FindStringSubmatch(claim); m != nil {
		return m[1]
	}
	return ""
}
