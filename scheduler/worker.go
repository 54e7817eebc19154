// Package scheduler makes a Kubernetes Job of each admitted job.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/admission/capacity"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/controller/egress"
	"github.com/slipway-ci/slipway/internal/controller/fault"
	"github.com/slipway-ci/slipway/internal/controller/launcher"
	"github.com/slipway-ci/slipway/internal/controller/warmpool"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/report"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
	"github.com/slipway-ci/slipway/monitor"
)

// Worker makes Kubernetes Jobs of Buildkite jobs. Give it to limiter.New, which
// uses its other methods, or call Create.
type Worker struct {
	options
	log        *zap.Logger
	k8s        kubernetes.Interface
	metrics    *metrics.Scheduler
	reporter   *report.Reporter
	launcher   *launcher.Launcher
	attributor fault.Attributor
	templates  *templates
	told       *cache.LRUExpireCache // of notice, by job UUID
	sizer      *capacity.Sizer
	charges    *admission.DefaultCharges // nil unless the config makes sizes matter to admission
}

// New returns a worker. cfg should begin as [api.DefaultConfig].
func New(logger *zap.Logger, client kubernetes.Interface, cfg api.Config, opts ...Option) *Worker {
	w := &Worker{options: newOptions(cfg, opts), log: logger, k8s: client}
	w.metrics = metrics.NewScheduler(w.registerer)
	w.reporter = report.New(report.Options{
		Log: logger, Buildkite: w.buildkite, Config: &w.config, Clock: w.clock, Registerer: w.registerer, Journal: w.journal,
	})
	w.attributor = fault.Attributor{K8s: client, Config: &w.config, JobTokens: w.usesJobTokens(), Tracker: fault.NewTracker(logger, w.clock)}
	metrics.NewFaults(w.registerer, func() int { return len(w.Faults().List()) })
	w.told = cache.NewLRUExpireCacheWithClock(mostJobsTold, w.clock)
	w.templates = &templates{k8s: client, namespace: w.config.Namespace, specs: cache.NewExpiringWithClock(w.clock)}
	keeper := cachevolume.New(cachevolume.Options{
		Log: logger.Named("caches"), K8s: client, Buildkite: w.buildkite, Config: &w.config, Clock: w.clock, Registerer: w.registerer,
	})
	w.launcher = &launcher.Launcher{
		Log: logger, K8s: client, Objects: objects.Client{Dynamic: w.dynamic, Namespace: w.config.Namespace},
		Buildkite: w.buildkite, Config: &w.config, Clock: w.clock, Metrics: w.metrics, Reporter: w, Caches: keeper,
		Egress: &egress.Labeler{Log: logger.Named("egress"), K8s: client, Namespace: w.config.Namespace},
		Warm: warmpool.New(warmpool.Options{
			Log: logger.Named("warm"), K8s: client, Config: &w.config, Clock: w.clock, Registerer: w.registerer,
			Templates: w.templates.get, JobTokens: w.usesJobTokens(), Caches: keeper,
		}),
	}
	w.sizer = capacity.NewSizer(logger, client, w.config.Namespace, w.clock)
	if admission.Measures(&w.config) {
		w.charges = new(admission.NewDefaultCharges(&w.config))
	}
	return w
}

// KeepWarmPods keeps the warm pods that the config asks for, and removes any
// others, until ctx ends. Without it, every job gets a new pod.
func (w *Worker) KeepWarmPods(ctx context.Context, state *cluster.State) error {
	return w.launcher.Warm.Start(ctx, state)
}

// RestrictForkEgress labels forks' pods for the chart's egress policy until ctx ends, if the config has restrict-fork-egress.
func (w *Worker) RestrictForkEgress(ctx context.Context) error {
	if !w.config.RestrictForkEgress {
		return nil
	}
	return w.launcher.Egress.Start(ctx)
}

// WarmPods describes the parked pods, and what they have been worth. The first is nil if the config has none.
func (w *Worker) WarmPods() (*usage.WarmStarts, []status.WarmPod) { return w.launcher.Warm.Describe() }

// KeepCacheVolumes leases volumes to jobs and takes them back, until ctx ends. Without it, every cache is empty.
func (w *Worker) KeepCacheVolumes(ctx context.Context, state *cluster.State) error {
	return w.launcher.Caches.Start(ctx, state)
}

