// Package completion is the completion watcher. It follows each Job to its end, by asking
// [lifecycle.Next] what to do about it and doing that. It decides nothing itself.
package completion

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/fault"
	"github.com/slipway-ci/slipway/internal/controller/launcher"
	"github.com/slipway-ci/slipway/internal/controller/metering"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/report"
	"github.com/slipway-ci/slipway/internal/report/journal"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
	"github.com/slipway-ci/slipway/internal/util/watchdog"
)

// After an error, a job is looked at again with a backoff between these two.
const firstRetry, longestRetry = 200 * time.Millisecond, 30 * time.Second

// flushTimeout is short since the next leader waits for this one to resign.
const flushTimeout = time.Second

// Buildkite is what the executor needs of [api.Client].
type Buildkite interface {
	report.Buildkite
	launcher.Buildkite
	CanReserve() bool
	Renew(ctx context.Context, uuids []string) error
	Release(ctx context.Context, uuids []string) error
	States(ctx context.Context, uuids []string) (map[string]api.JobState, error)
	Retry(ctx context.Context, uuid string, rule api.RetryRule) (retried bool, err error)
}

// Options are what an executor is made of.
type Options struct {
	Log        *zap.Logger
	K8s        kubernetes.Interface
	Dynamic    dynamic.Interface // nil if jobs can have nothing but a Job
	Buildkite  Buildkite
	Config     *api.Config
	Clock      clock.WithTicker
	Registerer prometheus.Registerer
	State      *cluster.State
	Faults     *fault.Tracker
	Journal    *journal.Journal // nil if nobody reads it
	Meter      *metering.Meter  // nil if usage is not measured
}

// Executor is safe for concurrent use.
type Executor struct {
	Options
	metrics    *metrics.Watcher
	reporter   *report.Reporter
	attributor fault.Attributor
	watchdog   *watchdog.Watchdog

	events        cluster.Events
	objects       objects.Client
	observer      objects.Observer
	dependentPods cluster.DependentPods

	queue    workqueue.TypedRateLimitingInterface[string] // of job UUIDs
	lanes    lanes
	memories memories
	throttle throttle
	holding  sync.Mutex
}

// Start returns an executor that works until ctx ends.
func Start(ctx context.Context, o Options) (*Executor, error) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: o.K8s.CoreV1().Events("")})
	usesTokens := o.Config.EnableJobAcquisitionTokens && o.Buildkite.CanReserve()
	e := &Executor{
		Options: o,
		reporter: report.New(report.Options{
			Log: o.Log, Buildkite: o.Buildkite, Config: o.Config, Clock: o.Clock, Registerer: o.Registerer, Journal: o.Journal,
			Events: broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "slipway"}),
		}),
		attributor: fault.Attributor{K8s: o.K8s, Config: o.Config, JobTokens: usesTokens, Tracker: o.Faults},
		watchdog:   watchdog.New(o.Clock),
		objects:    objects.Client{Dynamic: o.Dynamic, Namespace: o.Config.Namespace},
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, longestRetry),
			workqueue.TypedRateLimitingQueueConfig[string]{Clock: o.Clock}),
		lanes:    newLanes(),
		throttle: newThrottle(),
	}
	e.metrics = metrics.NewWatcher(o.Registerer, e.census)
	context.AfterFunc(ctx, e.queue.ShutDown)
	if err := e.watch(ctx); err != nil {
		return nil, fmt.Errorf("watching what goes with Jobs: %w", err)
	}
	go e.run(ctx)
	go e.every(ctx, o.Config.JobCancelCheckerPollInterval, e.checkStates)
	go e.every(ctx, e.renewalCheckInterval(), e.renewReservations)
	go e.every(ctx, timeouts.PodLag, e.forgetGoneJobs)
	return e, nil
}

// Healthy returns an error if some of the executor's work has hung. An outage of
// Buildkite or of the API server is not that, since every call has a timeout.
func (e *Executor) Healthy() error { return e.watchdog.Check() }

// Flush gives the last lines for build pages a moment to be sent, since no later leader would send them. ctx may have ended.
func (e *Executor) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	e.reporter.Flush(ctx)
}

// run gives each job that needs looking at a goroutine. The lanes bound how many make calls.
func (e *Executor) run(ctx context.Context) {
	for {
		uuid, isShutDown := e.queue.Get()
		if isShutDown {
			return
		}
		go e.work(ctx, uuid)
	}
}

func (e *Executor) work(ctx context.Context, uuid string) {
	defer e.queue.Done(uuid)
	if err := e.reconcile(ctx, uuid); err == nil {
		e.queue.Forget(uuid)
	} else if ctx.Err() == nil {
		e.Log.Warn("Cannot follow up a job; will try again", zap.String("job", uuid), zap.Error(err))
		e.queue.AddRateLimited(uuid)
	}
}

// bounded runs work that makes calls.
func (e *Executor) bounded(ctx context.Context, work func(context.Context) error) error {
	defer e.watchdog.Begin()()
	ctx, cancel := context.WithTimeout(ctx, timeouts.Call)
	defer cancel()
	return work(ctx)
}

// lookAgainAt ignores the zero time.
func (e *Executor) lookAgainAt(uuid string, at time.Time) {
	if !at.IsZero() {
		e.queue.AddAfter(uuid, at.Sub(e.Clock.Now()))
	}
}
