package doctor

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const secret = "hunter2hunter2"

// on gives every call to an endpoint the fault.
func on(endpoint standin.Endpoint, fault standintest.Fault) func(standintest.Call) standintest.Fault {
	return func(call standintest.Call) standintest.Fault {
		if call.Endpoint == endpoint {
			return fault
		}
		return standintest.Fault{}
	}
}

// serve returns a stand-in with a controller's stack and a waiting job, and the config for it.
// Both must be as they were when the test ends.
func serve(t *testing.T, limits standin.Limits) (*standintest.Server, api.Config) {
	bk := standintest.New(standin.Options{Queues: []string{"ci", "gpu"}, Limits: limits})
	server := httptest.NewServer(bk)
	cfg := api.DefaultConfig()
	cfg.AgentConfig.Endpoint, cfg.AgentToken, cfg.Queue = server.URL+"/v3", standin.DefaultAgentToken, "ci"
	if _, err := api.Connect(t.Context(), zap.NewNop(), cfg, api.WithStackKey("controller")); err != nil {
		t.Fatal(err)
	}
	before := bk.Job(bk.AddJob(standin.JobSpec{Queue: "ci"}))
	t.Cleanup(func() {
		server.Close()
		if diff := cmp.Diff([]string{"controller"}, bk.Stacks()); diff != "" {
			t.Errorf("the stacks changed: %s", diff)
		}
		if diff := cmp.Diff(before, bk.Job(before.UUID)); diff != "" {
			t.Errorf("the job changed: %s", diff)
		}
	})
	return bk, cfg
}

func examine(ctx context.Context, cfg api.Config) string {
	var out strings.Builder
	check{"token", (&exam{cfg: cfg}).checkBuildkite}.report(ctx, &out)
	return out.String()
}

func TestEachStacksCallIsTried(t *testing.T) {
	t.Parallel()
	for endpoint, want := range map[standin.Endpoint]string{
		standin.StackRegister:  "operate_stacks",
		standin.StackList:      `operate_stacks and access to queue "ci"`,
		standin.StackReserve:   "reserving jobs: the agent token needs the permission operate_stacks",
		standin.StackTokens:    "issuing job acquisition tokens: the agent token needs the permission run_jobs",
		standin.StackGetJob:    "fetching a job: the agent token needs the permission operate_stacks",
		standin.StackGetStates: "reading job states: the agent token needs the permission operate_stacks",
		standin.StackNotify:    "sending notifications: the agent token needs the permission operate_stacks",
		standin.StackFinish:    "finishing a job: the agent token needs the permission operate_stacks",
	} {
		t.Run(string(endpoint), func(t *testing.T) {
			t.Parallel()
			bk, cfg := serve(t, standin.Limits{})
			bk.SetFault(on(endpoint, standintest.Fault{Status: http.StatusForbidden}))
			if got := examine(t.Context(), cfg); strings.Count(got, "FAIL") != 1 || !strings.Contains(got, want) {
				t.Errorf("want one FAIL with %q, got:\n%s", want, got)
			}
		})
	}
}

func TestBuildkiteFindings(t *testing.T) {
	t.Parallel()
	without := func(p standin.Permission) standin.TokenLimits {
		return standin.TokenLimits{Without: []standin.Permission{p}}
	}
	for name, tc := range map[string]struct {
		token     standin.TokenLimits
		limits    standin.Limits
		fault     func(standintest.Call) standintest.Fault
		configure func(*api.Config)
		want      []string
	}{
		"a sound token":     {want: []string{"ok    token"}},
		"no operate_stacks": {token: without(standin.OperateStacks), want: []string{"FAIL", "needs the permission operate_stacks"}},
		"no run_jobs":       {token: without(standin.RunJobs), want: []string{"FAIL", "needs the permission run_jobs"}},
		"no run_jobs, and job tokens off": {
			token:     without(standin.RunJobs),
			configure: func(cfg *api.Config) { cfg.EnableJobAcquisitionTokens = false },
			want:      []string{"note ", "needs the permission run_jobs"},
		},
		"no access to one of two queues": {
			token:     standin.TokenLimits{ClosedQueues: []string{"gpu"}},
			configure: func(cfg *api.Config) { cfg.Queues = []api.QueueConfig{{Name: "gpu"}, {Name: "ci"}} },
			want:      []string{"FAIL", `has no queue "gpu", or the token has no access to it`},
		},
		"no room for a stack": {limits: standin.Limits{Stacks: 1}, want: []string{"FAIL", "quota of stacks", "its limit of 1 stacks"}},
		"a wrong token": {
			configure: func(cfg *api.Config) { cfg.AgentToken = secret },
			want:      []string{"FAIL", "agent-token or agent-token-secret must hold a cluster's token: registering the stack: HTTP 401"},
		},
		"no such call": {
			fault: on(standin.StackTokens, standintest.Fault{Status: http.StatusNotFound}),
			want:  []string{"FAIL", `The reply was HTTP 404 {"message":"Not Found"}`, "enable-job-acquisition-tokens: false"},
		},
		"a reply of another shape": {
			fault: on(standin.StackTokens, standintest.Fault{
				Body: `{"issued":[{"value":"bkjat_` + secret + `","password":"` + secret + `"}],"echo":"` + standin.DefaultAgentToken + `","z":1}`,
			}),
			want: []string{"FAIL", `HTTP 200 {"echo":"[REDACTED]","issued":[{"password":"[redacted]","value":"[REDACTED]"}],"z":1}`},
		},
		"a proxy's page": {
			fault: on(standin.StackList, standintest.Fault{NotJSON: true}),
			want:  []string{"FAIL", "The reply was HTTP 200 <html><body>Something went wrong"},
		},
		"an outage": {
			fault: on(standin.StackGetStates, standintest.Fault{Status: http.StatusBadGateway}),
			want:  []string{"note ", "does not answer this machine: reading job states: HTTP 502"},
		},
		"a registration whose reply is lost": {
			fault: on(standin.StackRegister, standintest.Fault{DropReply: true}),
			want:  []string{"note ", "does not answer this machine"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bk, cfg := serve(t, tc.limits)
			bk.LimitAgentToken(tc.token)
			bk.SetFault(tc.fault)
			if tc.configure != nil {
				tc.configure(&cfg)
			}
			got := examine(t.Context(), cfg)
			for _, want := range tc.want {
				if !strings.Contains(got, want) {
					t.Errorf("want %q in:\n%s", want, got)
				}
			}
			if strings.Contains(got, secret) || strings.Contains(got, standin.DefaultAgentToken) {
				t.Errorf("a secret is shown:\n%s", got)
			}
		})
	}
}

func TestAnInterruptedCheckLeavesNoStack(t *testing.T) {
	bk, cfg := serve(t, standin.Limits{})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	bk.SetFault(func(call standintest.Call) standintest.Fault {
		if call.Endpoint == standin.StackReserve {
			interrupt()
		}
		return standintest.Fault{}
	})
	examine(ctx, cfg)
	if calls := bk.Calls(standin.StackDeregister); calls != 1 {
		t.Errorf("it deregistered %d times, want once", calls)
	}
}
