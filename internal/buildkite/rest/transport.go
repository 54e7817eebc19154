package rest

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// maxIdleConns is enough to reuse the connections of all concurrent job fetches, where there is no HTTP/2.
	maxIdleConns = 300
	// net/http continues a dial and a TLS handshake after their request is cancelled, so each needs its own timeout.
	dialTimeout, tlsHandshakeTimeout = 30 * time.Second, 10 * time.Second
)

// Transport replaces its connections after a request times out. net/http alone would reuse an HTTP/2 connection that
// answers pings but delivers no response, and every retry would then time out on it.
//
// Requests in flight are not interrupted: the old connections are closed when the last of those has ended.
type Transport struct {
	template *http.Transport

	mu sync.Mutex
	// pool serves new requests. It is nil before the first request and after a timeout.
	pool *connectionPool
}

// NewTransport returns the default transport, which honours the usual proxy variables.
func NewTransport() *Transport {
	return &Transport{template: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: tlsHandshakeTimeout,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: maxIdleConns,
		IdleConnTimeout:     90 * time.Second,
		// Pings detect a dead connection while it is idle, before a request has to time out on it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}}
}

// RoundTrip implements [http.RoundTripper]. The request is in flight until the response's body is closed.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	wasExpired := isPastDeadline(ctx) // such a request says nothing about the connections
	pool := t.acquirePool()
	release := sync.OnceFunc(func() { t.releasePool(pool, !wasExpired && isPastDeadline(ctx)) })
	resp, err := pool.transport.RoundTrip(req)
	if err != nil {
		release()
		return nil, err
	}
	resp.Body = releasingBody{resp.Body, release}
	return resp, nil
}

// CloseIdleConnections releases the connections kept for later calls.
func (t *Transport) CloseIdleConnections() {
	t.mu.Lock()
	pool := t.pool
	t.mu.Unlock()
	if pool != nil {
		pool.transport.CloseIdleConnections()
	}
}

// isPastDeadline does not use ctx.Err, since http.Client's Timeout can cancel a request before ctx expires.
func isPastDeadline(ctx context.Context) bool {
	deadline, hasDeadline := ctx.Deadline()
	return hasDeadline && !time.Now().Before(deadline)
}

func (t *Transport) acquirePool() *connectionPool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pool == nil {
		t.pool = newConnectionPool(t.template)
	}
	t.pool.requestCount++
	return t.pool
}

func (t *Transport) releasePool(pool *connectionPool, timedOut bool) {
	t.mu.Lock()
	pool.requestCount--
	if timedOut && t.pool == pool {
		t.pool = nil
	}
	isDrained := t.pool != pool && pool.requestCount == 0
	t.mu.Unlock()
	if isDrained {
		pool.closeConnections()
		pool.transport.CloseIdleConnections() // which also cancels the dials in progress
	}
}

// connectionPool is an http.Transport whose connections can be closed in any state.
type connectionPool struct {
	transport        *http.Transport
	closeConnections context.CancelFunc
	requestCount     int // guarded by Transport.mu
}

func newConnectionPool(template *http.Transport) *connectionPool {
	lifetime, cancel := context.WithCancel(context.Background())
	pool := &connectionPool{transport: template.Clone(), closeConnections: cancel}
	pool.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := template.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return pooledConn{conn, context.AfterFunc(lifetime, func() { _ = conn.Close() })}, nil
	}
	return pool
}

type pooledConn struct {
	net.Conn
	unregister func() bool
}

func (c pooledConn) Close() error {
	c.unregister()
	return c.Conn.Close()
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
