package integration

import (
	"context"
	"testing"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/limiter"
	"github.com/slipway-ci/slipway/monitor"
	"github.com/slipway-ci/slipway/scheduler"
)

// createOnly hides every method of a handler but Create, as a program's own middleware would.
type createOnly struct{ next monitor.JobHandler }

func (h createOnly) Create(ctx context.Context, job *monitor.Job) error {
	return h.next.Create(ctx, job)
}

func TestEmbeddingThroughCreate(t *testing.T) {
	w := newControlPlaneWorld(t)
	ctx, log, history := t.Context(), zap.NewNop(), w.recordJobs()
	cfg := api.DefaultConfig()
	cfg.Namespace, cfg.AgentToken, cfg.AgentConfig.Endpoint = w.namespace, standin.DefaultAgentToken, w.url+"/v3"
	cfg.Tags = []string{"queue=" + standin.DefaultQueue}

	client, err := api.Connect(ctx, log, cfg)
	w.must(err)
	factory, err := scheduler.NewInformerFactory(w.k8s, cfg.Tags, scheduler.WithNamespace(w.namespace))
	w.must(err)
	worker := scheduler.New(log, w.k8s, cfg, scheduler.WithBuildkite(client))
	limit := limiter.NewLimiter(log, createOnly{worker}, 1, limiter.WithConfig(cfg), limiter.WithBuildkite(client))
	w.must(limit.RegisterInformer(ctx, factory))
	w.must(scheduler.NewPodCompletionWatcher(log, w.k8s, scheduler.WithBuildkite(client)).RegisterInformer(ctx, factory))
	stopped := make(chan error, 1)
	go func() { stopped <- monitor.New(log, client, cfg).Run(ctx, createOnly{limit}) }()
	t.Cleanup(func() { w.must(<-stopped) })

	bad, first, second := w.step("true", "podSpec: 7"), w.step("true", ""), w.step("true", "")
	w.endsWith(bad, -1, "kubernetes.podSpec")
	w.passes(first)
	w.passes(second)
	w.awaitJob(second, batchv1.JobComplete)
	if peak := history.peak(); peak != 1 {
		t.Errorf("%d Jobs were unfinished at once under a cap of 1", peak)
	}
}
