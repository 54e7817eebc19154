package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/render"
)

const tokenRefreshInterval = 5 * time.Second

// token is the latest value of a token that may be rotated.
type token struct{ value atomic.Pointer[string] }

func (t *token) get() string { return *t.value.Load() }

func (c *controller) followTokens(ctx context.Context) (err error) {
	c.agentToken, err = c.follow(ctx, "agent", c.readAgentToken)
	if err != nil {
		return err
	}
	c.apiToken, err = c.follow(ctx, "API", c.readAPIToken)
	return err
}

// follow reads a token now, and again until ctx ends. If a later read fails or
// finds nothing, as in the middle of a rewrite, the last value stays.
func (c *controller) follow(ctx context.Context, name string, read func(context.Context) (string, error)) (*token, error) {
	first, err := read(ctx)
	if err != nil {
		return nil, err
	}
	t := &token{}
	t.value.Store(new(strings.TrimSpace(first)))
	refresh := func(ctx context.Context) (done bool, _ error) {
		value, err := read(ctx)
		value = strings.TrimSpace(value)
		if value != "" && value != t.get() {
			t.value.Store(&value)
			c.log.Info("Using a new token", zap.String("token", name))
		} else if err != nil && ctx.Err() == nil {
			c.log.Warn("Cannot look for a new token", zap.String("token", name), zap.Error(err))
		}
		return false, nil
	}
	go func() { _ = wait.PollUntilContextCancel(ctx, tokenRefreshInterval, false, refresh) }()
	return t, nil
}

// readAPIToken lets the file be absent: the chart cannot know whether a user's Secret has that key.
func (c *controller) readAPIToken(context.Context) (string, error) {
	if c.cfg.BuildkiteTokenFile == "" {
		return c.cfg.BuildkiteToken, nil
	}
	data, err := os.ReadFile(c.cfg.BuildkiteTokenFile)
	if errors.Is(err, fs.ErrNotExist) {
		return c.cfg.BuildkiteToken, nil
	}
	if err != nil {
		return "", fmt.Errorf("reading buildkite-token-file: %w", err)
	}
	return string(data), nil
}

// readAgentToken reads the token for the controller's own calls.
func (c *controller) readAgentToken(ctx context.Context) (string, error) {
	if c.cfg.AgentTokenFile != "" {
		data, err := os.ReadFile(c.cfg.AgentTokenFile)
		if err != nil {
			return "", fmt.Errorf("reading agent-token-file: %w", err)
		}
		return string(data), nil
	}
	if c.cfg.AgentToken != "" {
		return c.cfg.AgentToken, nil
	}

	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	secret, err := c.k8s.CoreV1().Secrets(c.cfg.Namespace).Get(ctx, c.cfg.AgentTokenSecret, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("reading the agent token: agent-token-secret must name a Secret in namespace %q: %w", c.cfg.Namespace, err)
	}
	token := secret.Data[render.TokenKey]
	if len(token) == 0 {
		return "", fmt.Errorf("reading the agent token: Secret %q has no key %s; add it, or correct agent-token-secret",
			secret.Name, render.TokenKey)
	}
	return string(token), nil
}
