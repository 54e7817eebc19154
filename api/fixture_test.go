package api

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"k8s.io/utils/clock"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const unknownJob = "00000000-0000-4000-8000-00000000dead"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a stand-in, and what it takes to connect to it.
type fixture struct {
	*testing.T
	bk      *standintest.Server
	handler http.Handler // the stand-in, unless a test wraps it
	cfg     Config
	opts    []Option
	logs    *observer.ObservedLogs
	// lostCalls is the end of the path of calls that get no reply, and lostAt when each was made.
	lostCalls string
	lostAt    []time.Time
}

// newFixture serves a stand-in on loopback, with a clock that skips every wait.
func newFixture(t *testing.T, source string, org standin.Options) *fixture {
	clk := skippingClock{testingclock.NewFakeClock(time.Now())}
	org.Clock = clk
	f := &fixture{T: t, bk: standintest.New(org), opts: []Option{WithClock(clk)}}
	f.handler = f.bk
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f.handler.ServeHTTP(w, r) }))
	t.Cleanup(func() {
		f.bk.SetFault(nil)
		server.Close()
	})
	f.configure(source, server.URL)
	return f
}

// newSimulation calls a stand-in with no network, for use under synctest.
func newSimulation(t *testing.T, source string, org standin.Options) *fixture {
	f := &fixture{T: t, bk: standintest.New(org)}
	f.opts = []Option{func(o *options) { o.transport = inProcess{f.bk} }}
	f.configure(source, "http://standin.invalid")
	return f
}

func (f *fixture) configure(source, url string) {
	f.cfg = DefaultConfig()
	f.cfg.Source = source
	f.cfg.AgentConfig.Endpoint, f.cfg.AgentToken = url+"/v3", standin.DefaultAgentToken
	f.cfg.GraphQLEndpoint, f.cfg.BuildkiteToken = url+"/graphql", standin.DefaultAPIToken
	f.cfg.Org = standin.DefaultOrg
}

func (f *fixture) tryConnect() (*Client, error) {
	core, logs := observer.New(zap.DebugLevel)
	f.logs = logs
	return Connect(f.Context(), zap.New(core), f.cfg, f.opts...)
}

func (f *fixture) connect() *Client {
	f.Helper()
	client, err := f.tryConnect()
	if err != nil {
		f.Fatalf("Connect() = %v", err)
	}
	return client
}

func (f *fixture) addJobs(n int) []string {
	uuids := make([]string, n)
	for i := range uuids {
		uuids[i] = f.bk.AddJob(standin.JobSpec{Command: "true"})
	}
	return uuids
}

func (f *fixture) listAll(client *Client) (jobs []*Job) {
	f.Helper()
	for page := (Page{More: true}); page.More; jobs = append(jobs, page.Jobs...) {
		var err error
		page, err = client.ListJobs(f.Context(), client.Queues()[0].Key, page.Cursor)
		if err != nil {
			f.Fatalf("ListJobs() = %v", err)
		}
	}
	return jobs
}

// failNext gives the next n calls to an endpoint the fault.
func (f *fixture) failNext(endpoint standin.Endpoint, n int, fault standintest.Fault) {
	last := f.bk.Calls(endpoint) + n
	f.bk.SetFault(func(call standintest.Call) standintest.Fault {
		if call.Endpoint == endpoint && call.Number <= last {
			return fault
		}
		return standintest.Fault{}
	})
}

// rewriteReplies passes the body of every reply through edit.
func (f *fixture) rewriteReplies(edit func(r *http.Request, body string) string) {
	f.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		f.bk.ServeHTTP(reply, r)
		w.WriteHeader(reply.Code)
		_, _ = w.Write([]byte(edit(r, reply.Body.String())))
	})
}

// eachBackEnd runs a test on each kind of organization that each back end serves.
func eachBackEnd(t *testing.T, test func(f *fixture)) {
	t.Run("stacks", func(t *testing.T) { test(newFixture(t, sourceStacks, standin.Options{})) })
	t.Run("graphql", func(t *testing.T) { test(newFixture(t, sourceGraphQL, standin.Options{})) })
	t.Run("graphql unclustered", func(t *testing.T) { test(newFixture(t, sourceGraphQL, standin.Options{Unclustered: true})) })
}

func (f *fixture) listEndpoint() standin.Endpoint {
	if f.cfg.Source == sourceStacks {
		return standin.StackList
	}
	return standin.GraphQL
}

func uuidsOf(jobs []*Job) (uuids []string) {
	for _, job := range jobs {
		uuids = append(uuids, job.UUID)
	}
	return uuids
}

// skippingClock jumps to the end of each wait.
type skippingClock struct{ *testingclock.FakeClock }

func (c skippingClock) NewTimer(d time.Duration) clock.Timer {
	timer := c.FakeClock.NewTimer(d)
	c.Step(d)
	return timer
}

// inProcess is a network with some latency.
type inProcess struct{ handler http.Handler }

func (n inProcess) RoundTrip(req *http.Request) (*http.Response, error) {
	const oneWay = 20 * time.Millisecond
	reply := httptest.NewRecorder()
	<-time.After(oneWay)
	n.handler.ServeHTTP(reply, req)
	<-time.After(oneWay)
	return reply.Result(), nil
}
