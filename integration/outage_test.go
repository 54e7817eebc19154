package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"uuid"

	batchv1 "k8s.io/api/batch/v1"
	kuberest "k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// oneSlot makes a slot that leaks stop the next job.
const oneSlot = "max-in-flight: 1\njob-creation-concurrency: 5\npoll-interval: 200ms\ndefault-checkout-params: {skip: true}\n"

func TestOutagesOfBuildkite(t *testing.T) {
	w := newControlPlaneWorld(t)
	staysSmall := w.startWatched(oneSlot + "http-timeout: 500ms")

	// The list goes last, so that the controller has a backlog to fret over.
	w.buildkite.SetFault(failCalls(func(call standintest.Call) bool { return call.Endpoint != standin.StackList }))
	var backlog []string
	for range 1000 {
		backlog = append(backlog, w.step("true", ""))
	}
	w.eventually("it has seen the backlog", func() bool { return w.buildkite.Calls(standin.StackGetJob) > 0 })

	for _, fault := range []standintest.Fault{
		{Status: http.StatusInternalServerError},
		{Status: http.StatusTooManyRequests, RetryAfter: time.Second},
		{Hang: true},
		{Truncate: true},
		{NotJSON: true},
	} {
		var calls atomic.Int32
		w.buildkite.SetFault(func(standintest.Call) standintest.Fault { calls.Add(1); return fault })
		w.eventually(fmt.Sprintf("many calls have met %+v", fault), func() bool { staysSmall(); return calls.Load() >= 15 })
	}

	for _, uuid := range backlog[2:] {
		w.buildkite.Cancel(uuid)
	}
	w.buildkite.SetFault(nil)
	w.passesOnce(backlog[0], backlog[1], w.step("true", ""))
	staysSmall()
}

func TestListThatNeverEnds(t *testing.T) {
	// Kept, these pages would be twice the memory that the controller may use.
	const pages, pageSize, jobBytes = 32, 500, 4 << 10
	w := newControlPlaneWorld(t)
	var served atomic.Int32
	w.mux.HandleFunc("GET /v3/stacks/{stack}/scheduled-jobs", func(rw http.ResponseWriter, r *http.Request) {
		if served.Load() == pages {
			w.buildkite.ServeHTTP(rw, r)
			return
		}
		var jobs []map[string]any
		for range pageSize {
			jobs = append(jobs, map[string]any{
				"id": uuid.New().String(), "scheduled_at": time.Now(), "agent_query_rules": []string{},
				"build": map[string]any{"branch": strings.Repeat("b", jobBytes)},
			})
		}
		rw.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(rw).Encode(map[string]any{
			"jobs": jobs, "cluster_queue": map[string]any{"dispatch_paused": true},
			"page_info": map[string]any{"has_next_page": true, "end_cursor": fmt.Sprint("page", served.Add(1))},
		})
	})

	staysSmall := w.startWatched(oneSlot + "work-queue-limit: 500")
	w.eventually("it has read every page", func() bool { staysSmall(); return served.Load() == pages })
	w.passesOnce(w.queue(standin.JobSpec{Command: "true", Priority: 1}))
}

func TestBadJobsStopNoOther(t *testing.T) {
	w := newControlPlaneWorld(t)
	ahead := func(spec standin.JobSpec) string { spec.Priority = 1; return w.queue(spec) }
	withSettings := func(settings string) string {
		return ahead(standin.JobSpec{Command: "true", Plugins: fmt.Sprintf(`[{%q: %s}]`, plugin.Source, settings)})
	}
	garbled := ahead(standin.JobSpec{Command: "true"})
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault { return standintest.Fault{NotJSON: call.Job == garbled} })
	malformed, deep := withSettings(`{"podSpec": `), withSettings(strings.Repeat("[", 100_000))
	large := withSettings(strconv.Quote(strings.Repeat("x", 1<<20)))
	huge := ahead(standin.JobSpec{Command: "true", Env: map[string]string{"HUGE": strings.Repeat("x", rest.MaxReplyBytes)}})
	sound := w.step("true", "")
	w.start(oneSlot)

	w.passesOnce(sound)
	w.endsWith(malformed, -1, "BUILDKITE_PLUGINS cannot be read")
	w.endsWith(deep, -1, fmt.Sprintf("nested more than %d levels deep", decode.MaxDepth))
	w.endsWith(large, -1, "the limit is 1048576")
	w.endsWith(huge, -1, "Make its command, env and plugins smaller")
	w.buildkite.SetFault(nil)
	w.passesOnce(garbled)
}

