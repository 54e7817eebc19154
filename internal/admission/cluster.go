package admission

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// Cluster is the free capacity of a cluster. Each decision gets its own copy, and changes it.
type Cluster interface {
	// Size is the total that jobs could use, of each resource whose limit is known.
	Size() demand.Resources
	// Never says why there could be no room even if no job ran, or is nil.
	Never(d *demand.Demand) *cause.Cause
	// Lacks says why there is no room now, or is nil.
	Lacks(d *demand.Demand) *cause.Cause
	// WouldPend reports whether a demand that Lacks accepts would still leave a pod pending, for an autoscaler to add a node.
	WouldPend(d *demand.Demand) bool
	// CouldEverFit reports whether the existing nodes could take the demand if no job ran.
	CouldEverFit(d *demand.Demand) bool
	// Take uses up room that Lacks has just found.
	Take(d *demand.Demand)
	// Reserve sets aside capacity for a demand that does not fit yet, and reports whether it can ever fit.
	Reserve(d *demand.Demand) bool
	// Release frees an admitted job's capacity, and Restore undoes that.
	Release(job *AdmittedJob)
	Restore(job *AdmittedJob)
}

// unbounded is a cluster of which nothing is known.
type unbounded struct{}

func (unbounded) Size() demand.Resources            { return nil }
func (unbounded) Never(*demand.Demand) *cause.Cause { return nil }
func (unbounded) Lacks(*demand.Demand) *cause.Cause { return nil }
func (unbounded) WouldPend(*demand.Demand) bool     { return false }
func (unbounded) CouldEverFit(*demand.Demand) bool  { return true }
func (unbounded) Take(*demand.Demand)               {}
func (unbounded) Reserve(*demand.Demand) bool       { return true }
func (unbounded) Release(*AdmittedJob)              {}
func (unbounded) Restore(*AdmittedJob)              {}

// AdmittedJob is a job in flight.
type AdmittedJob struct {
	UUID     string
	Tenant   *Tenant
	Queue    string
	Priority int
	Flavor   string
	// Demand is empty, not nil, if sizes are not measured.
	Demand *demand.Demand
	// Job is nil until the cache shows it.
	Job *batchv1.Job
	// Since is when it was admitted.
	Since       time.Time
	Stage       Stage
	Preemptible bool
	// Leaving is set once it has been told to stop.
	Leaving bool
}

// Stage is how far an admitted job's own pod has come.
type Stage int

// The stages, in order.
const (
	Podless  Stage = iota
	Unbound        // the pod is yet to be looked at by the scheduler
	Unplaced       // the scheduler has found it no node
	Bound          // it has a node, and its agent has not started
	Started        // its agent may have the job
	Ended          // its agent has exited
)
