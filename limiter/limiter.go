// Package limiter holds the jobs that wait, decides which start, and reserves them.
package limiter

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/client-go/informers"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/admission/checks"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/fault"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/util/watchdog"
	"github.com/slipway-ci/slipway/monitor"
)

// Scheduler is what the limiter hands jobs to. It is a *scheduler.Worker.
type Scheduler interface {
	// Plan fetches and renders a job.
	Plan(ctx context.Context, job *monitor.Job, attempt int) (*admission.Plan, error)
	// Launch creates the attempts' Jobs. It returns how many of the attempts, from the first, have
	// a Job or may have one. If the error is a *cause.Cause, the others can never have one.
	Launch(ctx context.Context, admitted admission.Admission) (withJob int, err error)
	// Refuse fails jobs that can have no Job.
	Refuse(ctx context.Context, admitted admission.Admission, why *cause.Cause) error
	// Stop has a Job stopped, unless it has changed since it was read.
	Stop(ctx context.Context, job *batchv1.Job, why *cause.Cause) error
	// HasUnfinishedJob asks the API server, not a cache.
	HasUnfinishedJob(ctx context.Context, uuid string) (bool, error)
	// Explain says why a job that has no Job waits. It does not block, and ignores repeats. It returns false if it is too soon.
	Explain(uuid string, why *cause.Cause) (isTold bool)
	// Remind puts a line on the page of a job that has waited long. It does not block. It returns false while it is too busy.
	Remind(uuid, line string) (isTold bool)
	// Faults is what it has found wrong with the installation. It may be nil if plans have no parts.
	Faults() *fault.Tracker
}

// MaxInFlightLimiter starts jobs, highest priority first and then oldest, while
// fewer than MaxInFlight have an unfinished Kubernetes Job. Its config can add
// tenants, quotas and checks to that.
//
// It keeps no count. What is in flight is read from the cluster's state each
// time, so neither a restart nor a missed event can make it wrong.
type MaxInFlightLimiter struct {
	// MaxInFlight is the cap, or 0 for none. Do not change it once the limiter has started.
	MaxInFlight int

	options
	log       *zap.Logger
	scheduler Scheduler
	// misconfigured is why it will not start, if there is a reason.
	misconfigured error
	metrics       *metrics.Limiter
	watchdog      *watchdog.Watchdog
	checks        *checks.Checks
	policy        *admission.Policy
	wakeups       chan struct{}
	creating      chan struct{} // one element for each admission whose Jobs are being created

	mu      sync.Mutex
	state   *cluster.State // nil until it starts
	backlog *admission.Backlog
	entries map[string]*entry // by job UUID
	paused  map[string]bool   // by queue
	// brokenGangs has, by name, when to forget each gang that was failed without a Job. Its retries must come together.
	brokenGangs map[string]time.Time
	usage       *usage // nil if a count is enough
	// batchUntil is how long the jobs that could start wait for the plans of others, or zero.
	batchUntil time.Time
}

// New returns a limiter that hands the jobs it admits to a scheduler.
func New(logger *zap.Logger, scheduler Scheduler, maxInFlight int, opts ...Option) *MaxInFlightLimiter {
	l := &MaxInFlightLimiter{
		MaxInFlight: maxInFlight,
		options:     newOptions(opts),
		log:         logger,
		scheduler:   scheduler,
		wakeups:     make(chan struct{}, 1),
		entries:     map[string]*entry{},
		paused:      map[string]bool{},
		brokenGangs: map[string]time.Time{},
	}
	l.policy = admission.NewPolicy(&l.config)
	l.backlog = admission.NewBacklog(l.policy)
	if l.policy.NeedsAdmittedJobs() {
		l.usage = newUsage(l.policy, l.config.FairShareHalfLife)
	}
	l.checks = checks.New(logger.Named("checks"), l.config.AdmissionChecks, l.clock, l.registerer, l.wake)
	l.watchdog = watchdog.New(l.clock)
	l.creating = make(chan struct{}, l.config.JobCreationConcurrency)
	l.metrics = metrics.NewLimiter(l.registerer, l.load)
	l.metrics.Tenants = metrics.NewTenants(l.registerer, admission.KnownResources(&l.config), l.Tenants)
	return l
}

// RegisterInformer starts the factory and returns once existing Jobs are counted.
// From then until ctx ends, the limiter admits jobs.
func (l *MaxInFlightLimiter) RegisterInformer(ctx context.Context, factory informers.SharedInformerFactory) error {
	state, err := cluster.Watch(ctx, factory, &l.config, l.clock)
	if err != nil {
		return err
	}
	return l.Start(ctx, state)
}

// Start is RegisterInformer for a state that is shared with the rest of the controller.
func (l *MaxInFlightLimiter) Start(ctx context.Context, state *cluster.State) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.misconfigured != nil {
		return l.misconfigured
	}
	if l.state != nil {
		return errors.New("the limiter has started already")
	}
	l.state = state
	state.Subscribe(l.onChange)
	if l.capacity != nil {
		l.capacity.OnChange(l.wake)
	}
	go l.run(ctx)
	go l.keepReminding(ctx)
	return nil
}

func (l *MaxInFlightLimiter) onChange(change cluster.Change) {
	if change.IsPod {
		return
	}
	change.Op.Count(l.metrics.Events)
	if change.MayFreeSlot {
		l.wake()
	}
}

// Create queues one job and returns without waiting for its turn. A job that is waiting or in flight already is not added again.
func (l *MaxInFlightLimiter) Create(ctx context.Context, job *monitor.Job) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.change(func() { l.enqueue(job) })
	return nil
}

// Update takes in what one poll of a queue found.
func (l *MaxInFlightLimiter) Update(_ context.Context, update monitor.Update) {
	l.change(func() {
		l.paused[update.Queue] = update.Paused
		for _, uuid := range update.Gone {
			l.unlist(uuid)
		}
		l.enqueue(update.Seen...)
	})
}

// Healthy returns an error if a cycle has hung. An outage of Buildkite is not that, since the call to it has a timeout.
func (l *MaxInFlightLimiter) Healthy() error { return l.watchdog.Check() }

// change runs f under the lock and has the result looked at.
func (l *MaxInFlightLimiter) change(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
	l.wake()
}

func (l *MaxInFlightLimiter) wake() {
	select {
	case l.wakeups <- struct{}{}:
	default: // a cycle is due already
	}
}
