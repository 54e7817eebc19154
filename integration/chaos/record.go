// Package chaos runs the built binary under seeded faults, and judges it from
// outside. The judge is in the plain files, and the run in the test files.
package chaos

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// record is all that the rules know of a run. None of it is Slipway's own account.
type record struct {
	limits map[string]limits // by stack

	// What Buildkite saw.
	jobs          []standin.Job
	finishes      []finishCall
	finalLoad     map[string]int // jobs running at once, by stack, when there was work for every slot
	notifications map[string]int // sent, by job; Buildkite keeps only the first 100

	// What the API server saw.
	changes   []change
	holds     []hold
	leftovers []string
	owners    map[string]types.UID // the Job of each pod that got a node, by name
	// ownedLeftovers are the objects of steps and gangs, and what those made.
	ownedLeftovers []string
	leftoverClaims []string

	// What the nodes saw.
	ranAt  map[types.UID]time.Time // when the first pod of each Job ran
	mounts map[string]mount        // by pod

	// What was done to Slipway, and what became of its processes.
	broken      sets.Set[string]  // jobs whose step cannot run
	failing     sets.Set[string]  // jobs whose command fails
	cancelled   sets.Set[string]  // jobs
	deletedPods map[string]string // the job of each, by name; none for one that was parked
	freezes     []freeze
	crashes     []string
}

func newRecord() *record {
	return &record{
		limits: map[string]limits{}, notifications: map[string]int{}, owners: map[string]types.UID{}, ranAt: map[types.UID]time.Time{},
		broken: sets.New[string](), cancelled: sets.New[string](), deletedPods: map[string]string{}, mounts: map[string]mount{},
		failing: sets.New[string](),
	}
}

// limits are the settings of a stack that the rules depend on.
type limits struct {
	maxInFlight, maxAttempts, creationConcurrency int
	tenants                                       tenants
}

// change is a step in the life of a Kubernetes Job. Changes are in the order in
// which they were stored.
type change struct {
	at time.Time // when it was seen
	// ended is false for the Job's creation or a warm one's claim, and true when it finished or was deleted unfinished.
	ended  bool
	stack  string
	name   string // it starts with the stack's, and its pods' start with it
	uid    types.UID
	group  string // shared by Jobs that were admitted together
	job    string
	writer string // the process that created or claimed the Job
	warm   bool
	// learned is set for a warm pod that no list asked for.
	learned bool
	cores   int    // that its pod requests
	claim   string // that its pod mounts
}

// finishCall is a stack's request to finish a job, granted or not.
type finishCall struct {
	at         time.Time
	stack, job string
}

// freeze is a time for which a leader was stopped.
type freeze struct {
	process     string
	from, until time.Time
}

// winners lists the agents that were given a job. A simulated agent has its pod's name.
func winners(job standin.Job) (won []standin.Acquire) {
	for _, acquire := range job.Acquires {
		if acquire.Won {
			won = append(won, acquire)
		}
	}
	return won
}

func (r *record) jobsByUUID() map[string]standin.Job {
	jobs := make(map[string]standin.Job, len(r.jobs))
	for _, job := range r.jobs {
		jobs[job.UUID] = job
	}
	return jobs
}
