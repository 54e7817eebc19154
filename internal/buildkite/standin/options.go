package standin

import (
	"cmp"
	"time"

	"k8s.io/utils/clock"
)

// What a zero Options stands for.
const (
	DefaultAgentToken  = "bkct_standin"
	DefaultAPIToken    = "bkua_standin"
	DefaultOrg         = "acme"
	DefaultClusterUUID = "c1a57e20-0000-4000-8000-000000000001"
	DefaultQueue       = "kubernetes"
)

// ClusterName is the name of the organization's one cluster.
const ClusterName = "Default cluster"

// Options describe the organization. Every zero field has a default.
type Options struct {
	AgentToken string // for the Stacks API and for registering agents
	APIToken   string // for standintest's GraphQL API
	Org        string

	// Unclustered leaves the organization without a cluster: a queue is then
	// only a tag, and the Stacks API refuses the agent token.
	Unclustered bool
	ClusterUUID string
	Queues      []string // the first is the cluster's default queue

	Limits Limits
	Clock  clock.Clock

	// JobStatusInterval is how often agents look for a cancel, and
	// HeartbeatInterval how often they show that they live. Both are sent as
	// whole seconds, at least 1. The defaults are 1 s and 60 s.
	JobStatusInterval time.Duration
	HeartbeatInterval time.Duration
	// LostAfter is the silence that ends an agent's job with -1: 4 minutes.
	LostAfter time.Duration

	// OnUpload receives each `pipeline upload`, once, and may call the Server.
	// Its error rejects the upload. Without it, uploads are refused.
	OnUpload func(Upload) error
}

// Limits are the quotas that Buildkite can change for an organization. The
// defaults are the documented ones.
type Limits struct {
	Stacks int // registered at once

	// PerSecond overrides the rate limits of the Stacks API, by scope.
	PerSecond map[Scope]int

	QueryComplexity int // requested by one GraphQL query
	OrgComplexity   int // spent in five minutes by the organization
	UserComplexity  int // and by the API token's user
}

func (o Options) withDefaults() Options {
	o.AgentToken = cmp.Or(o.AgentToken, DefaultAgentToken)
	o.APIToken = cmp.Or(o.APIToken, DefaultAPIToken)
	o.Org = cmp.Or(o.Org, DefaultOrg)
	o.ClusterUUID = cmp.Or(o.ClusterUUID, DefaultClusterUUID)
	if o.Unclustered {
		o.ClusterUUID = ""
	}
	if len(o.Queues) == 0 {
		o.Queues = []string{DefaultQueue}
	}
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	o.JobStatusInterval = cmp.Or(o.JobStatusInterval, time.Second)
	o.HeartbeatInterval = cmp.Or(o.HeartbeatInterval, time.Minute)
	o.LostAfter = cmp.Or(o.LostAfter, 4*time.Minute)
	o.Limits.Stacks = cmp.Or(o.Limits.Stacks, 30)
	o.Limits.QueryComplexity = cmp.Or(o.Limits.QueryComplexity, 50_000)
	o.Limits.OrgComplexity = cmp.Or(o.Limits.OrgComplexity, 20_000)
	o.Limits.UserComplexity = cmp.Or(o.Limits.UserComplexity, 5_000)
	return o
}
