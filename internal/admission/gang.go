package admission

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// stragglerTime is how long gang members that could start without the rest wait for them anyway, since a step's jobs are often retried
// together.
const stragglerTime = 10 * time.Second

// Gathering is what is known of a gang that has members in the backlog.
type Gathering struct {
	// Members are planned, and in any order.
	Members []*Candidate
	// Started has the ranks that have had their gates opened here.
	Started sets.Set[int]
	// NeverStarted is set if the gang is known to have failed before any member could start.
	NeverStarted bool
	// QuietFor is the time since a member last arrived, or was last seen returning to the backlog.
	QuietFor time.Duration
}

// Candidate returns one candidate for the whole gang, at the position of its first member. While members are missing it cannot start,
// but it has the full gang's size, so that a gang that could never fit fails at once.
func (g Gathering) Candidate(timeout time.Duration) *Candidate {
	c := *slices.MinFunc(g.Members, func(a, b *Candidate) int { return Compare(a.Entry, b.Entry) })
	c.members = slices.SortedFunc(slices.Values(g.Members), func(a, b *Candidate) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, m := range c.members {
		if m.Check != nil && (c.Check == nil || m.Check.Kind == cause.CheckRejected) {
			c.Check = m.Check
		}
	}
	plan, size := *c.Plan, c.Plan.Group.Gang.Size
	c.Plan, c.size = &plan, len(c.members)
	if !g.complete(size) {
		c.size = size
		c.Check = cmp.Or(c.Check, cause.Newf(cause.Gathering, "Waiting for the rest of its gang of %d to become runnable.", size))
		if g.QuietFor >= timeout {
			plan.Refusal = cause.Newf(cause.GangBroken, "Only %d of the gang's %d jobs became runnable within %v.", len(c.members), size, timeout).
				Advise("A concurrency group must allow all of them at once. Otherwise one was cancelled, or ran elsewhere: retry them all.")
		}
	}
	plan.Options = slices.Clone(plan.Options)
	for i := range plan.Options {
		plan.Options[i].Demand = plan.Options[i].Demand.Times(c.size)
	}
	return &c
}

func (c *Candidate) rank() int { return c.Plan.Group.Gang.Rank }

// complete reports whether every member is present, not counting those that have already run.
func (g Gathering) complete(size int) bool {
	present, allRetried := sets.New[int](), !g.NeverStarted
	for _, m := range g.Members {
		present.Insert(m.rank())
		allRetried = allRetried && m.Plan.Group.Gang.Retried
	}
	return present.Len() >= size || (g.QuietFor >= stragglerTime && (allRetried || present.Union(g.Started).Len() >= size))
}

// neverSlots is why a gang is larger than a cap.
func (q *quotaState) neverSlots(c *Candidate) *cause.Cause {
	if c.slots() == 1 {
		return nil
	}
	for _, limit := range []struct {
		whose string
		most  int
	}{
		{"the cluster", q.MaxInFlight},
		{"its queue", q.Policy.config.QueueNamed(c.Queue).MaxInFlight},
		{"tenant " + c.Tenant.Name, c.Tenant.MaxInFlight},
	} {
		if limit.most > 0 && c.slots() > limit.most {
			return cause.Newf(
				cause.QuotaExceeded, "The step's gang needs %d slots at once, and the max-in-flight of %s is %d.", c.slots(),
				limit.whose, limit.most,
			).
				Advise("Lower its parallelism, or ask for a higher cap.")
		}
	}
	return nil
}

// reserveSlotsForGang reserves slots for a gang that lacks nothing else. Otherwise single jobs would take each slot as it came free.
func (sc *schedulingCycle) reserveSlotsForGang(c *Candidate) Patience {
	a := sc.tenant(c.Tenant)
	if c.slots() == 1 || a.stopped != nil {
		return c.Patience
	}
	if _, blockers := sc.fit(c); blockers != nil {
		return sc.backfill(c, blockers)
	}
	sc.reserveSlots(c)
	return Patience{BlockedSince: c.BlockedSince, ReservedSince: cmp.Or(c.ReservedSince, sc.Now), NominatedAt: c.NominatedAt}
}

// Admissions groups attempts, in which the members of a gang follow each other.
func Admissions(attempts []Attempt) (admissions []Admission) {
	for i, a := range attempts {
		if i > 0 && sameGang(attempts[i-1].Plan, a.Plan) {
			admissions[len(admissions)-1] = append(admissions[len(admissions)-1], a)
		} else {
			admissions = append(admissions, Admission{a})
		}
	}
	return admissions
}

func sameGang(a, b *Plan) bool {
	return a.Group.Gang != nil && b.Group.Gang != nil && a.Group.Gang.Name == b.Group.Gang.Name
}
