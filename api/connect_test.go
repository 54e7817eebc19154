package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

func TestConnectChoosesBackEnd(t *testing.T) {
	for name, tc := range map[string]struct {
		edit    func(*Config)
		want    string
		wantLog string
	}{
		"org and API token":  {func(*Config) {}, "graphql", "set source to stacks"},
		"no API token":       {func(c *Config) { c.BuildkiteToken = "" }, "stacks", "Stacks API"},
		"gangs, no token":    {func(c *Config) { c.Gangs, c.BuildkiteToken, c.BuildkiteTokenFile = true, "", "absent" }, "stacks", "Stacks API"},
		"no org":             {func(c *Config) { c.Org = "" }, "stacks", "Stacks API"},
		"refused API token":  {func(c *Config) { c.BuildkiteToken = "stale" }, "stacks", "fix or remove buildkite-token"},
		"forced":             {func(c *Config) { c.Source = "stacks" }, "stacks", "Stacks API"},
		"tokens end in a LF": {func(c *Config) { c.AgentToken += "\n"; c.BuildkiteToken += "\n" }, "graphql", "GraphQL"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "", standin.Options{})
			tc.edit(&f.cfg)
			client := f.connect()
			if client.Source() != tc.want || client.CanReserve() != (tc.want == "stacks") {
				t.Errorf("Source() = %q and CanReserve() = %t, want %s", client.Source(), client.CanReserve(), tc.want)
			}
			if f.logs.FilterMessageSnippet(tc.wantLog).Len() == 0 {
				t.Errorf("the log lacks %q: %v", tc.wantLog, f.logs.All())
			}
		})
	}
}

func TestConnectResolvesQueue(t *testing.T) {
	org := standin.Options{Queues: []string{"main"}}
	for i := range 60 { // more than a page of them
		org.Queues = append(org.Queues, fmt.Sprintf("q%02d", i))
	}
	for name, tc := range map[string]struct {
		queue string
		tags  []string
		want  Queue
	}{
		"neither":       {want: Queue{Key: "main", Default: true}},
		"alias":         {queue: "~", want: Queue{Key: "main", Default: true}},
		"tag":           {tags: []string{"queue=q59"}, want: Queue{Key: "q59"}},
		"key beats tag": {queue: "main", tags: []string{"queue=q01"}, want: Queue{Key: "main"}},
	} {
		for _, source := range []string{sourceStacks, sourceGraphQL} {
			t.Run(name+" on "+source, func(t *testing.T) {
				f := newFixture(t, source, org)
				f.cfg.Queue, f.cfg.Tags = tc.queue, tc.tags
				if diff := cmp.Diff([]Queue{tc.want}, f.connect().Queues()); diff != "" {
					t.Error(diff)
				}
			})
		}
	}
}

func TestConnectNamesTheKeyToFix(t *testing.T) {
	for name, tc := range map[string]struct {
		source string
		org    standin.Options
		edit   func(*Config)
		want   string
	}{
		"no agent token":           {edit: func(c *Config) { c.AgentToken = "" }, want: "agent-token"},
		"stacks, bad agent token":  {source: "stacks", edit: func(c *Config) { c.AgentToken = "s3cret" }, want: "agent-token"},
		"stacks, two-line token":   {source: "stacks", edit: func(c *Config) { c.AgentToken = "s3cret\nx" }, want: "agent-token"},
		"stacks, unclustered":      {source: "stacks", org: standin.Options{Unclustered: true}, edit: func(*Config) {}, want: "cluster's token"},
		"stacks, unknown queue":    {source: "stacks", edit: func(c *Config) { c.Queue = "nope" }, want: "queue"},
		"stacks, bad key":          {source: "stacks", edit: func(c *Config) { c.ID = "a b" }, want: "check id"},
		"graphql, bad agent token": {edit: func(c *Config) { c.AgentToken = "s3cret" }, want: "agent-token"},
		"graphql, bad API token":   {source: "graphql", edit: func(c *Config) { c.BuildkiteToken = "s3cret" }, want: "buildkite-token"},
		"graphql, no org":          {source: "graphql", edit: func(c *Config) { c.Org = "" }, want: "needs org"},
		"graphql, unknown org":     {edit: func(c *Config) { c.Org = "nope" }, want: "check org"},
		"graphql, other cluster":   {edit: func(c *Config) { c.ClusterUUID = unknownJob }, want: "check cluster-uuid"},
		"graphql, unknown queue":   {edit: func(c *Config) { c.Queue = "nope" }, want: "check queue"},
		"graphql, not a URL":       {edit: func(c *Config) { c.GraphQLEndpoint = "graphql" }, want: "endpoint"},
		"gangs on graphql":         {edit: func(c *Config) { c.Gangs = true }, want: "set source: stacks"},
		"unknown source":           {source: "rest", edit: func(*Config) {}, want: "source"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tc.source, tc.org)
			tc.edit(&f.cfg)
			_, err := f.tryConnect()
			if err == nil || IsTransient(err) {
				t.Fatalf("Connect() = %v, want a permanent error", err)
			}
			if text := err.Error(); !strings.Contains(text, tc.want) || strings.Contains(text, "\n") || strings.Contains(text, "s3cret") {
				t.Errorf("Connect() = %q, want one line with %q and no token", text, tc.want)
			}
		})
	}
}

func TestConnectWaitsForBuildkite(t *testing.T) {
	f := newFixture(t, "", standin.Options{})
	f.failNext(standin.GraphQL, 20, standintest.Fault{Status: http.StatusServiceUnavailable})
	if got := f.connect().Source(); got != sourceGraphQL {
		t.Errorf("Source() = %q after an outage, want graphql", got)
	}
}

func TestConnectStopsWithItsContext(t *testing.T) {
	eachBackEnd(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		f.bk.SetFault(func(call standintest.Call) standintest.Fault {
			if call.Number == 10 {
				cancel()
			}
			return standintest.Fault{Status: http.StatusBadGateway}
		})
		if _, err := Connect(ctx, zap.NewNop(), f.cfg, f.opts...); !errors.Is(err, context.Canceled) {
			f.Errorf("Connect() = %v, want it cancelled", err)
		}
	})
}

func TestStackLifecycle(t *testing.T) {
	f := newFixture(t, sourceStacks, standin.Options{})
	f.opts = append(f.opts, WithStackKey("ours"))
	client, uuids := f.connect(), f.addJobs(1)

	f.bk.ForgetStack("ours")
	if diff := cmp.Diff(uuids, uuidsOf(f.listAll(client))); diff != "" {
		t.Errorf("jobs listed by a forgotten stack: %s", diff)
	}
	if diff := cmp.Diff([]string{"ours"}, f.bk.Stacks()); diff != "" {
		t.Errorf("stacks: %s", diff)
	}

	if err := client.Deregister(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := client.States(t.Context(), uuids); err == nil || len(f.bk.Stacks()) > 0 {
		t.Errorf("after Deregister, States() = %v and the stacks are %v; want an error and none", err, f.bk.Stacks())
	}
}

func TestAgentTokenIsReadForEachCall(t *testing.T) {
	f := newFixture(t, sourceStacks, standin.Options{})
	var token atomic.Value
	token.Store(standin.DefaultAgentToken)
	f.opts = append(f.opts, WithAgentToken(func() string { return token.Load().(string) }))
	client := f.connect()

	token.Store("revoked")
	if _, err := client.States(t.Context(), []string{unknownJob}); err == nil || IsTransient(err) {
		t.Errorf("States() = %v with a revoked token, want a permanent error", err)
	}
}
