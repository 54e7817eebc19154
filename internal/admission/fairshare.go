package admission

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"
	"time"
)

// minStarvationTime is the least time for which quota is reserved for a job before it also goes ahead of other tenants' jobs.
const minStarvationTime = time.Minute

// fairOrder yields the candidates in the order in which they are considered. Retried, nominated and starved jobs come first. After
// those, the next is always the first job of the tenant with the lowest share.
func (q *quotaState) fairOrder(candidates []*Candidate) iter.Seq[*Candidate] {
	return func(yield func(*Candidate) bool) {
		first, rest := q.sortByTenant(candidates)
		for _, c := range first {
			if !yield(c) {
				return
			}
		}
		for _, t := range rest {
			t.share = q.share(t.tenantState)
		}
		for heap.Init(&rest); len(rest) > 0; {
			t, had := rest[0], rest[0].used[Slots]
			if !yield(t.queue[0]) {
				return
			}
			t.queue = t.queue[1:]
			if len(t.queue) == 0 {
				heap.Pop(&rest)
			} else if len(rest) > 1 && t.used[Slots] != had { // a share changes only when a job is admitted
				t.share = q.share(t.tenantState)
				heap.Fix(&rest, 0)
			}
		}
	}
}

// sortByTenant separates the candidates that go first from the rest, which it sorts within each tenant. It also sets each tenant's
// target.
func (q *quotaState) sortByTenant(candidates []*Candidate) (first []*Candidate, rest tenantHeap) {
	queues := map[*Tenant][]*Candidate{}
	for _, c := range candidates {
		queues[c.Tenant] = append(queues[c.Tenant], c)
	}
	for tenant, queue := range queues {
		slices.SortFunc(queue, q.compare)
		q.claimNominalQuota(q.tenant(tenant), queue)
		for len(queue) > 0 && q.goesFirst(queue[0]) {
			first, queue = append(first, queue[0]), queue[1:]
		}
		if len(queue) > 0 {
			rest = append(rest, &tenantCandidates{tenantState: q.tenant(tenant), queue: queue})
		}
	}
	slices.SortFunc(first, q.compare)
	return first, rest
}

func (q *quotaState) goesFirst(c *Candidate) bool {
	return c.Retry || q.wasNominated(c) || q.starved(c)
}

// starved reports whether a job has had quota reserved for long, and that quota still goes to tenants with lower shares.
func (q *quotaState) starved(c *Candidate) bool {
	return since(c.ReservedSince, q.Now) >= max(q.Policy.config.BackfillTime, minStarvationTime)
}

func (q *quotaState) compare(x, y *Candidate) int {
	order := cmp.Or(trueFirst(x.Retry, y.Retry), trueFirst(q.wasNominated(x), q.wasNominated(y)), trueFirst(q.starved(x), q.starved(y)))
	if order == 0 && q.starved(x) {
		order = x.ReservedSince.Compare(y.ReservedSince)
	}
	return cmp.Or(order, Compare(x.Entry, y.Entry))
}

// share ranks tenants by dominant resource fairness (DRF), with recent usage added. The lowest share goes next:
//
//	dominant = max over resources of (current usage + recent mean usage) / total / weight
//
// Take 100 CPUs and 400 GiB, equal weights and no recent usage. Tenant A uses 30 CPUs and 40 GiB, so its share is 0.3. Tenant B uses
// 10 CPUs and 160 GiB, so its share is 0.4. A goes next.
type share struct {
	// dominant is the result of that formula.
	dominant float64
	// slots is the tenant's current and recent jobs over its weight. It breaks ties, as when no resource has a limit.
	slots float64
}

func (q *quotaState) share(a *tenantState) (s share) {
	past, weight := q.Past[a.Tenant], float64(a.Weight)
	for name, size := range q.size {
		if size > 0 {
			s.dominant = max(s.dominant, (float64(a.used[name])+past[name])/float64(size)/weight)
		}
	}
	s.slots = (float64(a.used[Slots]) + past[Slots]) / weight
	return s
}

// tenantCandidates is a tenant and its candidates that are yet to be considered.
type tenantCandidates struct {
	*tenantState
	queue []*Candidate
	share share
}

// tenantHeap holds the tenants that have candidates left, lowest share first.
type tenantHeap []*tenantCandidates

func (r tenantHeap) Len() int      { return len(r) }
func (r tenantHeap) Swap(i, j int) { r[i], r[j] = r[j], r[i] }

func (r tenantHeap) Less(i, j int) bool {
	x, y := r[i], r[j]
	if order := cmp.Or(cmp.Compare(x.share.dominant, y.share.dominant), cmp.Compare(x.share.slots, y.share.slots)); order != 0 {
		return order < 0
	}
	// Priority counts only within a tenant, since anyone can claim it.
	first, second := x.queue[0], y.queue[0]
	return cmp.Or(first.Job.ScheduledAt.Compare(second.Job.ScheduledAt), cmp.Compare(first.arrival, second.arrival)) < 0
}

func (*tenantHeap) Push(any) { panic("a tenantHeap only shrinks") }

func (r *tenantHeap) Pop() any {
	*r = (*r)[:len(*r)-1]
	return nil
}