// CacheVolumes describes them, or returns nil if none are kept.
func (w *Worker) CacheVolumes() (*status.Caches, []status.CacheVolume) {
	return w.launcher.Caches.Describe()
}

// Faults is where the worker reports what is wrong with the installation.
func (w *Worker) Faults() *fault.Tracker { return w.attributor.Tracker }

// Create plans one job and makes its next attempt, unless one is under way. If
// the job cannot run, it is failed on Buildkite and the error says why.
// It starts nothing under a config with quotas, gangs or the like, since whoever calls it has not applied those.
func (w *Worker) Create(ctx context.Context, job *monitor.Job) error {
	if keys := admission.KeysThatNeedPlans(&w.config); len(keys) > 0 {
		return fmt.Errorf("the config has %s, which Create cannot honour; give the worker to limiter.New, or remove that",
			strings.Join(keys, ", "))
	}
	earlier, err := cluster.ListAttempts(ctx, w.k8s, &w.config, job.UUID)
	if err != nil || slices.ContainsFunc(earlier, (*kubejob.Record).BarsAnother) {
		return err
	}
	var last *kubejob.Record
	if len(earlier) > 0 {
		last = earlier[len(earlier)-1]
	}
	var attempt admission.Attempt
	attempt.Number, attempt.History = kubejob.NextAttempt(last)
	attempt.Plan, err = w.Plan(ctx, job, attempt.Number)
	if err != nil {
		return err
	}
	admitted, refusal := admission.Admission{attempt}, attempt.Plan.Refusal
	if refusal == nil {
		_, err := w.Launch(ctx, admitted)
		refusal, _ = errors.AsType[*cause.Cause](err)
		if refusal == nil {
			return err
		}
	}
	return cmp.Or(w.Refuse(ctx, admitted, refusal), error(refusal))
}

// Launch creates the Jobs of an admission, or claims a warm pod. It returns how many of the attempts, from
// the first, have a Job or may have one. If the error is a *cause.Cause, the others can never have one.
func (w *Worker) Launch(ctx context.Context, admitted admission.Admission) (withJob int, err error) {
	w.noteAdmission(admitted)
	return w.launcher.Launch(ctx, admitted)
}

// Refuse fails jobs that can have no Job. If the installation or a learned size may be at fault, it leaves them in Buildkite.
func (w *Worker) Refuse(ctx context.Context, admitted admission.Admission, why *cause.Cause) error {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Call)
	defer cancel()
	w.noteAdmission(admitted)
	if w.declineSize(admitted[0].Plan, why) {
		return w.buildkite.Release(ctx, admitted.UUIDs())
	}
	if why.Kind != cause.InstallationFault {
		behind, err := w.attributor.BehindRefusal(ctx, render.ClassOf(&w.config, admitted[0].Plan.Job), why.Kind)
		if err != nil {
			return err
		}
		why = cmp.Or(behind, why)
	}
	if why.Kind == cause.InstallationFault {
		return w.leaveInBuildkite(ctx, admitted, why)
	}
	var errs []error
	for _, attempt := range admitted {
		errs = append(errs, w.reporter.Fail(ctx, attempt.Plan.Job, nil, why, w.metrics.Failures))
	}
	return errors.Join(errs...)
}

func (w *Worker) leaveInBuildkite(ctx context.Context, admitted admission.Admission, why *cause.Cause) error {
	for _, attempt := range admitted {
		w.Faults().Report(why, attempt.Plan.Unit())
		w.Explain(attempt.Plan.Job.UUID, why)
	}
	return w.buildkite.Release(ctx, admitted.UUIDs())
}

// Stop has a Job stopped, unless it has changed. The completion watcher sees to the rest.
func (w *Worker) Stop(ctx context.Context, job *batchv1.Job, why *cause.Cause) error {
	ctx, cancel := context.WithTimeout(ctx, timeouts.Call)
	defer cancel()
	patch := cluster.Stop(why)
	patch.IfUnchanged = true
	_, err := cluster.PatchJob(ctx, w.k8s, job, patch)
	return err
}

// HasUnfinishedJob asks the API server, not a cache.
func (w *Worker) HasUnfinishedJob(ctx context.Context, uuid string) (bool, error) {
	return w.launcher.HasUnfinishedJob(ctx, uuid)
}
