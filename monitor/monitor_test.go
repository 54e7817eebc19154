package monitor

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	dto "github.com/prometheus/client_model/go"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
	"github.com/slipway-ci/slipway/internal/util/watchdog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inProcess is a network with some latency.
type inProcess struct{ handler http.Handler }

func (n inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	const oneWay = 20 * time.Millisecond
	reply := httptest.NewRecorder()
	time.Sleep(oneWay)
	n.handler.ServeHTTP(reply, req)
	time.Sleep(oneWay)
	return reply.Result(), nil
}

// simulate runs a subtest in fake time.
func simulate(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

type organization struct {
	source      string
	unclustered bool
}

var (
	clustered = map[string]organization{"stacks": {source: "stacks"}, "graphql": {source: "graphql"}}
	all       = map[string]organization{"stacks": {source: "stacks"}, "graphql": {source: "graphql"}, "unclustered": {"graphql", true}}
)

// start returns a stand-in and a monitor of its queue ci, which reads ten jobs a poll. It is for fake time.
func (o organization) start(t *testing.T) (*standintest.Server, *Monitor) {
	return o.startWith(t, func(cfg *api.Config) { cfg.PaginationPageSize, cfg.GraphQLResultsLimit = 5, 5 })
}

func (o organization) startWith(t *testing.T, configure func(*api.Config)) (*standintest.Server, *Monitor) {
	const url = "http://standin.invalid"
	bk := standintest.New(standin.Options{Unclustered: o.unclustered, Queues: []string{"ci"}})
	cfg := api.DefaultConfig()
	cfg.Source, cfg.Org = o.source, standin.DefaultOrg
	cfg.AgentConfig.Endpoint, cfg.AgentToken = url+"/v3", standin.DefaultAgentToken
	cfg.GraphQLEndpoint, cfg.BuildkiteToken = url+"/graphql", standin.DefaultAPIToken
	cfg.Tags = []string{"queue=ci", "arch=arm64", "disk=ssd"}
	configure(&cfg)
	client, err := api.Connect(t.Context(), zap.NewNop(), cfg, api.WithTransport(inProcess{bk}))
	if err != nil {
		t.Fatal(err)
	}
	return bk, New(zap.NewNop(), client, cfg)
}

type createFunc func(*Job) error

func (f createFunc) Create(_ context.Context, job *Job) error { return f(job) }

type updateFunc func(Update)

func (updateFunc) Create(context.Context, *Job) error {
	panic("Create was called on a handler with Update")
}
func (f updateFunc) Update(_ context.Context, update Update) { f(update) }

// runUntil runs the monitor until done accepts an update.
func runUntil(t *testing.T, m *Monitor, done func(Update) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	err := m.Run(ctx, updateFunc(func(update Update) {
		if done(update) {
			cancel()
		}
	}))
	if err != nil || !errors.Is(ctx.Err(), context.Canceled) {
		t.Fatalf("Run() = %v without the awaited update", err)
	}
}

func TestOthersJobsHideNoneOfOurs(t *testing.T) {
	for name, org := range all {
		simulate(t, name, func(t *testing.T) {
			bk, m := org.start(t)
			add := func(tag string) string { return bk.AddJob(standin.JobSpec{Queue: "ci", Tags: []string{tag}}) }
			for range 100 {
				add("arch=amd64")
				add("gpu=yes")
			}
			want := map[string][]string{add("arch=*"): {"arch=arm64", "queue=ci"}, add("disk="): {"disk=ssd", "queue=ci"}}
			// These fill the newest page, so that only the sweep can find ours.
			for range 8 {
				add("gpu=yes")
			}

			got := map[string][]string{}
			runUntil(t, m, func(update Update) bool {
				for _, job := range update.Seen {
					got[job.UUID] = job.Tags
				}
				return len(got) >= len(want)
			})
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			// GraphQL has also read the newest page by itself.
			others := map[string]float64{"stacks": 208, "graphql": 208 + 5}[org.source]
			var filtered dto.Metric
			if err := m.metrics.JobsFilteredOut.Write(&filtered); err != nil || filtered.GetCounter().GetValue() != others {
				t.Errorf("counted %v jobs as filtered out (%v), want %v", filtered.GetCounter().GetValue(), err, others)
			}
		})
	}
}

func TestCancelledJobIsGoneDespiteFaults(t *testing.T) {
	for name, org := range all {
		simulate(t, name, func(t *testing.T) {
			bk, m := org.start(t)
			uuid := bk.AddJob(standin.JobSpec{Queue: "ci"})
			bk.AddJob(standin.JobSpec{Queue: "ci"})
			bk.SetFault(func(call standintest.Call) standintest.Fault {
				if call.Number%10 == 0 {
					return standintest.Fault{}
				}
				return standintest.Fault{Status: http.StatusBadGateway}
			})
			runUntil(t, m, func(update Update) bool {
				bk.Cancel(uuid)
				if len(update.Gone) > 0 && (update.Queue != "ci" || !slices.Equal(update.Gone, []string{uuid})) {
					t.Errorf("got %+v, want only %s gone from ci", update, uuid)
				}
				return len(update.Gone) > 0
			})
		})
	}
}

func TestPauseIsReported(t *testing.T) {
	for name, org := range clustered {
		simulate(t, name, func(t *testing.T) {
			bk, m := org.start(t)
			var got []bool
			runUntil(t, m, func(update Update) bool {
				got = append(got, update.Paused)
				bk.PauseQueue("ci", !update.Paused)
				return len(got) == 3
			})
			if diff := cmp.Diff([]bool{false, true, false}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestCreateWaitsOutAPauseAndIsOfferedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bk, m := all["stacks"].start(t)
		uuid := bk.AddJob(standin.JobSpec{Queue: "ci"})
		const resumeAt = 5
		bk.SetFault(func(call standintest.Call) standintest.Fault {
			bk.PauseQueue("ci", call.Number < resumeAt)
			return standintest.Fault{}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()

		var polls []int
		err := m.Run(ctx, createFunc(func(job *Job) error {
			polls = append(polls, bk.Calls(standin.StackList))
			if len(polls) == 2 || job.UUID != uuid {
				cancel()
			}
			return errors.New("busy")
		}))
		if diff := cmp.Diff([]int{resumeAt, resumeAt + 1}, polls); err != nil || diff != "" {
			t.Errorf("Run() = %v; polls that led to a Create: %s", err, diff)
		}
	})
}

func TestRunOutlastsARefusedToken(t *testing.T) {
	const refusedFor = 10 * time.Minute
	for name, tc := range map[string]struct {
		source string
		fault  standintest.Fault
	}{
		"stacks 401":  {"stacks", standintest.Fault{Status: http.StatusUnauthorized}},
		"stacks 403":  {"stacks", standintest.Fault{Status: http.StatusForbidden}},
		"graphql 401": {"graphql", standintest.Fault{Status: http.StatusUnauthorized}},
		"graphql 403": {"graphql", standintest.Fault{Status: http.StatusForbidden}},
		"graphql 200": {"graphql", standintest.Fault{Body: `{"errors":[{"message":"Your access token may not use GraphQL"}]}`}},
	} {
		simulate(t, name, func(t *testing.T) {
			bk, m := clustered[tc.source].start(t)
			mendedAt := m.clock.Now().Add(refusedFor)
			bk.SetFault(func(standintest.Call) standintest.Fault {
				if m.clock.Now().Before(mendedAt) {
					return tc.fault
				}
				return standintest.Fault{}
			})
			bk.AddJob(standin.JobSpec{Queue: "ci"})
			runUntil(t, m, func(update Update) bool { return len(update.Seen) == 1 })
		})
	}
}

func TestRunOutlastsARefusalToRegisterAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bk, m := clustered["stacks"].start(t)
		bk.ForgetStack(bk.Stacks()[0])
		bk.SetFault(func(call standintest.Call) standintest.Fault {
			if call.Endpoint == standin.StackRegister && call.Number < 5 {
				return standintest.Fault{Status: http.StatusForbidden} // as when the organization has its fill of stacks
			}
			return standintest.Fault{}
		})
		bk.AddJob(standin.JobSpec{Queue: "ci"})
		runUntil(t, m, func(update Update) bool { return len(update.Seen) == 1 })
	})
}

func TestRunEndsWhenItsRequestIsRejected(t *testing.T) {
	for name, org := range clustered {
		simulate(t, name, func(t *testing.T) {
			bk, m := org.start(t)
			bk.SetFault(func(standintest.Call) standintest.Fault { return standintest.Fault{Status: http.StatusBadRequest} })
			if err := m.Run(t.Context(), updateFunc(func(Update) {})); err == nil || api.IsTransient(err) {
				t.Errorf("Run() = %v, want a permanent error", err)
			}
		})
	}
}

func TestOnlyAHandlerThatHangsIsUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bk, m := clustered["stacks"].start(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		outageEnds := m.clock.Now().Add(2 * watchdog.Limit)
		bk.SetFault(func(standintest.Call) (fault standintest.Fault) {
			if err := m.Healthy(); err != nil {
				t.Errorf("Healthy() = %v in an outage", err)
			}
			if m.clock.Now().Before(outageEnds) {
				fault.Status = http.StatusServiceUnavailable
			}
			return fault
		})
		var whileHanging error
		err := m.Run(ctx, updateFunc(func(Update) {
			m.clock.Sleep(watchdog.Limit + time.Second)
			whileHanging = m.Healthy()
			cancel()
		}))
		if err != nil || whileHanging == nil {
			t.Errorf("Run() = %v, and Healthy() = %v while the handler hung", err, whileHanging)
		}
	})
}
