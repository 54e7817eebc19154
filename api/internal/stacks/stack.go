// Package stacks is the back end for Buildkite's Stacks API.
package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

const (
	// maxBatch is the most jobs or notifications that one call takes.
	maxBatch = 1000

	defaultQueueAlias = "_default"
)

// Config says which stack to be.
type Config struct {
	Endpoint string
	// AgentToken is called for each request, so that the token can be rotated.
	AgentToken func() string
	Key        string
	// Queues are those to serve; an empty name means the cluster's default. The
	// stack registers with the last, and may list any.
	Queues  []string
	Version string
}

// Stack is a registered stack. It is safe for concurrent use.
type Stack struct {
	cfg    Config
	caller *rest.Client
	scopes scopes

	// registering lets one of the callers that find the stack unknown register it for all.
	registering   *semaphore.Weighted
	registrations atomic.Int64
	deregistered  atomic.Bool
}

// New returns a stack that is yet to be opened.
func New(caller *rest.Client, cfg Config) *Stack {
	return &Stack{cfg: cfg, caller: caller, scopes: newScopes(caller.Clock), registering: semaphore.NewWeighted(1)}
}

// Open registers the stack and returns the real keys of its queues.
func (s *Stack) Open(ctx context.Context) ([]string, error) {
	own, err := s.register(ctx)
	if rest.HasStatus(err, http.StatusForbidden) {
		return nil, fmt.Errorf("stack %q was refused; the agent token needs the permission %s and access to %s, "+
			"and the organization needs room in its quota of stacks: %w", s.cfg.Key, operateStacks, describeQueue(s.ownQueue()), err)
	}
	if err != nil {
		return nil, s.blame(err, s.ownQueue())
	}
	keys := slices.Clone(s.cfg.Queues)
	keys[len(keys)-1] = own
	// Registering does not promise that a queue exists; listing it does.
	for i, key := range keys {
		if _, err := s.List(ctx, key, "", 1); err != nil {
			return nil, s.blame(fmt.Errorf("listing jobs: %w", err), s.cfg.Queues[i])
		}
	}
	return keys, nil
}

func (s *Stack) ownQueue() string { return s.cfg.Queues[len(s.cfg.Queues)-1] }

// blame adds to an error at start the config key that is likely to be wrong.
func (s *Stack) blame(err error, queue string) error {
	switch {
	case rest.IsUnauthorized(err):
		return fmt.Errorf("the agent token was refused; agent-token or agent-token-secret must hold a cluster's token: %w", err)
	case rest.HasStatus(err, http.StatusForbidden):
		return fmt.Errorf("the agent token needs the permission %s and access to %s: %w", operateStacks, describeQueue(queue), err)
	case rest.HasStatus(err, http.StatusNotFound) && queue == "":
		return fmt.Errorf("the agent token's cluster has no default queue, or the token has no access to it; set queue: %w", err)
	case rest.HasStatus(err, http.StatusNotFound):
		return fmt.Errorf("the agent token's cluster has no queue %q, or the token has no access to it; "+
			"check queue, queues and tags: %w", queue, err)
	case rest.HasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity):
		return fmt.Errorf("stack %q was refused for queue %q; check id and queue: %w", s.cfg.Key, queue, err)
	default:
		return err
	}
}

func describeQueue(name string) string {
	if name == "" {
		return "the default queue"
	}
	return fmt.Sprintf("queue %q", name)
}

func (s *Stack) register(ctx context.Context) (queue string, err error) {
	request := struct {
		Key      string            `json:"key"`
		Type     string            `json:"type"`
		QueueKey string            `json:"queue_key"`
		Metadata map[string]string `json:"metadata"`
	}{
		Key:      s.cfg.Key,
		Type:     "custom",
		QueueKey: cmp.Or(s.ownQueue(), defaultQueueAlias),
		Metadata: map[string]string{"controller": "slipway", "version": s.cfg.Version},
	}
	var reply struct {
		Queue string `json:"cluster_queue_key"`
	}
	if err := s.send(ctx, "register", rest.Request{Method: http.MethodPost, JSON: request, Gate: s.scopes.stack}, &reply); err != nil {
		return "", fmt.Errorf("registering the stack: %w", err)
	}
	s.registrations.Add(1)
	return cmp.Or(reply.Queue, request.QueueKey), nil
}

// Deregister gives the stack's place back. Later calls do not register it again.
func (s *Stack) Deregister(ctx context.Context) error {
	s.deregistered.Store(true)
	err := s.send(ctx, escape(s.cfg.Key)+"/deregister", rest.Request{Method: http.MethodPost, Gate: s.scopes.stack}, nil)
	if rest.HasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// call makes a request under the stack's path. Another controller with the same
// key may have deregistered it, and that 404 looks like the one for an unknown
// job or queue. So a 404 is believed only once it follows a new registration.
func (s *Stack) call(ctx context.Context, path string, req rest.Request, result any) error {
	path = escape(s.cfg.Key) + "/" + path
	registrations := s.registrations.Load()
	err := s.send(ctx, path, req, result)
	if !rest.HasStatus(err, http.StatusNotFound) {
		return err
	}
	if err := s.registerAgain(ctx, registrations); err != nil {
		return err
	}
	return s.send(ctx, path, req, result)
}

// registerAgain does nothing if another caller has registered since the count was taken.
func (s *Stack) registerAgain(ctx context.Context, registrations int64) error {
	if err := s.registering.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.registering.Release(1)
	if s.deregistered.Load() {
		return errors.New("the stack has been deregistered")
	}
	if s.registrations.Load() != registrations {
		return nil
	}
	_, err := s.register(ctx)
	if rest.HasStatus(err, http.StatusNotFound, http.StatusUnprocessableEntity) {
		// Not wrapped: callers take those statuses to be about their job.
		return errors.New(err.Error())
	}
	return err
}

func (s *Stack) send(ctx context.Context, path string, req rest.Request, result any) error {
	req.URL = strings.TrimSuffix(s.cfg.Endpoint, "/") + "/stacks/" + path
	req.Scheme, req.Token = "Token", s.cfg.AgentToken()
	return s.caller.Do(ctx, req, result)
}

// expect returns the error for a reply that has a good status, but is not what was asked for.
func expect(met bool, what string) error {
	if met {
		return nil
	}
	return rest.Transient(fmt.Errorf("the reply is not %s", what))
}

// escape also escapes dots, or Buildkite would read what follows as a format.
func escape(segment string) string {
	return strings.ReplaceAll(url.PathEscape(segment), ".", "%2E")
}
