package report

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
)

const (
	// outboxSize bounds what piles up while Buildkite is down.
	outboxSize = 5000
	// outboxTries, with outboxBackoff, outlasts an outage of an hour or so.
	outboxTries = 100
)

var outboxBackoff = rest.Backoff(time.Second, 30*time.Second)

// outbox sends notifications in the background, as many in one call as came
// during the last. After a failure it keeps only the latest of each job.
type outbox struct {
	log       *zap.Logger
	buildkite Buildkite
	clock     clock.Clock

	mu      sync.Mutex
	pending []api.Notification
	sending bool
}

func (o *outbox) post(uuid, detail string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.pending) >= outboxSize {
		return
	}
	o.pending = append(o.pending, api.Notification{JobUUID: uuid, Detail: detail})
	if !o.sending {
		o.sending = true
		go o.send()
	}
}

func (o *outbox) isEmpty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.sending
}

func (o *outbox) isBusy() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.pending) >= outboxSize/2
}

func (o *outbox) send() {
	failures, backoff := 0, outboxBackoff
	for batch := o.take(); len(batch) > 0; batch = o.take() {
		ctx, cancel := context.WithTimeout(context.Background(), timeouts.Call)
		err := o.buildkite.Notify(ctx, batch)
		cancel()
		if err == nil {
			failures, backoff = 0, outboxBackoff
			continue
		}
		failures++
		o.log.Warn("Cannot show progress on build pages", zap.Int("notifications", len(batch)), zap.Error(err))
		if api.IsTransient(err) && failures < outboxTries {
			o.clock.Sleep(backoff.Step())
			o.putBack(batch)
		}
	}
}

func (o *outbox) putBack(batch []api.Notification) {
	o.mu.Lock()
	defer o.mu.Unlock()
	all, latest := slices.Concat(batch, o.pending), map[string]int{}
	for i, n := range all {
		latest[n.JobUUID] = i
	}
	o.pending = nil
	for i, n := range all {
		if latest[n.JobUUID] == i && len(o.pending) < outboxSize {
			o.pending = append(o.pending, n)
		}
	}
}

func (o *outbox) take() []api.Notification {
	o.mu.Lock()
	defer o.mu.Unlock()
	batch := o.pending
	o.pending, o.sending = nil, len(batch) > 0
	return batch
}
