package admission

import (
	"cmp"
	"iter"
	"maps"
	"time"

	"github.com/google/btree"

	"github.com/slipway-ci/slipway/api"
)

// TenantQueue identifies one queue of the backlog. Its jobs share a tenant, a Buildkite queue and admission checks, so whatever blocks
// all of them leaves the other queues free to go on.
type TenantQueue struct {
	Tenant *Tenant
	Queue  string
	// checks has a byte for each admission check of the config, which is 1 if it applies.
	checks string
}

// Entry is a job in the backlog.
type Entry struct {
	Job *api.Job
	*TenantQueue
	// Seen is when the job joined the backlog.
	Seen time.Time
	// Retry is set for a job whose last pod the platform lost. It has queued once already, so it goes first.
	Retry bool
	// arrival orders the jobs of one upload, which share a scheduled time.
	arrival uint64
}

// Compare puts retries first, then the highest priority, then the oldest.
func Compare(a, b *Entry) int {
	return cmp.Or(
		trueFirst(a.Retry, b.Retry),
		cmp.Compare(b.Job.Priority, a.Job.Priority),
		a.Job.ScheduledAt.Compare(b.Job.ScheduledAt),
		cmp.Compare(a.arrival, b.arrival),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Backlog keeps the waiting jobs in order. The cost of reading the head of a queue does not depend on its length.
type Backlog struct {
	policy   *Policy
	queues   map[TenantQueue]*orderedQueue // none is empty
	byUUID   map[string]*Entry
	arrivals uint64
}

type orderedQueue struct {
	TenantQueue
	*btree.BTreeG[*Entry]
}

// NewBacklog returns an empty backlog.
func NewBacklog(policy *Policy) *Backlog {
	return &Backlog{policy: policy, queues: map[TenantQueue]*orderedQueue{}, byUUID: map[string]*Entry{}}
}

// Len is how many jobs wait.
func (b *Backlog) Len() int { return len(b.byUUID) }

// Add queues a job. One that is queued already moves only if its priority changed.
func (b *Backlog) Add(job *api.Job, now time.Time) {
	if old, ok := b.byUUID[job.UUID]; !ok || (old.Job.Priority != job.Priority && !old.Retry) {
		b.insert(&Entry{Job: job, Seen: now})
	}
}

// AddRetry puts a job ahead of those that have had no attempt.
func (b *Backlog) AddRetry(job *api.Job, now time.Time) {
	if old, ok := b.byUUID[job.UUID]; !ok || !old.Retry {
		b.insert(&Entry{Job: job, Seen: now, Retry: true})
	}
}

func (b *Backlog) insert(entry *Entry) {
	b.Remove(entry.Job.UUID)
	key := b.policy.queueOf(entry.Job)
	if b.queues[key] == nil {
		const degree = 32
		b.queues[key] = &orderedQueue{key, btree.NewG(degree, func(a, b *Entry) bool { return Compare(a, b) < 0 })}
	}
	b.arrivals++
	entry.TenantQueue, entry.arrival = &b.queues[key].TenantQueue, b.arrivals
	b.queues[key].ReplaceOrInsert(entry)
	b.byUUID[entry.Job.UUID] = entry
}

// Remove takes a job out of the backlog, if it is there.
func (b *Backlog) Remove(uuid string) {
	entry, ok := b.byUUID[uuid]
	if !ok {
		return
	}
	delete(b.byUUID, uuid)
	b.queues[*entry.TenantQueue].Delete(entry)
	if b.queues[*entry.TenantQueue].Len() == 0 {
		delete(b.queues, *entry.TenantQueue)
	}
}

// Trim drops jobs until at most limit wait. Each time it drops the last job of the tenant with the most waiting jobs.
func (b *Backlog) Trim(limit int) {
	if b.Len() <= limit {
		return
	}
	for waiting := b.Waiting(); b.Len() > limit; {
		var last *Entry
		for _, queue := range b.queues {
			if entry, _ := queue.Max(); last == nil || cmp.Or(cmp.Compare(waiting[entry.Tenant], waiting[last.Tenant]), Compare(entry, last)) > 0 {
				last = entry
			}
		}
		waiting[last.Tenant]--
		b.Remove(last.Job.UUID)
	}
}

// Waiting counts each tenant's jobs.
func (b *Backlog) Waiting() map[*Tenant]int {
	waiting := map[*Tenant]int{}
	for _, queue := range b.queues {
		waiting[queue.Tenant] += queue.Len()
	}
	return waiting
}

// TenantQueues yields the queues that have jobs.
func (b *Backlog) TenantQueues() iter.Seq[TenantQueue] { return maps.Keys(b.queues) }

// InOrder yields the jobs of a queue from its head. The backlog must not change meanwhile.
func (b *Backlog) InOrder(key TenantQueue) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) { b.queues[key].Ascend(yield) }
}
