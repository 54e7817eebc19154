package kubejob

import (
	"cmp"
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// Outcome is what became of a Job, once its agent has ended or cannot start.
type Outcome string

// The outcomes. The first two leave something to do.
const (
	Retrying    Outcome = "retrying"    // the job needs another attempt
	Interrupted Outcome = "interrupted" // the job is to be retried on Buildkite once it is over
	Replaced    Outcome = "replaced"    // the job has another attempt
	Returned    Outcome = "returned"    // the job waits in Buildkite again
	Failed      Outcome = "failed"      // Slipway failed the job
	Closed      Outcome = "closed"      // an agent took the job, or it ended some other way
)

// IsFinal reports whether nothing is left to do. Only then does a Job get its TTL.
func (o Outcome) IsFinal() bool { return o != "" && o != Retrying && o != Interrupted }

// Wait is the last known reason for which a Job's agent had not started.
type Wait struct {
	Kind  cause.Kind `json:"kind"`
	Since time.Time  `json:"since"` // when this kind began
	// Told is the last message put on the build page, and Notices how many this
	// attempt has put there.
	Told    string    `json:"told,omitempty"`
	ToldAt  time.Time `json:"toldAt,omitzero"`
	Notices int       `json:"notices,omitempty"`
	// LetInAt is when it last stopped waiting for the cluster's batch scheduler.
	LetInAt time.Time `json:"letInAt,omitzero"`
}

// History is what an attempt inherits, since the Jobs before it expire.
type History struct {
	Losses  int       `json:"losses,omitempty"`  // attempts lost to the platform
	Notices int       `json:"notices,omitempty"` // put on the build page
	Since   time.Time `json:"since,omitzero"`    // when the first attempt began
	// Unplaced counts the attempts whose pods found no node, and AfterFlavor is the flavor of the last.
	Unplaced    int    `json:"unplaced,omitempty"`
	AfterFlavor string `json:"afterFlavor,omitempty"`
	// Regroupings counts the attempts that were given up because their group did not start.
	Regroupings int `json:"regroupings,omitempty"`
	// Faults counts the attempts that met a fault of the installation.
	Faults int `json:"faults,omitempty"`
	// Cache is set once an attempt was given up because of its cache volume.
	Cache CacheRetry `json:"cache,omitempty"`
}

// NextAttempt returns the number and the history of the attempt that follows a Job, or given nil of the first.
func NextAttempt(last *Record) (int, History) {
	if last == nil {
		return 1, History{}
	}
	history := last.History
	history.Notices += last.Wait.Notices + 1 // and one for its end
	if last.Cache.Claim != "" {
		history.Notices++ // and one about its volume
		history.Cache = cmp.Or(cacheRetryAfter(last), history.Cache)
	}
	// A warm pod was Slipway's idea, so its loss is not held against the job.
	if (last.Outcome == Retrying || last.Outcome == Replaced) && !last.IsClaimed() {
		history.Losses++
	}
	switch last.SentBackFor() {
	case cause.Unplaced:
		history.Unplaced++
		history.AfterFlavor = last.Flavor
	case cause.Regrouping:
		history.Regroupings++
	case cause.InstallationFault:
		history.Faults++
	}
	return last.Number + 1, history
}

// cacheRetryAfter is empty unless a Job was stopped because of its own volume.
func cacheRetryAfter(job *Record) CacheRetry {
	switch why := job.StoppedFor; {
	case why == nil || why.IsFromMember || !why.Kind.IsAboutCache():
		return ""
	case why.Kind == cause.CacheUnusable && !job.Cache.IsNew:
		return NewVolumeOnly
	}
	return NoVolume
}
