// Package app wires the monitor, the limiter and the scheduler together.
package app

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission/capacity"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/completion"
	"github.com/slipway-ci/slipway/internal/report/journal"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/util/version"
	"github.com/slipway-ci/slipway/limiter"
	"github.com/slipway-ci/slipway/monitor"
	"github.com/slipway-ci/slipway/scheduler"
)

// Run runs the controller until ctx ends, and then returns nil, or until an
// error that will not pass. Jobs in flight carry on without it.
//
// Its cluster is the one that kubectl would use, or the one that it runs in.
func Run(ctx context.Context, logger *zap.Logger, cfg api.Config) error {
	kubeconfig, err := findCluster(cfg)
	if err != nil {
		return err
	}
	var part role = alone{}
	if cfg.LeaderElection {
		replica, err := newReplica(logger, kubeconfig, cfg)
		if err != nil {
			return err
		}
		kubeconfig.Wrap(replica.FenceWrites)
		part = replica
	}
	k8s, err := kubernetes.NewForConfig(kubeconfig)
	if err != nil {
		return err
	}
	untyped, err := dynamic.NewForConfig(kubeconfig)
	if err != nil {
		return err
	}
	return run(ctx, &controller{log: logger, k8s: k8s, dynamic: untyped, cfg: cfg, role: part})
}

// RunAlone is Run for a local run: with given clients, and with no election whatever cfg says.
func RunAlone(ctx context.Context, logger *zap.Logger, k8s kubernetes.Interface, untyped dynamic.Interface, cfg api.Config) error {
	return run(ctx, &controller{log: logger, k8s: k8s, dynamic: untyped, cfg: cfg, role: alone{}, isLocal: true})
}

type controller struct {
	log     *zap.Logger
	k8s     kubernetes.Interface
	dynamic dynamic.Interface
	cfg     api.Config
	role    role
	isLocal bool // so its builds have no page on Buildkite

	registry *prometheus.Registry
	health   health
	// status is nil until this replica dispatches.
	status  atomic.Pointer[http.Handler]
	contact contact

	// These are set by prepare.
	stackKey     string
	organization string // empty if Buildkite did not say
	agentToken   *token
	apiToken     *token
	state        *cluster.State
	capacity     *capacity.Cache // nil if it is off

	buildkite *api.Client // nil until this replica leads
}

func run(ctx context.Context, c *controller) error {
	c.registry = prometheus.NewRegistry()
	c.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics.NewLeader(c.registry, c.role.Leading)

	working, stop := context.WithCancel(ctx)
	err := c.prepare(working)
	if err == nil {
		err = c.role.Campaign(working, c.lead)
	}
	stop()
	c.role.Resign(context.WithoutCancel(ctx), c.deregister)
	if ctx.Err() == nil {
		return err
	}
	c.log.Info("Stopped")
	return nil
}

// prepare does all that takes no write. What is wrong with the config shows
// here, before the replica is ready, so that a rollout stops at it.
func (c *controller) prepare(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		c.serve, c.checkCluster, c.checkKinds, c.role.CheckAccess, c.readNamespace, c.dryRun,
		c.followTokens, c.checkTokensSuffice, c.checkAgentToken, c.fillCaches,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	c.health.ready.Store(true)
	return nil
}

func (c *controller) lead(ctx context.Context) error {
	if err := c.connect(ctx); err != nil {
		return err
	}
	if err := c.role.catchUp(ctx, c.state); err != nil {
		return err
	}
	return c.dispatch(ctx)
}

func (c *controller) dispatch(ctx context.Context) error {
	notes := journal.New(c.registry)
	usage, flushUsage := c.startMeter(ctx)
	defer flushUsage()
	worker := scheduler.New(c.log.Named("scheduler"), c.k8s, c.cfg, scheduler.WithBuildkite(c.buildkite),
		scheduler.WithDynamicClient(c.dynamic), scheduler.WithMetrics(c.registry), scheduler.WithJournal(notes), scheduler.WithMeter(usage))
	limit := limiter.New(c.log.Named("limiter"), worker, c.cfg.MaxInFlight, limiter.WithConfig(c.cfg),
		limiter.WithBuildkite(c.buildkite), limiter.WithMetrics(c.registry), limiter.WithCapacity(c.capacity))
	poller := monitor.New(c.log.Named("monitor"), c.buildkite, c.cfg, monitor.WithMetrics(c.registry))
	watcher, err := completion.Start(ctx, completion.Options{
		Log: c.log.Named("watcher"), K8s: c.k8s, Dynamic: c.dynamic, Buildkite: c.buildkite, Config: &c.cfg, Clock: clock.RealClock{},
		Registerer: c.registry, State: c.state, Faults: worker.Faults(), Journal: notes, Meter: usage,
	})
	if err != nil {
		return err
	}
	defer watcher.Flush(ctx)
	c.health.loops.Store(&loops{"monitor": poller.Healthy, "limiter": limit.Healthy, "watcher": watcher.Healthy})
	if err := worker.RestrictForkEgress(ctx); err != nil {
		return err
	}
	if err := worker.KeepWarmPods(ctx, c.state); err != nil {
		return err
	}
	if err := worker.KeepCacheVolumes(ctx, c.state); err != nil {
		return err
	}
	if err := limit.Start(ctx, c.state); err != nil {
		return err
	}
	c.status.Store(new(status.NewServer(leader{c, limit, poller, worker, watcher, notes, usage}.describe)))
	c.log.Info("Started", zap.String("version", version.String()), zap.String("namespace", c.cfg.Namespace),
		zap.Int("in-flight", limit.InFlight()), zap.Int("max-in-flight", c.cfg.MaxInFlight))
	if err := poller.Run(ctx, limit); err != nil {
		return fmt.Errorf("polling Buildkite: %w", err)
	}
	return nil
}
