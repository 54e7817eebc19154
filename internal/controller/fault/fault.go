// Package fault keeps track of what is wrong with the installation: the parts of a job's pod
// that the operator provides and that do not work.
//
// It is a circuit breaker for each such part. The scheduler reports a fault, and the limiter then
// keeps out the jobs that need the part, but for one probe at a time. A probe that gets past the
// fault clears it. Losing all this, as in a restart, costs only a few more tries.
package fault

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

// forgetAfter drops a fault that no job has met for this long, as when those that waited were cancelled.
const forgetAfter = 10 * time.Minute

var probeBackoff = wait.Backoff{Duration: 5 * time.Second, Factor: 2, Cap: time.Minute, Steps: math.MaxInt32}

// Fault is one part that does not work.
type Fault struct {
	Cause     *cause.Cause // of kind InstallationFault, with the Part
	Since     time.Time
	NextProbe time.Time
}

type record struct {
	Fault
	lastMet time.Time
	backoff wait.Backoff
	// probes have been let through. Each is a job's UUID, or a gang's name.
	probes sets.Set[string]
}

// Tracker holds the current faults.
type Tracker struct {
	log   *zap.Logger
	clock clock.PassiveClock

	mu     sync.Mutex
	faults map[cause.Part]*record
}

// NewTracker returns a tracker with no faults.
func NewTracker(log *zap.Logger, clock clock.PassiveClock) *Tracker {
	return &Tracker{log: log, clock: clock, faults: map[cause.Part]*record{}}
}

// Report says that a job, or a gang, has met a fault.
func (t *Tracker) Report(why *cause.Cause, job string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.clock.Now()
	r := t.faults[why.Part]
	if r == nil {
		r = &record{Since: now, backoff: probeBackoff, probes: sets.New[string]()}
		r.NextProbe = now.Add(r.backoff.Step())
		t.faults[why.Part] = r
		t.log.Error("The installation has a fault; the jobs that it affects stay in Buildkite",
			zap.Stringer("part", why.Part), zap.String("message", why.Message))
	}
	r.Cause, r.lastMet = why, now
	r.probes.Delete(job)
}

// Blocking returns the cause of a fault in one of a job's parts, or nil if it has none or is the probe of one.
func (t *Tracker) Blocking(parts []cause.Part, job string) (why *cause.Cause) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.faults) == 0 {
		return nil
	}
	for _, part := range parts {
		r := t.faults[part]
		switch {
		case r == nil:
		case r.probes.Has(job):
			t.probeAll(parts, job)
			return nil
		case why == nil:
			why = r.Cause
			r.lastMet = t.clock.Now()
		}
	}
	return why
}

// probeAll is for a job with several faulty parts. Each would otherwise keep it from probing the others.
func (t *Tracker) probeAll(parts []cause.Part, job string) {
	for _, part := range parts {
		if r := t.faults[part]; r != nil {
			r.probes.Insert(job)
		}
	}
}

// Releases reports whether a job that waits for a part may go: the fault is over, or the
// job is its probe. The first job to ask after the backoff becomes that.
func (t *Tracker) Releases(part cause.Part, job string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	r, now := t.faults[part], t.clock.Now()
	if r == nil {
		return true
	}
	r.lastMet = now
	if !now.Before(r.NextProbe) {
		r.NextProbe = now.Add(r.backoff.Step())
		r.probes.Insert(job)
	}
	return r.probes.Has(job)
}

// Progress is how far an attempt has come.
type Progress int

// A pod that exists shows that pods are admitted. Only an agent that has its job shows that all else works.
const (
	HasPod Progress = iota
	Acquired
)

// Reached clears the faults that a job probes, if it has got past them.
func (t *Tracker) Reached(progress Progress, job string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for part, r := range t.faults {
		if r.probes.Has(job) && (progress == Acquired || part.Kind == cause.Admission) {
			t.clear(part)
		}
	}
}

// Clear says that a part works.
func (t *Tracker) Clear(part cause.Part) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clear(part)
}

func (t *Tracker) clear(part cause.Part) {
	if t.faults[part] != nil {
		delete(t.faults, part)
		t.log.Info("A fault of the installation is over", zap.Stringer("part", part))
	}
}

// Has reports whether a part is faulty.
func (t *Tracker) Has(part cause.Part) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.faults[part] != nil
}

// List returns the faults, oldest first.
func (t *Tracker) List() (faults []Fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.faults, func(_ cause.Part, r *record) bool { return t.clock.Since(r.lastMet) > forgetAfter })
	for _, r := range t.faults {
		faults = append(faults, r.Fault)
	}
	slices.SortFunc(faults, func(a, b Fault) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Cause.Message, b.Cause.Message))
	})
	return faults
}
