// Package rest makes HTTP calls to Buildkite. It is the one place that knows
// about timeouts, retries, reply limits and keeping tokens out of logs.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/clock"
)

const (
	// MaxReplyBytes bounds a reply after decompression.
	MaxReplyBytes = 32 << 20

	defaultTimeout = time.Minute
	maxAttempts    = 4
)

var retryBackoff = Backoff(200*time.Millisecond, 5*time.Second)

// Options configure a Client. The zero value works.
type Options struct {
	Logger    *zap.Logger
	Clock     clock.Clock
	UserAgent string
	// Timeout bounds each attempt.
	Timeout time.Duration
	// LogPayloads logs redacted bodies at debug level.
	LogPayloads bool
	// Transport replaces NewTransport.
	Transport http.RoundTripper
	// Observe, if set, is told how each attempt ended. It is called concurrently.
	Observe func(error)
}

// Client is safe for concurrent use.
type Client struct {
	Options
	http *http.Client
}

// NewClient returns a client with defaults for the options that are not set.
func NewClient(opts Options) *Client {
	opts.Logger = cmp.Or(opts.Logger, zap.NewNop())
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	if opts.Observe == nil {
		opts.Observe = func(error) {}
	}
	if opts.Transport == nil {
		opts.Transport = NewTransport()
	}
	return &Client{Options: opts, http: &http.Client{
		Timeout:   cmp.Or(opts.Timeout, defaultTimeout),
		Transport: opts.Transport,
		// A redirect would take the token to an address that nobody configured.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// CloseIdleConnections releases the connections kept for later calls.
func (c *Client) CloseIdleConnections() { c.http.CloseIdleConnections() }

// Do makes the call, retrying transient failures a few times, and decodes the
// JSON reply into result unless that is nil.
func (c *Client) Do(ctx context.Context, req Request, result any) error {
	backoff := retryBackoff
	for attempt := 1; ; attempt++ {
		if req.Gate != nil {
			if err := req.Gate.Enter(ctx); err != nil {
				return err
			}
		}
		reply, err := c.attempt(ctx, req)
		if req.Gate != nil {
			req.Gate.Leave(reply)
		}
		if err == nil {
			err = reply.decode(req, result)
		}
		again := IsTransient(err) && !errors.Is(err, ErrReplyTooLarge) && attempt < maxAttempts && !req.Once
		if err == nil && req.Verify != nil {
			err = req.Verify()
		}
		c.Observe(err)
		if !again {
			return withReply(err, reply, req.Token)
		}
		delay := max(backoff.Step(), reply.Seconds("Retry-After"))
		c.Logger.Debug("Retrying a Buildkite call", zap.Duration("delay", delay), zap.Error(err))
		if err := Sleep(ctx, c.Clock, delay); err != nil {
			return err
		}
	}
}

func (c *Client) attempt(ctx context.Context, req Request) (Reply, error) {
	httpReq, body, err := req.build(ctx, c.UserAgent)
	if err != nil {
		return Reply{}, err
	}
	reply, err := c.exchange(httpReq)
	if err != nil && ctx.Err() != nil {
		return reply, ctx.Err()
	}
	c.logPayloads(req, body, reply)
	return reply, Transient(err)
}

func (c *Client) exchange(req *http.Request) (Reply, error) {
	resp, err := c.http.Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()

	reply := Reply{Status: resp.StatusCode, Header: resp.Header}
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxReplyBytes+1))
	if err != nil {
		return reply, fmt.Errorf("reading the reply: %w", err)
	}
	if len(body) > MaxReplyBytes {
		return reply, ErrReplyTooLarge
	}
	reply.body = body
	return reply, nil
}

func (r Reply) decode(req Request, result any) error {
	if r.Status < 200 || r.Status > 299 {
		return newStatusError(r, req.Token)
	}
	if result == nil && len(bytes.TrimSpace(r.body)) == 0 {
		return nil
	}
	if result == nil {
		result = new(json.RawMessage) // it is of no use, but shows who answered
	}
	if err := json.Unmarshal(r.body, result); err != nil {
		// Typically a proxy's error page, or a reply cut short.
		return Transient(fmt.Errorf("decoding the reply: %w", err))
	}
	return nil
}
