package integration

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

// simulate starts simulated nodes, and returns the config that puts every pod on them.
func (w *world) simulate(options simnode.Options) (config string) {
	options.Pool = cmp.Or(options.Pool, w.namespace)
	pool, err := simnode.Start(w.Context(), w.k8s, options)
	w.must(err)
	w.Cleanup(func() { w.must(pool.Stop(context.WithoutCancel(w.Context()))) })
	const patch = "pod-spec-patch: {nodeSelector: {%[1]s: %[2]s}, tolerations: [{key: %[1]s, value: %[2]s}]}\n"
	return fmt.Sprintf(patch, simnode.PoolKey, options.Pool)
}

// workFor is the work of a simulated job that takes so long.
func workFor(ctx context.Context, length time.Duration) (exitStatus int) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return 0
}
