package kubejob

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
)

// A group is all that one admission creates, if that is more than a Job: the Jobs of
// a gang, and the objects that depend on them. Some keys spell it in other words.
const (
	GroupLabel   = Prefix + "round"    // the group's id, on its Jobs, its objects and their pods
	OwnedByLabel = Prefix + "owned-by" // a job's UUID, on its objects, on their pods and on its own
	GangLabel    = Prefix + "gang"     // on a gang's Jobs, pods and Service, over all of its groups

	GroupAnnotation    = Prefix + "company"   // JSON: a Group
	CreatedAnnotation  = Prefix + "made"      // "true" once all of its group has been created
	OpenedAtAnnotation = Prefix + "opened-at" // RFC 3339: when its gate was told to open
)

// KueueLabel names a Job's LocalQueue.
const KueueLabel = "kueue.x-k8s.io/queue-name"

// Group is what a Job's pod starts together with. It is empty for a Job that is alone.
type Group struct {
	// Gated is set if its gate stays shut until Slipway opens it.
	Gated bool `json:"held,omitempty"`
	// Kinds are those of the objects to delete when it ends. Awaited are the objects
	// that must be ready first, as Kind/name.
	Kinds   []string `json:"kinds,omitempty"`
	Awaited []string `json:"awaited,omitempty"`

	// Members is how many Jobs the group has, and Rank this one's place in its gang.
	Members int `json:"members"`
	Rank    int `json:"rank,omitempty"`
	// Since is when the first of them was scheduled. Of two gangs in each other's way, the later one yields.
	Since time.Time `json:"since,omitzero"`

	// The rest have keys of their own.

	ID, Gang string `json:"-"`
	// Incomplete is set until all of the group has been created.
	Incomplete bool      `json:"-"`
	OpenedAt   time.Time `json:"-"`
}

func groupOf(job *batchv1.Job) Group {
	g := decode[Group](job.Annotations[GroupAnnotation])
	g.ID, g.Gang = job.Labels[GroupLabel], job.Labels[GangLabel]
	g.Incomplete = g.ID != "" && job.Annotations[CreatedAnnotation] == ""
	g.OpenedAt = parseTime(job.Annotations[OpenedAtAnnotation])
	return g
}
