package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api/internal/graphql"
	"github.com/slipway-ci/slipway/api/internal/stacks"
	"github.com/slipway-ci/slipway/internal/buildkite/agentapi"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/util/version"
)

const (
	sourceStacks  = "stacks"
	sourceGraphQL = "graphql"

	defaultGraphQLEndpoint = "https://graphql.buildkite.com/v1"
)

var connectBackoff = rest.Backoff(time.Second, 30*time.Second)

// Check finds what [Connect] would refuse before its first call, and makes none.
func Check(cfg Config, opts ...Option) error {
	return connector{cfg: cfg, options: newOptions(cfg, opts)}.check()
}

// Connect picks a back end, verifies the tokens and the queue, and registers
// the stack if there is one. While Buildkite is down it keeps trying, until ctx
// ends; any other error names the key to fix.
func Connect(ctx context.Context, logger *zap.Logger, cfg Config, opts ...Option) (*Client, error) {
	c := newConnector(logger, cfg, opts)
	client, err := c.connect(ctx)
	if err != nil {
		c.caller.CloseIdleConnections()
		return nil, fmt.Errorf("connecting to Buildkite: %w", err)
	}
	return client, nil
}

type connector struct {
	options
	cfg    Config
	logger *zap.Logger
	caller *rest.Client
}

func newConnector(logger *zap.Logger, cfg Config, opts []Option) connector {
	o := newOptions(cfg, opts)
	return connector{cfg: cfg, options: o, logger: logger, caller: rest.NewClient(rest.Options{
		Logger:      logger,
		Clock:       o.clock,
		UserAgent:   "slipway/" + version.String(),
		Timeout:     cfg.HTTPTimeout,
		LogPayloads: cfg.LogHTTPPayloads,
		Transport:   o.transport,
		Observe:     o.observe,
	})}
}

// fallsBack reports whether an error of GraphQL leaves the Stacks API to be tried.
func (c connector) fallsBack(err error) bool {
	return c.cfg.Source == "" && errors.Is(err, graphql.ErrTokenRefused)
}

func (c connector) triesGraphQL() bool {
	return c.cfg.Source != sourceStacks && c.cfg.Org != "" && c.trimmedAPIToken() != ""
}

func (c connector) check() error {
	switch {
	case c.trimmedAgentToken() == "":
		return errors.New("there is no agent token; set agent-token, agent-token-file or agent-token-secret")
	case !slices.Contains([]string{"", sourceStacks, sourceGraphQL}, c.cfg.Source):
		return fmt.Errorf("source is %q, which is neither stacks nor graphql", c.cfg.Source)
	case c.cfg.Source == sourceGraphQL && !c.triesGraphQL():
		return errors.New("source is graphql, which needs org and buildkite-token; set both, or remove source")
	case len(c.cfg.RetryOn) > 0 && c.trimmedAPIToken() == "":
		return errors.New("retry-on needs buildkite-token, an API token with GraphQL access; set it, or remove retry-on")
	case c.cfg.Gangs && c.triesGraphQL():
		return errors.New("gangs are reserved as a whole, and GraphQL has no reservations; set source: stacks, or remove gangs")
	}
	return nil
}

func (c connector) connect(ctx context.Context) (*Client, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if !c.triesGraphQL() {
		return c.connectStacks(ctx)
	}
	client, err := c.connectGraphQL(ctx)
	if c.fallsBack(err) {
		c.logger.Warn("Not using GraphQL; fix or remove buildkite-token", zap.Error(err))
		return c.connectStacks(ctx)
	}
	return client, err
}

func (c connector) newStack() *stacks.Stack {
	return stacks.New(c.caller, stacks.Config{
		Endpoint:   c.agentEndpoint(),
		AgentToken: c.trimmedAgentToken,
		Key:        c.stackKey,
		Queues:     c.cfg.QueueNames(),
		Version:    version.String(),
	})
}

func (c connector) connectStacks(ctx context.Context) (*Client, error) {
	client, err := c.open(ctx, c.newStack())
	if err != nil {
		return nil, err
	}
	client.graphQL = c.newGraphQL()
	client.source, client.pageSize = sourceStacks, cmp.Or(c.cfg.PaginationPageSize, DefaultConfig().PaginationPageSize)
	c.logger.Info("Taking jobs from the Stacks API", zap.String("stack", c.stackKey), client.queueField())
	return client, nil
}

func (c connector) connectGraphQL(ctx context.Context) (*Client, error) {
	backend := c.newGraphQL()
	client, err := c.open(ctx, backend)
	if err != nil {
		return nil, err
	}
	client.graphQL = backend
	client.source, client.pageSize = sourceGraphQL, cmp.Or(c.cfg.GraphQLResultsLimit, DefaultConfig().GraphQLResultsLimit)
	c.logger.Info("Taking jobs from the GraphQL API, which has no reservations or build page notifications and a tight rate limit; "+
		"to use the Stacks API, set source to stacks and give a cluster's agent token",
		zap.String("org", c.cfg.Org), client.queueField())
	return client, nil
}

func (c connector) newGraphQL() *graphql.Backend {
	return graphql.New(c.caller, graphql.Config{
		Endpoint:      cmp.Or(c.cfg.GraphQLEndpoint, defaultGraphQLEndpoint),
		Token:         c.trimmedAPIToken,
		Org:           c.cfg.Org,
		ClusterUUID:   c.cfg.ClusterUUID,
		Queues:        c.cfg.QueueNames(),
		AgentEndpoint: c.agentEndpoint(),
		AgentToken:    c.trimmedAgentToken,
		Version:       version.String(),
	})
}

func (c connector) open(ctx context.Context, backend backend) (*Client, error) {
	backoff := connectBackoff
	for {
		keys, err := backend.Open(ctx)
		if err == nil {
			return newClient(c.caller, backend, c.reservation(), c.queues(keys)...), nil
		}
		if !rest.IsTransient(err) {
			return nil, err
		}
		c.logger.Warn("Cannot reach Buildkite; will try again", zap.Error(err))
		if stopped := rest.Sleep(ctx, c.clock, backoff.Step()); stopped != nil {
			return nil, fmt.Errorf("%w after: %w", stopped, err)
		}
	}
}

func (c connector) reservation() time.Duration {
	return time.Duration(cmp.Or(c.cfg.ReservationExpirySeconds, DefaultConfig().ReservationExpirySeconds)) * time.Second
}

// queues pairs the real keys with the names that asked for them. The default
// queue comes last, and may turn out to be one that was also asked for by key.
func (c connector) queues(keys []string) []Queue {
	var queues []Queue
	for i, name := range c.cfg.QueueNames() {
		if !slices.Contains(keys[:i], keys[i]) {
			queues = append(queues, Queue{Key: keys[i], Default: name == ""})
		}
	}
	return queues
}

func (c *Client) queueField() zap.Field {
	var keys []string
	for _, queue := range c.queues {
		keys = append(keys, queue.Key)
	}
	return zap.String("queue", strings.Join(keys, ","))
}

func (c connector) agentEndpoint() string {
	return cmp.Or(c.cfg.AgentConfig.Endpoint, agentapi.DefaultEndpoint)
}

// trimmedAgentToken forgives the newline that Secrets so often end with.
func (c connector) trimmedAgentToken() string {
	return strings.TrimSpace(c.agentToken())
}

func (c connector) trimmedAPIToken() string {
	return strings.TrimSpace(c.apiToken())
}
