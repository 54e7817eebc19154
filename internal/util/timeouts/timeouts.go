// Package timeouts declares the timeouts that depend on each other. Each one that has
// to outlast another is derived from it, so that changing one cannot break the order.
package timeouts

import "time"

// margin is how much longer one party waits than another party keeps trying.
const margin = 5 * time.Second

// Call bounds any one action against Buildkite or the API server, whatever hangs.
const Call = time.Minute

// Release leaves time within a call for the write that follows the giving back of a job.
const Release = Call - 2*margin

// From the reservation of a job to its Job.
const (
	// FirstReservation covers only the creation of a Job. A crash before that
	// hides the job from other clusters for no longer than this.
	FirstReservation = 30 * time.Second
	// Reserve gives up on a call whose reservation would be half spent.
	Reserve = FirstReservation / 2
	// Create is the longest that a Job is tried for, or a warm pod claimed. The job is then offered again.
	Create = FirstReservation - margin
	// ClaimToken leaves a claim time for its writes when Buildkite is slow to issue its token.
	ClaimToken = Create / 2
	// VerifyWarmPod bounds the reads from the API server and from registries that precede a claim. The job then gets a new pod.
	VerifyWarmPod = 2 * time.Second
	// RenewalCheck is how often reservations are looked over, which is many times within a first one.
	RenewalCheck = FirstReservation / 6
	// CacheLag is how long a new Job may take to be seen before the API server is asked whether it exists.
	CacheLag = Create + margin
	// HandOver is how long a claimed warm pod may go without its ticket before it is replaced.
	HandOver = Create + margin
	// CreateGroup is the longest that a group's Jobs and objects are tried for.
	CreateGroup = Create + 4*margin
	// AbandonGroup is when the watcher sends back the Jobs of a group whose creation was never completed.
	AbandonGroup = CreateGroup + 3*margin
)

// From a job's asking for a cache volume to its Job.
const (
	// CacheHandOver is how long a job waits for a volume whose own job is over, or for others to be deleted to make room.
	CacheHandOver = margin
	// CacheLease bounds both of those waits and their calls. The job then goes without, with time left of its first reservation.
	CacheLease = 3 * CacheHandOver
	// AbandonCacheLease is when a lease whose Job has not been seen is put to the API server.
	AbandonCacheLease = CacheLease + Create + CacheLag
)

// UsablePart is how much of a reservation calls may be made in. The rest is for a call that is under way to land.
func UsablePart(reservation time.Duration) time.Duration {
	return reservation - min(margin, reservation/6)
}

// From the end of a pod to the end of its Job.
const (
	// PodLag is how long after a Job fails its pod's end is waited for, since pods have a watch of their own.
	PodLag = 10 * time.Second
	// Verdict is how long the slot of a failed Job is kept while the watcher finds out whether its job needs it again.
	Verdict = PodLag + margin
	// KubeletLag is how far past its grace period a kubelet may confirm that a pod has stopped. Its node then counts as lost.
	KubeletLag = 30 * time.Second
	// FinishLag is how long the Job controller gets to finish a Job whose pod is gone. The Job is then ended for it.
	FinishLag = time.Minute
)
