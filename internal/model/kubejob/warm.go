package kubejob

import (
	"maps"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
)

// A warm pod's Job is parked while its UUID label is empty, and then claimed.
const (
	WarmAnnotation      = Prefix + "warm"       // the name of its shape in the config, or LearnedPool
	ShapeAnnotation     = Prefix + "shape"      // the digest of its pod without a job
	ClaimedAtAnnotation = Prefix + "claimed-at" // RFC 3339
	// SavedAnnotation is how long the pod took to get ready, which its job was spared, as a Go duration.
	SavedAnnotation = Prefix + "saved"
	// TicketAnnotation is on the pod. It opens the gate, and each change to it
	// has the kubelet read the ticket's Secret again.
	TicketAnnotation = Prefix + "ticket"
	// InputsAnnotation and LearnedFromAnnotation are removed at the claim.
	InputsAnnotation      = Prefix + "inputs"       // JSON: InputVersions
	LearnedFromAnnotation = Prefix + "learned-from" // JSON: a LearnedFrom
)

// InputVersions maps KIND/NAME to the resourceVersion that the object had before a warm pod was created, or to "" if it did not exist.
type InputVersions map[string]string

// LearnedFrom is the step that last had a learned pod's shape when the pod was created.
type LearnedFrom struct {
	Pipeline string `json:"pipeline"`
	Step     string `json:"step"`
}

// LearnedPool stands for the names of all learned shapes. No listed one can have it.
const LearnedPool = "(learned)"

// The annotations by which autoscalers are kept from removing a pod's node.
const (
	SafeToEvictAnnotation  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	DoNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"
)

// DisruptionMarks tells both autoscalers whether to keep a pod's node.
func DisruptionMarks(keep bool) map[string]string {
	return map[string]string{SafeToEvictAnnotation: strconv.FormatBool(!keep), DoNotDisruptAnnotation: strconv.FormatBool(keep)}
}

// OmitFalseDoNotDisrupt deletes a DoNotDisruptAnnotation of "false" from annotations, and returns them. That value means
// the same as none, and Karpenter logs a warning event for it.
func OmitFalseDoNotDisrupt(annotations map[string]string) map[string]string {
	if annotations[DoNotDisruptAnnotation] == "false" {
		delete(annotations, DoNotDisruptAnnotation)
	}
	return annotations
}

// TicketSecret is the name of the Secret that brings a Job's pod its ticket.
func TicketSecret(job string) string { return job + SecretMark + "-ticket" }

// SecretMark is in the name of every Secret that is made for a job.
const SecretMark = "-slipway"

var jobsSecret = regexp.MustCompile(SecretMark + `-(ticket|[0-9a-f]{10})$`)

// IsJobsSecret reports whether a name is that of a ticket, or of a Secret that a step lists.
func IsJobsSecret(name string) bool { return jobsSecret.MatchString(name) }

// ParkedSeconds is how much of a Job's deadline is spent if it is claimed at this time.
func ParkedSeconds(job *batchv1.Job, claimedAt time.Time) int64 {
	if job.Status.StartTime == nil || claimedAt.IsZero() {
		return 0
	}
	return max(int64(math.Ceil(claimedAt.Sub(job.Status.StartTime.Time).Seconds())), 0)
}

// FollowsClaim reports whether a label or an annotation is one that a pod gets with its job.
func FollowsClaim(key string) bool {
	return strings.HasPrefix(key, Prefix) || strings.HasPrefix(key, "buildkite.com/") || strings.HasPrefix(key, TagLabelPrefix) ||
		key == SafeToEvictAnnotation || key == DoNotDisruptAnnotation
}

// FollowingClaim returns those of a Job's labels or annotations that its pod gets with its job.
func FollowingClaim(metadata map[string]string) map[string]string {
	following := map[string]string{}
	maps.Copy(following, metadata)
	maps.DeleteFunc(following, func(key, _ string) bool { return !FollowsClaim(key) })
	delete(following, WaitAnnotation) // a copy would go on saying that a running pod waits
	return following
}