func TestOutagesOfTheAPIServer(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]apiFault{
		"5xx":       answerWith(http.StatusServiceUnavailable),
		"429":       answerWith(http.StatusTooManyRequests),
		"hang":      hang,
		"not JSON":  answerWith(http.StatusOK),
		"truncated": truncate,
	} {
		t.Run(name, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			apiServer := w.proxyAPIServer()
			staysSmall := w.startWatched(oneSlot)

			var created, watched atomic.Bool
			apiServer.set(func(rw http.ResponseWriter, r *http.Request, upstream http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/jobs") {
					created.CompareAndSwap(false, r.Method == http.MethodPost)
					watched.CompareAndSwap(false, r.Method == http.MethodGet)
				}
				fault(rw, r, upstream)
			})
			first, second := w.step("true", ""), w.step("true", "")
			w.eventually("a create and a read have failed", func() bool { staysSmall(); return created.Load() && watched.Load() })
			apiServer.set(nil)

			w.passesOnce(first, second)
			if jobs := w.jobsOf(first); len(jobs) != 1 {
				t.Errorf("the job has %d Jobs, want 1", len(jobs))
			}
			staysSmall()
		})
	}
}

func TestWatchesThatAlwaysExpire(t *testing.T) {
	w := newControlPlaneWorld(t)
	apiServer := w.proxyAPIServer()
	staysSmall := w.startWatched(oneSlot)
	apiServer.set(func(rw http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.FormValue("watch") != "true" || r.FormValue("sendInitialEvents") == "true" {
			upstream.ServeHTTP(rw, r)
			return
		}
		rw.Header().Set("Content-Type", "application/json")
		const expired = `{"type": "ERROR",
			"object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`
		_, _ = io.WriteString(rw, expired)
	})
	w.passesOnce(w.step("true", ""), w.step("true", ""))
	staysSmall()
}

func TestPodLeftRunningAfterAnOutage(t *testing.T) {
	w := newWorld(t)
	w.replaceBuildkite(standin.Options{LostAfter: 5 * time.Second})
	// A job that is known to have an agent is asked about only once a minute.
	w.buildkite.SetFault(failCalls(func(call standintest.Call) bool { return call.Endpoint == standin.StackGetStates }))
	w.start(oneSlot + "job-cancel-checker-poll-interval: 1s")
	stranded := w.step("sleep 3600", "")
	w.awaitState(stranded, standin.Running)
	next := w.step("true", "")

	w.buildkite.SetFault(failCalls(func(standintest.Call) bool { return true }))
	w.eventually("Buildkite gives the agent up", func() bool { return w.buildkite.Job(stranded).Over() })
	// The agent never hears of that.
	w.buildkite.SetFault(failCalls(func(call standintest.Call) bool { return call.Job == stranded && call.Stack == "" }))

	w.awaitJob(stranded, batchv1.JobFailed)
	w.eventually("the pod is gone", func() bool { return len(w.podsOf(stranded)) == 0 })
	w.passesOnce(next)
}

func TestJobThatIsOfferedAgain(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.start(oneSlot)
	uuid := w.step("true", "")
	w.passesOnce(uuid)
	w.awaitJob(uuid, batchv1.JobComplete)

	w.replaceBuildkite(standin.Options{})
	w.passesOnce(w.queue(standin.JobSpec{UUID: uuid, Command: "true"}))
	if jobs := w.jobsOf(uuid); len(jobs) != 2 {
		t.Errorf("the job has %d Jobs, want the old one and a new one", len(jobs))
	}
}

func TestCrashBetweenReservingAndCreating(t *testing.T) {
	const config = oneSlot + "reservation-expiry-seconds: 3600"
	w := newControlPlaneWorld(t)
	apiServer := w.proxyAPIServer()
	crashed := w.start(config)
	apiServer.set(hang)
	uuid := w.step("true", "")
	w.awaitState(uuid, standin.Reserved)
	crashed.kill()
	apiServer.set(nil)

	w.start(config)
	transitions := w.passes(uuid).Transitions
	if reserved, next := transitions[1], transitions[2]; next.State != standin.Scheduled || next.At.Sub(reserved.At) > 30*time.Second {
		t.Errorf("transitions = %v, want the job offered again within 30s of its reservation", transitions)
	}
}

