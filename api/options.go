package api

import (
	"net/http"
	"strings"

	"k8s.io/utils/clock"
)

// An Option changes how [Connect] sets up a client.
type Option func(*options)

type options struct {
	stackKey   string
	clock      clock.Clock
	agentToken func() string
	apiToken   func() string
	transport  http.RoundTripper
	observe    func(error)
}

func newOptions(cfg Config, opts []Option) options {
	o := options{
		stackKey:   strings.TrimSuffix("slipway-"+strings.ReplaceAll(cfg.ID, ".", "-"), "-"),
		clock:      clock.RealClock{},
		agentToken: func() string { return cfg.AgentToken },
		apiToken:   func() string { return cfg.BuildkiteToken },
	}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

// WithStackKey sets the key to register on the Stacks API. Clients with one key
// share their reservations, so each cluster needs its own. The default is "slipway",
// followed by the configuration's ID.
func WithStackKey(key string) Option {
	return func(o *options) { o.stackKey = key }
}

// WithClock sets the clock behind backoff and rate limits.
func WithClock(clk clock.Clock) Option {
	return func(o *options) { o.clock = clk }
}

// WithAgentToken replaces the configuration's AgentToken. The function is
// called for each request, concurrently, so that the token can be rotated.
func WithAgentToken(token func() string) Option {
	return func(o *options) { o.agentToken = token }
}

// WithAPIToken does for the configuration's BuildkiteToken what [WithAgentToken] does for its AgentToken.
func WithAPIToken(token func() string) Option {
	return func(o *options) { o.apiToken = token }
}

// WithTransport sets what carries every request to Buildkite.
func WithTransport(transport http.RoundTripper) Option {
	return func(o *options) { o.transport = transport }
}

// WithObserver sets a function that is told, concurrently, how each request to Buildkite
// ended. A reply that holds errors, or is not what was asked for, is an error whatever its status.
func WithObserver(observe func(error)) Option {
	return func(o *options) { o.observe = observe }
}
