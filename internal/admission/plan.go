// Package admission decides which waiting jobs start. It does no I/O.
//
// A [Backlog] orders the waiting jobs. The limiter takes the heads of its queues as candidates, and passes them to [Decide] in a
// [Snapshot]. Quotas follow Kueue: a tenant has a nominal quota, lends what it does not use to its cohort, and may preempt to get it
// back.
package admission

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render"
)

// Plan is a job that has been fetched and rendered. It is not changed once made.
type Plan struct {
	Job *api.Job
	// Object is the Job to create, unless there is a Refusal: a reason to fail
	// the job instead.
	Object  *batchv1.Job
	Refusal *cause.Cause
	// Fit is set if there are warm pods, one of which might do in place of Object.
	Fit *render.Fit
	// Cache is the volume that it would like, or nil.
	Cache *render.CacheRequest
	// Group is what else is to be created, or to start with it.
	Group render.Group
	// Options are the ways to run it, best first. There are none unless sizes are measured.
	Options []Option
	// Notices are for the build page of a job that runs.
	Notices []string
	// Parts are what it cannot start without. It waits while one of them is known to be faulty.
	Parts []cause.Part
}

// Unit names what starts or waits as one: the job's gang, or else the job.
func (p *Plan) Unit() string {
	if gang := p.Group.Gang; gang != nil {
		return gang.Name
	}
	return p.Job.UUID
}

// Option is a flavor that a job could run on, and what it would take there.
type Option struct {
	Flavor *api.Flavor // nil if the config has none
	Demand *demand.Demand
}

// OptionsFor lists an option for each flavor that suits a demand.
func OptionsFor(d *demand.Demand, flavors []api.Flavor) (options []Option) {
	if len(flavors) == 0 {
		return []Option{{Demand: d}}
	}
	for i := range flavors {
		if flavor := &flavors[i]; d.Suits(flavor) {
			options = append(options, Option{flavor, d.On(flavor)})
		}
	}
	return options
}

// FlavorName is empty if there is no flavor.
func (o Option) FlavorName() string {
	if o.Flavor == nil {
		return ""
	}
	return o.Flavor.Name
}

// Attempt is one try at running a plan.
type Attempt struct {
	Plan    *Plan
	Option  Option   // zero if the plan has none
	Listed  *api.Job // the job as it was queued
	Tenant  *Tenant
	Number  int // from 1
	History kubejob.History
	Seen    time.Time // when the job joined the backlog
	Decided time.Time // when it was admitted
}

// Admission is permission to start one attempt, or all of a gang's attempts in rank order.
type Admission []Attempt

// UUIDs are those of its jobs.
func (a Admission) UUIDs() (uuids []string) {
	for _, attempt := range a {
		uuids = append(uuids, attempt.Plan.Job.UUID)
	}
	return uuids
}

// KeysThatNeedPlans lists the settings that a limiter cannot honour unless it sees each job's plan.
func KeysThatNeedPlans(cfg *api.Config) (keys []string) {
	for key, isSet := range map[string]bool{
		"admission-checks":  len(cfg.AdmissionChecks) > 0,
		"capacity":          cfg.Capacity != "",
		"capacity-gate":     cfg.CapacityGate.IsEnabled(),
		"flavors":           len(cfg.Flavors) > 0,
		"gangs":             cfg.Gangs,
		"preemption":        len(cfg.Preemption) > 0,
		"tenants' quota":    slices.ContainsFunc(cfg.Tenants, func(t api.Tenant) bool { return len(t.Quota) > 0 }),
		"a draining tenant": slices.ContainsFunc(cfg.Tenants, func(t api.Tenant) bool { return t.Stop == "drain" }),
	} {
		if isSet {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
