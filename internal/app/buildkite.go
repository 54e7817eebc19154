package app

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/agentapi"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/util/version"
)

// briefTimeout bounds the calls to Buildkite that are optional during startup and shutdown.
const briefTimeout = 5 * time.Second

// checkTokensSuffice checks the config against the loaded tokens.
// Config validation cannot, since it reads no token files or Secrets.
func (c *controller) checkTokensSuffice(context.Context) error {
	return api.Check(c.cfg, api.WithAgentToken(c.agentToken.get), api.WithAPIToken(c.apiToken.get))
}

// checkAgentToken keeps a replica with a bad token from becoming ready and taking
// the place of one that works. It makes one read-only call, and ignores every error but a refused token.
func (c *controller) checkAgentToken(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	caller := rest.NewClient(rest.Options{UserAgent: "slipway/" + version.String()})
	defer caller.CloseIdleConnections()
	endpoint := cmp.Or(c.cfg.AgentConfig.Endpoint, agentapi.DefaultEndpoint)
	identity, err := agentapi.NewClient(caller, endpoint, c.agentToken.get()).Identity(ctx)
	c.organization = cmp.Or(identity.Organization, c.cfg.Org)
	if rest.IsUnauthorized(err) {
		return fmt.Errorf("the agent token was refused; check agent-token, agent-token-file or agent-token-secret: %w", err)
	}
	return nil
}

// connect registers the stack. A former standby retries when its token is refused: it has been running
// for a while, so the token is probably being rotated or having its permissions changed.
func (c *controller) connect(ctx context.Context) (err error) {
	for {
		c.buildkite, err = api.Connect(ctx, c.log.Named("buildkite"), c.cfg,
			api.WithStackKey(c.stackKey), api.WithTransport(c.role.Fence(rest.NewTransport())), api.WithObserver(c.contact.observe),
			api.WithAgentToken(c.agentToken.get), api.WithAPIToken(c.apiToken.get))
		if !rest.IsRefused(err) || !c.role.StoodBy() {
			return err
		}
		c.log.Warn("A token was refused; waiting for a new one", zap.Error(err))
		if err := rest.Sleep(ctx, clock.RealClock{}, tokenRefreshInterval); err != nil {
			return err
		}
	}
}

func (c *controller) deregister(ctx context.Context) {
	if c.buildkite == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	if err := c.buildkite.Deregister(ctx); err != nil {
		c.log.Warn("Cannot deregister from Buildkite", zap.Error(err))
	}
}
