// Package agentapi is the small part of Buildkite's Agent API that it takes to
// act as an agent for one job.
package agentapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// DefaultEndpoint is where Buildkite serves this API.
const DefaultEndpoint = "https://agent.buildkite.com/v3"

// Client calls the Agent API with an agent token.
type Client struct {
	session
}

// NewClient returns a client for the endpoint, which ends in /v3.
// rest.NewClient(rest.Options{}) is a fine first argument.
func NewClient(caller *rest.Client, endpoint, agentToken string) *Client {
	return &Client{session{caller: caller, endpoint: endpoint, token: agentToken}}
}

// Identity says where an agent token belongs.
type Identity struct {
	Organization string `json:"organization_slug"`
	// ClusterUUID is empty for an unclustered token.
	ClusterUUID string `json:"cluster_uuid"`
}

// Identity verifies the agent token.
func (c *Client) Identity(ctx context.Context) (Identity, error) {
	var identity Identity
	if err := c.call(ctx, http.MethodGet, "token", rest.Request{}, &identity); err != nil {
		return Identity{}, fmt.Errorf("identifying the agent token: %w", err)
	}
	return identity, nil
}

// Registration describes a new agent.
type Registration struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Tags    []string `json:"meta_data"`
}

// Register makes an agent that gets only the jobs it acquires.
func (c *Client) Register(ctx context.Context, registration Registration) (*Agent, error) {
	request := struct {
		Registration
		IgnoreInDispatches bool `json:"ignore_in_dispatches"`
		ScriptEvalEnabled  bool `json:"script_eval_enabled"`
	}{registration, true, true}
	var reply struct {
		AccessToken    string            `json:"access_token"`
		Endpoint       string            `json:"endpoint"`
		RequestHeaders map[string]string `json:"request_headers"`
	}
	if err := c.call(ctx, http.MethodPost, "register", rest.Request{JSON: request}, &reply); err != nil {
		return nil, fmt.Errorf("registering an agent: %w", err)
	}
	header := http.Header{}
	for name, value := range reply.RequestHeaders {
		if strings.HasPrefix(name, "Buildkite-") {
			header.Set(name, value)
		}
	}
	return &Agent{session{c.caller, cmp.Or(reply.Endpoint, c.endpoint), reply.AccessToken, header}}, nil
}

// session is where calls go and as whom: the agent token, an agent or a job.
type session struct {
	caller   *rest.Client
	endpoint string
	token    string
	header   http.Header
}

func (s session) call(ctx context.Context, method, path string, req rest.Request, result any) error {
	req.Method, req.URL = method, strings.TrimSuffix(s.endpoint, "/")+"/"+path
	req.Scheme, req.Token = "Token", s.token
	if req.Header == nil {
		req.Header = http.Header{}
	}
	maps.Copy(req.Header, s.header)
	return s.caller.Do(ctx, req, result)
}
