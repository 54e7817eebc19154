// Package status tells what a controller is doing: as JSON, as a page, and on the command line.
//
// These types are version 1 of the API. A field can be added, but never changed or removed.
// None may hold a secret, a command or env.
package status

import (
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/report/journal"
)

// Overview is all that is of a fixed size.
type Overview struct {
	Time      time.Time  `json:"time"`
	Version   string     `json:"version"`
	Leader    string     `json:"leader"`
	Buildkite Connection `json:"buildkite"`
	Waiting   int        `json:"waiting"`
	// Unmatched counts the jobs that are left in Buildkite, since they ask for tags that are not served here.
	Unmatched   int     `json:"unmatched"`
	InFlight    int     `json:"inFlight"`
	MaxInFlight int     `json:"maxInFlight"` // 0 means no cap
	Queues      []Queue `json:"queues"`
	// Failures counts the recent ones by cause.
	Failures map[cause.Kind]int `json:"failures"`
	Faults   []Fault            `json:"faults,omitempty"`
	// WarmStarts are those since this leader began. It is nil unless the config has warm pods.
	WarmStarts *usage.WarmStarts `json:"warmStarts,omitempty"`
	// Caches is nil unless the config has them.
	Caches *Caches `json:"caches,omitempty"`
}

// Fault is a part of the installation that does not work. The jobs that need it stay in Buildkite.
type Fault struct {
	Part      string    `json:"part"`
	Message   string    `json:"message"`
	Since     time.Time `json:"since"`
	NextProbe time.Time `json:"nextProbe"`
}

// Connection is how the calls to Buildkite go.
type Connection struct {
	API         string    `json:"api"`
	Healthy     bool      `json:"healthy"`
	LastSuccess time.Time `json:"lastSuccess,omitzero"`
	// Error is that of the last call, if it failed.
	Error string `json:"error,omitempty"`
}

// Queue is one that is served.
type Queue struct {
	Name        string `json:"name"`
	Paused      bool   `json:"paused"`
	Waiting     int    `json:"waiting"`
	InFlight    int    `json:"inFlight"`
	MaxInFlight int    `json:"maxInFlight"`
}

// Tenant is one of the config, or one that has jobs.
type Tenant struct {
	Name      string  `json:"name"`
	Waiting   int     `json:"waiting"`
	Resources []Usage `json:"resources"`
}

// Usage is of one resource, in cores, bytes or units. Slots are the resource "jobs".
type Usage struct {
	Resource string   `json:"resource"`
	Used     float64  `json:"used"`
	Quota    *float64 `json:"quota"` // nil if it has none
}

// Job is a job that waits, is in flight or has ended.
type Job struct {
	UUID     string        `json:"uuid"`
	Pipeline string        `json:"pipeline"`
	Branch   string        `json:"branch"`
	Step     string        `json:"step,omitempty"`
	Build    int           `json:"build,omitempty"`
	URL      string        `json:"url,omitempty"`
	Queue    string        `json:"queue"`
	Tenant   string        `json:"tenant"`
	Priority int           `json:"priority"`
	Phase    journal.Phase `json:"phase"`
	// Since is when it was queued, got its Job, or ended.
	Since time.Time `json:"since"`
	// Position counts from 1 within its tenant, while it waits.
	Position int     `json:"position,omitempty"`
	Reason   *Reason `json:"reason,omitempty"`
	journal.Place
	// HeldUntil is set while its pod is held.
	HeldUntil time.Time `json:"heldUntil,omitzero"`
}

// Reason is why a job waits or failed, and what to do.
type Reason struct {
	Cause   cause.Kind `json:"cause"`
	Message string     `json:"message"`
	Advice  string     `json:"advice,omitempty"`
}

// Story is a job and what has happened to it, oldest first.
type Story struct {
	Job
	// OutOfSight means that its phase and reason are only the last known: it is on its way to a Job, or has been cancelled.
	OutOfSight bool `json:"outOfSight,omitempty"`
	// HasSlot is set while it counts as in flight, which it does until its pod has stopped.
	HasSlot  bool    `json:"hasSlot,omitempty"`
	Timeline []Event `json:"timeline"`
	// Usage is nil until the job has a pod, and if usage is not measured.
	Usage *usage.Run `json:"usage,omitempty"`
}

// Event is the start of a phase, or a reason that was given.
type Event struct {
	Time   time.Time     `json:"time"`
	Phase  journal.Phase `json:"phase,omitempty"`
	Reason *Reason       `json:"reason,omitempty"`
	Failed bool          `json:"failed,omitempty"`
}

// WarmPod is a pod that waits for a job.
type WarmPod struct {
	Name  string `json:"name"`
	Shape string `json:"shape"`
	// Pipeline and Step say where a learned pod's shape came from. They are empty for a listed pod.
	Pipeline string    `json:"pipeline,omitempty"`
	Step     string    `json:"step,omitempty"`
	Ready    bool      `json:"ready"`
	Since    time.Time `json:"since"`
}

// Page is part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Total is the length of the whole list, after any filter.
	Total int `json:"total"`
	// Next is the offset of the following page, or 0 after the last.
	Next int `json:"next,omitempty"`
}

// Describe takes from a job only what may be shown.
func Describe(job *api.Job, tenant string) Job {
	return Job{
		UUID:     job.UUID,
		Pipeline: job.Pipeline,
		Branch:   job.Branch,
		Step:     job.StepKey,
		Build:    job.BuildNumber,
		Queue:    job.Queue,
		Tenant:   tenant,
		Priority: job.Priority,
	}
}

// ReasonOf leaves out a container's log, which is only for the build page.
func ReasonOf(why *cause.Cause) *Reason {
	if why == nil {
		return nil
	}
	return &Reason{Cause: why.Kind, Message: why.Message, Advice: why.Advice}
}
