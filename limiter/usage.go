package limiter

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// usage is what each tenant's jobs in flight are charged. Only the past is its own; the rest is read from the cluster.
type usage struct {
	policy   *admission.Policy
	halfLife time.Duration

	at       time.Time
	admitted []*admission.AdmittedJob
	byTenant admission.Usage
	past     admission.Past
	// known saves describing a Job again while neither it nor its pod has changed.
	known map[types.UID]knownJob
}

type knownJob struct {
	*admission.AdmittedJob
	pod *corev1.Pod
}

func newUsage(policy *admission.Policy, halfLife time.Duration) *usage {
	return &usage{policy: policy, halfLife: halfLife, past: admission.Past{}}
}

// update brings it up to an observation. A nil usage keeps nothing.
func (u *usage) update(seen observation, entries map[string]*entry) {
	if u == nil {
		return
	}
	admitted, known := make([]*admission.AdmittedJob, 0, seen.inFlight.Count), make(map[types.UID]knownJob, seen.inFlight.Count)
	for _, uuid := range seen.inFlight.Expected {
		if e := entries[uuid]; e != nil && e.admitted != nil {
			admitted = append(admitted, e.admitted)
		}
	}
	for _, job := range seen.inFlight.Jobs {
		k := u.describe(job, seen.now)
		known[job.Job.UID] = k
		admitted = append(admitted, k.AdmittedJob)
	}
	u.past.Add(u.byTenant, seen.now.Sub(u.at), u.halfLife)
	u.at, u.admitted, u.byTenant, u.known = seen.now, admitted, admission.UsageOf(admitted), known
}

func (u *usage) describe(job kubejob.Observed, now time.Time) knownJob {
	old, isKnown := u.known[job.Job.UID]
	if isKnown && old.Job == job.Job && old.pod == job.LivePod() {
		return old
	}
	source := job.Source()
	tenant := u.policy.TenantOf(source)
	return knownJob{pod: job.LivePod(), AdmittedJob: &admission.AdmittedJob{
		UUID: job.UUID, Tenant: tenant, Queue: job.Queue, Priority: source.Priority, Job: job.Job,
		Flavor: job.Flavor, Demand: demandOf(job), Stage: stageOf(job, now), Since: job.AdmittedAt(),
		Preemptible: tenant.Preemptible || job.Preemptible || job.IsHeld(now),
		// The cache may not show yet that it was told to stop.
		Leaving: job.StoppedFor != nil || job.Deleted || (isKnown && old.Leaving),
	}}
}

// demandOf falls back on the pod of a Job from before sizes were measured.
func demandOf(job kubejob.Observed) *demand.Demand {
	if pod := job.LivePod(); len(job.Demand) == 0 && pod != nil {
		return demand.New(demand.Pods{Count: 1, Shape: demand.ShapeOf(&pod.Spec, demand.Defaults{})})
	}
	return demand.New(job.Demand...)
}

// stageOf is a phase in the terms of admission, which are about what a pod holds.
func stageOf(job kubejob.Observed, now time.Time) admission.Stage {
	switch pod := job.LivePod(); {
	case job.IsHeld(now):
		return admission.Started // it will not free its room by itself for a while
	case lifecycle.PhaseOf(job, now).IsOver():
		return admission.Ended
	case pod == nil:
		return admission.Podless
	case lifecycle.HasLaunched(job):
		return admission.Started
	case pod.Spec.NodeName != "":
		return admission.Bound
	case lifecycle.IsUnschedulable(pod):
		return admission.Unplaced
	}
	return admission.Unbound
}

// expectedJob is what an attempt is charged until its Job is seen.
func expectedJob(attempt admission.Attempt, now time.Time) *admission.AdmittedJob {
	job := attempt.Listed
	return &admission.AdmittedJob{
		UUID: job.UUID, Tenant: attempt.Tenant, Queue: job.Queue, Priority: job.Priority, Since: now,
		Flavor: attempt.Option.FlavorName(), Demand: cmp.Or(attempt.Option.Demand, demand.New()),
	}
}
