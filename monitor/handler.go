package monitor

import (
	"context"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api"
)

// Job is a job that waits for an agent. It is not changed once handed over.
type Job = api.Job

// JobHandler takes jobs one at a time.
type JobHandler interface {
	// Create is called for a job again on each poll that sees it.
	Create(ctx context.Context, job *Job) error
}

// Update is what one poll learned about one queue.
type Update struct {
	// Queue is the queue's real key, as in each job's Queue.
	Queue string
	// Seen are the matching jobs that this poll read, new or not, oldest first.
	// A long queue takes several polls to read, and its newest jobs may be seen
	// before the rest. Their Tags are those that the agent should advertise.
	Seen []*Job
	// Gone are the UUIDs of jobs seen before that have left the queue. A job
	// leaves by being reserved too, and is seen again if that lapses.
	Gone []string
	// Paused means that no job of the queue may start.
	Paused bool
}

type updateHandler interface {
	Update(ctx context.Context, update Update)
}

// creator adapts a JobHandler to updates.
type creator struct {
	logger  *zap.Logger
	handler JobHandler
}

func (c creator) Update(ctx context.Context, update Update) {
	if update.Paused {
		return
	}
	for _, job := range update.Seen {
		err := c.handler.Create(ctx, job)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.logger.Warn("The handler did not take a job; it will be offered again", zap.String("job", job.UUID), zap.Error(err))
		}
	}
}
