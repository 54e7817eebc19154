package election

import (
	"context"
	"io"
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// Fence returns a transport that sends nothing unless this replica leads.
func (c *Candidate) Fence(next http.RoundTripper) http.RoundTripper {
	return fence{c, next}
}

type fence struct {
	candidate *Candidate
	next      http.RoundTripper
}

func (f fence) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := f.candidate.lock.check(); err != nil {
		return nil, refuse(req, err)
	}
	return f.next.RoundTrip(req)
}

func (f fence) CloseIdleConnections() { utilnet.CloseIdleConnectionsFor(f.next) }

// FenceWrites returns a transport for Kubernetes that fences all but reads and
// dry runs, and whose writes Resign waits for.
func (c *Candidate) FenceWrites(next http.RoundTripper) http.RoundTripper {
	return writeFence{fence{c, next}}
}

type writeFence struct{ fence }

func (f writeFence) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet || req.URL.Query().Has("dryRun") {
		return f.next.RoundTrip(req)
	}
	if err := req.Context().Err(); err != nil {
		return nil, refuse(req, err)
	}
	if !f.candidate.writes.TryRLock() {
		return nil, refuse(req, errNotRenewed)
	}
	defer f.candidate.writes.RUnlock()
	return f.sendUncancelled(req)
}

// sendUncancelled sends a request that obeys its deadline but ignores cancellation. A write that was cancelled at shutdown could still
// land after the next leader has counted the Jobs.
func (f writeFence) sendUncancelled(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithoutCancel(req.Context()), context.CancelFunc(func() {})
	if deadline, ok := req.Context().Deadline(); ok {
		ctx, cancel = context.WithDeadline(ctx, deadline)
	}
	resp, err := f.fence.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	resp.Body = cancelOnClose{resp.Body, cancel}
	return resp, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}

// refuse closes the body, as a transport must.
func refuse(req *http.Request, err error) error {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return err
}
