package integration

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// tap stands between one controller and both of its servers. It records the
// requests, and can hold back or refuse those to Kubernetes.
type tap struct {
	*world // a copy, whose controllers go through the tap

	// Watches deliver nothing while stall is locked.
	stall sync.RWMutex

	mu       sync.Mutex
	requests []string // as "METHOD URI"
	refusing func(*http.Request) bool
}

func (w *world) tap() *tap {
	tapped, cluster := *w, *w.cluster
	t := &tap{world: &tapped}
	tapped.cluster, tapped.url = &cluster, w.serve(t.recording(w.mux))

	target, err := url.Parse(cluster.Config.Host)
	w.must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval, proxy.ModifyResponse, proxy.ErrorLog = -1, t.stallWatch, log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(cluster.Config)
	w.must(err)
	cluster.Kubeconfig = filepath.Join(w.TempDir(), "kubeconfig")
	w.must(os.WriteFile(cluster.Kubeconfig, fmt.Appendf(nil, `{"current-context": "c",
		"contexts": [{"name": "c", "context": {"cluster": "c"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q}}]}`, w.serve(t.recording(proxy))), 0o600))
	return t
}

func (t *tap) recording(next http.Handler) http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		t.mu.Lock()
		t.requests = append(t.requests, r.Method+" "+r.RequestURI)
		refusing := t.refusing
		t.mu.Unlock()
		if refusing != nil && refusing(r) {
			rw.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(rw, r)
	})
}

// refuse answers 503 to the requests that match, or with nil to none. match may block.
func (t *tap) refuse(match func(*http.Request) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusing = match
}

// seen returns the requests so far that have this text.
func (t *tap) seen(text string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.requests), func(r string) bool { return !strings.Contains(r, text) })
}

// acts returns the requests so far that only a leader may make: any about the
// stack, and any write other than to the Lease.
func (t *tap) acts() []string {
	return slices.DeleteFunc(t.seen(""), func(r string) bool {
		harmless := isRead(r) || strings.Contains(r, "dryRun=") || strings.Contains(r, "/leases")
		return harmless && !strings.Contains(r, "/stacks/")
	})
}

func isRead(request string) bool { return strings.HasPrefix(request, "GET ") }

// awaitMore waits for n further requests that have this text.
func (t *tap) awaitMore(n int, text string) {
	t.Helper()
	want := len(t.seen(text)) + n
	t.eventually("more requests have "+text, func() bool { return len(t.seen(text)) >= want })
}

// stallWatches holds back what watches deliver, until resume is called.
func (t *tap) stallWatches() (resume func()) {
	t.stall.Lock()
	resume = sync.OnceFunc(t.stall.Unlock)
	t.Cleanup(resume)
	return resume
}

func (t *tap) stallWatch(reply *http.Response) error {
	if isWatch(reply.Request) {
		reply.Body = stalledBody{reply.Body, &t.stall}
	}
	return nil
}

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

type stalledBody struct {
	io.ReadCloser
	stall *sync.RWMutex
}

func (b stalledBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.stall.RLock()
	defer b.stall.RUnlock()
	return n, err
}
