package scheduler

import (
	"context"

	"go.uber.org/zap"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/completion"
	"github.com/slipway-ci/slipway/internal/controller/fault"
)

// PodCompletionWatcher lets another program run the completion watcher, which follows each Job to its
// end: it says why a job waits, tells Buildkite what the agent could not, and removes what is left over.
type PodCompletionWatcher struct{ options completion.Options }

// NewPodCompletionWatcher returns a watcher that starts with RegisterInformer.
// It reads Events in the namespace that its options give.
func NewPodCompletionWatcher(logger *zap.Logger, k8s kubernetes.Interface, opts ...Option) *PodCompletionWatcher {
	o := newOptions(api.DefaultConfig(), opts)
	return &PodCompletionWatcher{completion.Options{
		Log: logger, K8s: k8s, Dynamic: o.dynamic, Buildkite: o.buildkite, Config: &o.config, Clock: o.clock,
		Registerer: o.registerer, Faults: fault.NewTracker(logger, o.clock), Journal: o.journal,
	}}
}

// RegisterInformer starts the factory and returns once its caches are full. From then until ctx ends, the watcher works.
func (w *PodCompletionWatcher) RegisterInformer(ctx context.Context, factory informers.SharedInformerFactory) (err error) {
	o := w.options
	o.State, err = cluster.Watch(ctx, factory, o.Config, o.Clock)
	if err == nil {
		_, err = completion.Start(ctx, o)
	}
	return err
}
