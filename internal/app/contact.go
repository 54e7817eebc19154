package app

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/status"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// silence is how long Buildkite may give no good answer before it counts as down. It is asked far more often.
const silence = 30 * time.Second

// contact notes how the calls to Buildkite go.
type contact struct {
	mu          sync.Mutex
	lastSuccess time.Time
	lastError   string
}

// observe takes a refusal that is about one job for an answer like any other, unless there are no others.
func (c *contact) observe(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.lastSuccess, c.lastError = time.Now(), ""
	case errors.Is(err, context.Canceled): // the caller left, which says nothing of Buildkite
	case time.Since(c.lastSuccess) > silence || !rest.HasStatus(err, http.StatusNotFound, http.StatusUnprocessableEntity):
		c.lastError = redact.Refusal(err.Error(), nil)
	}
}

func (c *contact) connection(api string, pollInterval time.Duration) status.Connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	healthy := c.lastError == "" && time.Since(c.lastSuccess) < silence+pollInterval
	return status.Connection{API: api, LastSuccess: c.lastSuccess, Error: c.lastError, Healthy: healthy}
}
