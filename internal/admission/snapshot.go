package admission

import (
	"math"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Snapshot is what a decision is made on.
type Snapshot struct {
	Now        time.Time
	Policy     *Policy
	Candidates []*Candidate

	InFlight    int
	MaxInFlight int // 0 means no cap
	// QueueRoom is how many more jobs each queue with a cap of its own may start.
	QueueRoom map[string]int
	// Admitted are the jobs in flight, if the policy needs more than their number.
	Admitted []*AdmittedJob
	Past     Past
	// Cluster returns a new copy of the cluster's free capacity. It is nil if capacity is not tracked.
	Cluster func() Cluster

	// Batch is the most that can be acted on before their reservations lapse.
	Batch int
}

// Free is how many more jobs the cap allows.
func (s *Snapshot) Free() int {
	if s.MaxInFlight <= 0 {
		return math.MaxInt
	}
	return max(s.MaxInFlight-s.InFlight, 0)
}

// Keep sets aside slots for jobs from this queue, or with a negative number frees them.
func (s *Snapshot) Keep(queue string, slots int) {
	s.InFlight += slots
	if _, capped := s.QueueRoom[queue]; capped {
		s.QueueRoom[queue] -= slots
	}
}

// Candidate is a job near the head of its queue.
type Candidate struct {
	*Entry
	Plan *Plan // nil until it is planned
	// Stalled is set while planning it fails. It keeps its position, but takes no slot.
	Stalled bool
	// Check is why an admission check keeps it waiting or refuses it.
	Check   *cause.Cause
	Attempt int
	History kubejob.History
	Patience
	// newlyNominated is set if this decision preempts jobs for it.
	newlyNominated bool

	// members are the gang's jobs that are present, and size is how many will start. Both are zero for a single job.
	members []*Candidate
	size    int
}

// jobs are those that start or wait as one.
func (c *Candidate) jobs() []*Candidate {
	if c.members != nil {
		return c.members
	}
	return []*Candidate{c}
}

func (c *Candidate) slots() int { return max(c.size, 1) }

// Patience is the timestamps that a waiting candidate carries from one decision to the next. Each is zero if it does not apply.
type Patience struct {
	// BlockedSince is when it was first considered and did not fit.
	BlockedSince time.Time
	// ReservedSince is when quota was first reserved for it.
	ReservedSince time.Time
	// NominatedAt is when jobs were last seen stopping to make room for it.
	NominatedAt time.Time
}

// unmeasured is the one option of a job whose size is not measured.
var unmeasured = []Option{{Demand: demand.New()}}

// options lists the flavors to try, in order. The one on which its last pod found no node comes last.
func (c *Candidate) options() []Option {
	if c.Plan == nil || len(c.Plan.Options) == 0 {
		return unmeasured
	}
	all := c.Plan.Options
	if c.History.AfterFlavor == "" {
		return all
	}
	next := slices.IndexFunc(all, func(o Option) bool { return o.FlavorName() == c.History.AfterFlavor }) + 1
	return slices.Concat(all[next:], all[:next])
}

// attempts returns an attempt on the flavor for each of the candidate's jobs.
func (c *Candidate) attempts(flavor string) (attempts []Attempt) {
	for _, m := range c.jobs() {
		attempt := Attempt{Plan: m.Plan, Listed: m.Job, Tenant: m.Tenant, Number: m.Attempt, History: m.History, Seen: m.Seen}
		if i := slices.IndexFunc(m.Plan.Options, func(o Option) bool { return o.FlavorName() == flavor }); i >= 0 {
			attempt.Option = m.Plan.Options[i]
		}
		attempts = append(attempts, attempt)
	}
	return attempts
}

// failures returns attempts that create nothing, and only fail the candidate's jobs.
func (c *Candidate) failures(why *cause.Cause) []Attempt {
	attempts := c.attempts("")
	for i := range attempts {
		plan := attempts[i].Plan
		attempts[i].Plan, attempts[i].Option = &Plan{Job: plan.Job, Object: plan.Object, Refusal: why}, Option{}
	}
	return attempts
}
