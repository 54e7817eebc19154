// Package graphql is the back end for Buildkite's GraphQL API.
package graphql

//go:generate go tool -modfile=../../../tools/genqlient/go.mod genqlient

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
	"github.com/slipway-ci/slipway/internal/buildkite/agentapi"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

const (
	// unclusteredDefaultQueue is where an unclustered job without a queue rule goes.
	unclusteredDefaultQueue = "default"

	// findQueuesCost covers a full page of 50 queues.
	findQueuesCost = 106
	maxQueuePages  = 100
)

// Config says whose jobs to take.
type Config struct {
	Endpoint string
	// Token is called for each request, so that it can be rotated.
	Token func() string
	Org   string
	// ClusterUUID may be empty: the agent token knows its cluster.
	ClusterUUID string
	// Queues are those to serve; an empty name means the default queue.
	Queues []string

	AgentEndpoint string
	// AgentToken is called for each use, so that the token can be rotated.
	AgentToken func() string
	Version    string
}

// Backend is safe for concurrent use once it is open.
type Backend struct {
	cfg    Config
	caller *rest.Client
	budget *budget

	// clusterID is empty in an unclustered organization.
	clusterID string
	// queueIDs maps the key of each of the cluster's queues to its id.
	queueIDs map[string]string
}

// New returns a back end that is yet to be opened.
func New(caller *rest.Client, cfg Config) *Backend {
	return &Backend{cfg: cfg, caller: caller, budget: newBudget(caller.Clock), queueIDs: map[string]string{}}
}

// Open verifies both tokens and returns the real keys of the queues.
func (b *Backend) Open(ctx context.Context) ([]string, error) {
	found, err := findOrganization(ctx, b.spending(1, urgent), b.cfg.Org)
	if err != nil {
		return nil, fmt.Errorf("finding the organization: %w", err)
	}
	if found.Organization.Id == "" {
		return nil, fmt.Errorf("buildkite-token gives access to no organization %q; check org", b.cfg.Org)
	}
	cluster, err := b.agentCluster(ctx)
	if err != nil {
		return nil, err
	}
	defaultQueue := unclusteredDefaultQueue
	if cluster != "" {
		defaultQueue, err = b.learnQueues(ctx, cluster)
		if err != nil {
			return nil, err
		}
	}

	var keys []string
	for _, name := range b.cfg.Queues {
		key := cmp.Or(name, defaultQueue)
		switch {
		case key == "":
			return nil, fmt.Errorf("cluster %s has no default queue; set queue", cluster)
		case cluster != "" && b.queueIDs[key] == "":
			return nil, fmt.Errorf("cluster %s has no queue %q; check queue, queues and tags", cluster, key)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// agentCluster returns the cluster of the agent token, since agents can acquire
// no other jobs. It is empty for an unclustered token.
func (b *Backend) agentCluster(ctx context.Context) (string, error) {
	identity, err := b.agentAPI().Identity(ctx)
	switch {
	case rest.IsRefused(err):
		return "", fmt.Errorf("the agent token was refused; check agent-token or agent-token-secret: %w", err)
	case err != nil:
		return "", err
	case identity.Organization != "" && !strings.EqualFold(identity.Organization, b.cfg.Org):
		return "", fmt.Errorf("the agent token belongs to organization %q; check org and agent-token", identity.Organization)
	case b.cfg.ClusterUUID != "" && !strings.EqualFold(identity.ClusterUUID, b.cfg.ClusterUUID):
		return "", fmt.Errorf("the agent token does not belong to cluster %s; check cluster-uuid and agent-token", b.cfg.ClusterUUID)
	}
	return identity.ClusterUUID, nil
}

// learnQueues reads the ids of a cluster's queues, as there is no lookup by
// key, and returns the key of its default queue.
func (b *Backend) learnQueues(ctx context.Context, uuid string) (string, error) {
	var after string
	for range maxQueuePages {
		found, err := findQueues(ctx, b.spending(findQueuesCost, urgent), b.cfg.Org, uuid, after)
		if err != nil {
			return "", fmt.Errorf("listing queues: %w", err)
		}
		cluster := found.Organization.Cluster
		if cluster.Id == "" {
			return "", fmt.Errorf("buildkite-token gives access to no cluster %s; check it and cluster-uuid", uuid)
		}
		b.clusterID = cluster.Id
		for _, edge := range cluster.Queues.Edges {
			b.queueIDs[edge.Node.Key] = edge.Node.Id
		}
		page := cluster.Queues.PageInfo
		if !page.HasNextPage || page.EndCursor == after {
			return cluster.DefaultQueue.Key, nil
		}
		after = page.EndCursor
	}
	return "", rest.Transient(fmt.Errorf("listing queues: no end after %d pages", maxQueuePages))
}

func (b *Backend) agentAPI() *agentapi.Client {
	return agentapi.NewClient(b.caller, b.cfg.AgentEndpoint, b.cfg.AgentToken())
}

// Notify does nothing, since GraphQL has no notifications.
func (*Backend) Notify(context.Context, []buildkite.Notification) error { return nil }

// Deregister does nothing, since GraphQL has no registration.
func (*Backend) Deregister(context.Context) error { return nil }
