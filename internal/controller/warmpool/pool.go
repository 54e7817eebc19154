// Package warmpool keeps pods parked at their gates, and hands them to jobs of their shape.
//
// A parked pod has a Job like any other, with an empty UUID label. Those Jobs are
// the whole pool, so a new leader carries on with the pods of the last.
//
// A shape is listed in the config or learned from jobs. The two differ only in who says how many pods it has.
package warmpool

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/cachevolume"
	"github.com/slipway-ci/slipway/internal/controller/warmpool/forecast"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

// claiming is why a Job is taken, when it is not to be removed.
const claiming = "claiming"

// Templates returns the spec of a PodTemplate, or nil if it does not exist.
type Templates func(ctx context.Context, name string) (*corev1.PodSpec, error)

// Options are what a pool is made of.
type Options struct {
	Log        *zap.Logger
	K8s        kubernetes.Interface
	Config     *api.Config
	Clock      clock.WithTicker
	Registerer prometheus.Registerer
	Templates  Templates
	JobTokens  bool
	Caches     *cachevolume.Keeper
}

// Pool is one controller's warm pods. Until it is started it has none.
type Pool struct {
	Options
	metrics *metrics.Warm

	mu     sync.Mutex
	state  *cluster.State
	shapes []*shapePool
	// taken has the Jobs that must not be handed out, though the cache may show
	// them parked. Each is being claimed, or has its reason for being removed.
	taken map[types.UID]string
	// quotaWantedAt is when a quota last refused a job its Job.
	quotaWantedAt time.Time
	gaveWayAt     time.Time
	helpedAt      map[types.UID]time.Time // when a pod last gave way to each Job that waits
	reconciledAt  time.Time
	// arrivals are the jobs that the forecast has yet to hear of.
	arrivals []forecast.Arrival
	starts   usage.WarmStarts

	// forecast is nil unless the config has a budget. Only the loop uses it.
	forecast   *forecast.Forecast
	forecastAt time.Time
}

// New returns a pool of the shapes under the config's warm-pods, and of those that it will learn.
func New(o Options) *Pool {
	return &Pool{Options: o, metrics: metrics.NewWarm(o.Registerer), taken: map[types.UID]string{}, helpedAt: map[types.UID]time.Time{}}
}

// Start keeps the pool as the config has it, until ctx ends.
func (p *Pool) Start(ctx context.Context, state *cluster.State) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	p.reconciledAt = p.Clock.Now()
	for _, entry := range p.Config.WarmPods {
		job, err := example(p.Config, entry)
		if err != nil {
			return fmt.Errorf("reading the example step of warm pods %s: %w", nameOf(entry), err)
		}
		p.shapes = append(p.shapes, newShapePool(entry, job, p.reconciledAt))
	}
	if p.Config.WarmBudget != nil {
		p.startLearning()
	}
	go p.run(ctx)
	if p.Config.HasWarmPods() {
		go p.runSweeps(ctx)
	}
	return nil
}

// WantQuota says that a ResourceQuota has just refused a job its Job.
func (p *Pool) WantQuota() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.quotaWantedAt = p.Clock.Now()
}

// parked returns the pool as the cache has it: the ready pods first, and the
// oldest of those first. The caller holds the lock.
func (p *Pool) parked(now time.Time) (pool []parked) {
	for _, job := range p.state.Parked() {
		w := parked{Observed: job}
		w.readiness, w.obstacle = lifecycle.ExamineParked(job, p.Config, now)
		w.Pod = job.LivePod()
		pool = append(pool, w)
	}
	slices.SortFunc(pool, func(a, b parked) int {
		return cmp.Or(cmp.Compare(b.readiness, a.readiness), a.AdmittedAt().Compare(b.AdmittedAt()), cmp.Compare(a.Job.Name, b.Job.Name))
	})
	return pool
}