func failCalls(match func(standintest.Call) bool) func(standintest.Call) standintest.Fault {
	return func(call standintest.Call) (fault standintest.Fault) {
		if match(call) {
			fault.Status = http.StatusServiceUnavailable
		}
		return fault
	}
}

// replaceBuildkite puts one that knows nothing at the same address, once.
func (w *world) replaceBuildkite(options standin.Options) {
	w.buildkite = standintest.New(options)
	w.mux.Handle("/v3/", w.buildkite)
}

// startWatched starts a controller, and returns a check that its /metrics show it has not swollen.
func (w *world) startWatched(config string) (staysSmall func()) {
	// The collector's goal is twice the live heap, and unlike the heap has no garbage in it.
	const mostNewGoroutines, highestHeapGoal = 100, 64 << 20
	port := w.freePort()
	w.start(config + "\nprometheus-port: " + port)
	read := func() (goroutines, heapGoal float64) {
		metrics := w.get("http://127.0.0.1:" + port + "/metrics")
		return w.gauge(metrics, "go_goroutines"), w.gauge(metrics, "go_memstats_next_gc_bytes")
	}
	atStart, _ := read()
	return func() {
		w.Helper()
		if goroutines, heapGoal := read(); goroutines > atStart+mostNewGoroutines || heapGoal > highestHeapGoal {
			w.Fatalf("the controller has %.0f goroutines, up from %.0f, and a heap goal of %.0f MiB", goroutines, atStart, heapGoal/(1<<20))
		}
	}
}

func (w *world) gauge(metrics, name string) float64 {
	match := regexp.MustCompile(`(?m)^` + name + ` (.+)$`).FindStringSubmatch(metrics)
	if match == nil {
		w.Fatalf("/metrics lacks %s", name)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	w.must(err)
	return value
}

// An apiFault answers in place of the real API server.
type apiFault func(rw http.ResponseWriter, r *http.Request, upstream http.Handler)

// answerWith is a load balancer's error page.
func answerWith(status int) apiFault {
	return func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		rw.Header().Set("Content-Type", "text/html")
		rw.Header().Set("Retry-After", "1")
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, "<html>Something went wrong</html>")
	}
}

func hang(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body) // until then, the server does not notice a client that leaves
	<-r.Context().Done()
}

// truncate lets the request take effect, and breaks off its reply.
func truncate(rw http.ResponseWriter, r *http.Request, upstream http.Handler) {
	upstream.ServeHTTP(halfWriter{rw}, r)
}

type halfWriter struct{ http.ResponseWriter }

func (h halfWriter) Write(data []byte) (int, error) {
	_, _ = h.ResponseWriter.Write(data[:len(data)/2])
	_ = http.NewResponseController(h.ResponseWriter).Flush()
	panic(http.ErrAbortHandler)
}

// apiProxy stands between one world's controllers and the API server, which other tests share.
type apiProxy struct {
	server *httptest.Server
	fault  atomic.Pointer[apiFault]
}

// proxyAPIServer has the controllers that start from now on go through a proxy.
func (w *world) proxyAPIServer() *apiProxy {
	target, err := url.Parse(w.cluster.Config.Host)
	w.must(err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.Transport, err = kuberest.TransportFor(w.cluster.Config)
	w.must(err)
	upstream.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

	p := &apiProxy{}
	p.fault.Store(new(apiFault))
	p.server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if fault := *p.fault.Load(); fault != nil {
			fault(rw, r, upstream)
		} else {
			upstream.ServeHTTP(rw, r)
		}
	}))
	w.Cleanup(p.server.Close)

	w.cluster.Kubeconfig = filepath.Join(w.TempDir(), "kubeconfig")
	w.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: p.server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, w.cluster.Kubeconfig))
	return p
}

// set starts a fault, or with nil ends it. Either breaks off the requests under way, watches included.
func (p *apiProxy) set(fault apiFault) {
	p.fault.Store(&fault)
	p.server.CloseClientConnections()
}
