package cluster

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// jobEntry is one Job. Entries are replaced, never changed, so each is in just the indexes that it was added to.
type jobEntry struct {
	record *kubejob.Record
	// isGone is set for a deleted Job that is remembered, since something may be left to do or to learn.
	isGone     bool
	quietSince time.Time
}

// jobIndex finds Jobs by all that they are looked up by.
type jobIndex struct {
	byUID                   map[types.UID]*jobEntry
	byUUID, byGroup, byGang index[*jobEntry]
	// unfinished has those that take a slot, by their jobs' UUIDs.
	unfinished index[*jobEntry]
	// unsettled are finished, and are yet to be reported or need another attempt.
	unsettled, parked, gone sets.Set[*jobEntry]
}

func newJobIndex() jobIndex {
	return jobIndex{
		byUID:  map[types.UID]*jobEntry{},
		byUUID: index[*jobEntry]{}, byGroup: index[*jobEntry]{}, byGang: index[*jobEntry]{}, unfinished: index[*jobEntry]{},
		unsettled: sets.New[*jobEntry](), parked: sets.New[*jobEntry](), gone: sets.New[*jobEntry](),
	}
}

func (x *jobIndex) put(e *jobEntry) {
	r := e.record
	x.remove(r.Job.UID)
	x.byUID[r.Job.UID] = e
	x.byUUID.add(r.UUID, e)
	if e.isGone {
		x.gone.Insert(e)
		return
	}
	x.byGroup.add(r.Group.ID, e)
	x.byGang.add(r.Group.Gang, e)
	switch {
	case r.IsParked():
		x.parked.Insert(e)
	case !r.IsFinished():
		x.unfinished.add(r.UUID, e)
	case r.UUID != "" && (r.Outcome == "" || r.Outcome == kubejob.Retrying):
		x.unsettled.Insert(e)
	}
}

func (x *jobIndex) remove(uid types.UID) {
	e := x.byUID[uid]
	if e == nil {
		return
	}
	delete(x.byUID, uid)
	x.byUUID.remove(e.record.UUID, e)
	x.byGroup.remove(e.record.Group.ID, e)
	x.byGang.remove(e.record.Group.Gang, e)
	x.unfinished.remove(e.record.UUID, e)
	x.unsettled.Delete(e)
	x.parked.Delete(e)
	x.gone.Delete(e)
}

func (x *jobIndex) pruneDeleted(before time.Time) {
	for e := range x.gone {
		if e.quietSince.Before(before) {
			x.remove(e.record.Job.UID)
		}
	}
}

func (s *State) onJob(op Op, old, job *batchv1.Job) Change {
	isReplaced := old != nil && old.UID != job.UID // the watch missed a deletion
	if isReplaced {
		s.deleteJob(old)
	}
	if op == Deleted {
		s.deleteJob(job)
	} else {
		s.putJob(job)
	}
	return Change{
		Op: op, UUID: kubejob.UUID(job), Gang: job.Labels[kubejob.GangLabel],
		MayFreeSlot: op != Updated || isReplaced || kubejob.Finished(job),
	}
}

func (s *State) putJob(job *batchv1.Job) {
	old := s.jobs.byUID[job.UID]
	if old != nil && !old.isGone && IsOlder(job, old.record.Job) {
		return // it is from before a write of ours
	}
	entry := &jobEntry{record: kubejob.Read(job), quietSince: s.clock.Now()}
	if old != nil && !old.isGone && !hasTurned(old.record, entry.record) {
		entry.quietSince = old.quietSince
	}
	if old == nil || old.isGone || old.record.UUID != entry.record.UUID {
		delete(s.expected, entry.record.UUID)
		delete(s.expected, job.Name)
	}
	s.jobs.put(entry)
}

// hasTurned reports whether an update is one of those that [kubejob.Observed.QuietSince] counts from.
func hasTurned(old, r *kubejob.Record) bool {
	return old.Job.Status.Failed != r.Job.Status.Failed ||
		old.IsSuspended() != r.IsSuspended() ||
		(old.StoppedFor == nil) != (r.StoppedFor == nil)
}

// deleteJob remembers a Job that went too early: before its outcome was final, or in place of finishing.
func (s *State) deleteJob(job *batchv1.Job) {
	record := kubejob.Read(job)
	if old := s.jobs.byUID[job.UID]; old != nil && (IsOlder(job, old.record.Job) || old.record.Outcome.IsFinal()) {
		record = old.record
	}
	wasSentBack := record.SentBackFor() != "" && !record.IsFinished()
	if record.UUID == "" || (record.Outcome.IsFinal() && !wasSentBack) {
		s.jobs.remove(job.UID)
		return
	}
	s.jobs.put(&jobEntry{record: record, isGone: true, quietSince: s.clock.Now()})
}

// Wrote takes in the API server's reply to an update of a Job, so that nothing is done twice because the watch is behind.
func (s *State) Wrote(job *batchv1.Job) {
	_, _ = Trim(job) // it never fails
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.jobs.byUID[job.UID]; known != nil && !known.isGone {
		s.putJob(job)
	}
}

// SetOutcome is for a Job that has been deleted, and so cannot be written to.
func (s *State) SetOutcome(job types.UID, outcome kubejob.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.jobs.byUID[job]; known != nil {
		entry, record := *known, *known.record
		record.Outcome, entry.record = outcome, &record
		s.jobs.put(&entry)
	}
}

// IsOlder compares two versions of one object. It is false if the versions cannot be compared.
func IsOlder(object, other metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), other.GetResourceVersion())
	return err == nil && order < 0
}

// index has a list for each key but the empty one.
type index[T comparable] map[string][]T

func (x index[T]) add(key string, value T) {
	if key != "" {
		x[key] = append(x[key], value)
	}
}

func (x index[T]) remove(key string, value T) {
	rest := slices.DeleteFunc(x[key], func(other T) bool { return other == value })
	if len(rest) == 0 {
		delete(x, key)
	} else {
		x[key] = rest
	}
}
