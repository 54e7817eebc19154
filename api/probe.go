package api

import (
	"context"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api/internal/stacks"
)

// ErrNoJobTokens is among the problems of a [Probe] if job acquisition tokens cannot be had.
var ErrNoJobTokens = stacks.ErrNoJobTokens

// Probe checks what [Connect] does, without waiting out an outage. On the Stacks API it also tries each call,
// on a job that does not exist. It returns the back end that Connect would pick, and each problem.
//
// It registers a stack and then deregisters it, so give it a key that no controller has, with [WithStackKey].
func Probe(ctx context.Context, cfg Config, opts ...Option) (source string, problems []error) {
	c := newConnector(zap.NewNop(), cfg, opts)
	defer c.caller.CloseIdleConnections()
	if err := c.check(); err != nil {
		return "", []error{err}
	}
	if c.triesGraphQL() {
		_, err := c.newGraphQL().Open(ctx)
		if err == nil {
			return sourceGraphQL, nil
		}
		if !c.fallsBack(err) {
			return sourceGraphQL, []error{err}
		}
	}
	return sourceStacks, c.newStack().Probe(ctx)
}
