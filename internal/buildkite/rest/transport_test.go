package rest

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type connectionIndexKey struct{}

// testServer is an in-memory HTTP/2 server that counts its connections.
type testServer struct {
	transport           *Transport
	accepted, openCount atomic.Int32
}

// startTestServer passes handle the index of each request's connection, from 0.
func startTestServer(t *testing.T, handle func(w http.ResponseWriter, r *http.Request, connectionIndex int32)) *testServer {
	s := &testServer{transport: NewTransport()}
	server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 {
			t.Errorf("the request uses %s, expected HTTP/2", r.Proto)
		}
		handle(w, r, r.Context().Value(connectionIndexKey{}).(int32))
	}))
	server.EnableHTTP2 = true
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		s.openCount.Add(1)
		return context.WithValue(ctx, connectionIndexKey{}, s.accepted.Add(1)-1)
	}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			s.openCount.Add(-1)
		}
	}
	inMemory := server.Client().Transport.(*http.Transport)
	s.transport.template.Proxy, s.transport.template.TLSClientConfig = nil, inMemory.TLSClientConfig
	s.transport.template.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, _ := inMemory.DialTLSContext(ctx, network, address) // an in-memory dial cannot fail
		return conn.(*tls.Conn).NetConn(), nil
	}
	t.Cleanup(s.transport.CloseIdleConnections)
	return s
}

func (s *testServer) call(ctx context.Context, path string) error {
	request := Request{URL: "https://example.com" + path, Once: true}
	return NewClient(Options{Transport: s.transport, Timeout: 5 * time.Minute}).Do(ctx, request, nil)
}

func (s *testServer) expectConnections(t *testing.T, accepted, open int32) {
	t.Helper()
	synctest.Wait()
	if s.accepted.Load() != accepted || s.openCount.Load() != open {
		t.Errorf("%d connections were accepted and %d are open, expected %d and %d", s.accepted.Load(), s.openCount.Load(), accepted, open)
	}
}

func TestTimeoutReplacesConnection(t *testing.T) {
	for _, stalledPart := range []string{"headers", "body"} {
		for source, callerTimeout := range map[string]time.Duration{"http-timeout": time.Hour, "caller's deadline": time.Second} {
			t.Run(stalledPart+" until "+source, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					server := startTestServer(t, func(w http.ResponseWriter, r *http.Request, connectionIndex int32) {
						if connectionIndex > 0 {
							return
						}
						if stalledPart == "body" {
							_, _ = fmt.Fprint(w, "{")
							w.(http.Flusher).Flush()
						}
						<-r.Context().Done()
					})
					ctx, cancel := context.WithTimeout(t.Context(), callerTimeout)
					defer cancel()
					if err := server.call(ctx, "/"); err == nil {
						t.Fatal("the stalled call succeeded")
					}
					server.expectConnections(t, 1, 0)
					if err := server.call(t.Context(), "/"); err != nil {
						t.Errorf("the call after the timeout failed: %v", err)
					}
					server.expectConnections(t, 2, 1)
				})
			})
		}
	}
}

func TestTimeoutDoesNotInterruptConcurrentRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unblock := make(chan struct{})
		server := startTestServer(t, func(_ http.ResponseWriter, r *http.Request, _ int32) {
			if r.URL.Path == "/blocked" {
				<-unblock
			}
		})
		concurrentResult := make(chan error)
		go func() { concurrentResult <- server.call(t.Context(), "/blocked") }()
		server.expectConnections(t, 1, 1)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := server.call(ctx, "/blocked"); err == nil {
			t.Error("the blocked call succeeded")
		}
		if err := server.call(t.Context(), "/"); err != nil {
			t.Errorf("the call after the timeout failed: %v", err)
		}
		server.expectConnections(t, 2, 2)

		close(unblock)
		if err := <-concurrentResult; err != nil {
			t.Errorf("the concurrent call failed: %v", err)
		}
		server.expectConnections(t, 2, 1)
	})
}

func TestConnectionIsReusedWithoutTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cancelled, cancel := context.WithCancel(t.Context())
		server := startTestServer(t, func(_ http.ResponseWriter, r *http.Request, _ int32) {
			if r.URL.Path == "/cancel" {
				cancel()
				<-r.Context().Done()
			}
		})
		expired, stop := context.WithTimeout(t.Context(), 0)
		defer stop()
		if server.call(cancelled, "/cancel") == nil || server.call(expired, "/") == nil {
			t.Error("a call succeeded after its context ended")
		}
		if err := server.call(t.Context(), "/"); err != nil {
			t.Error(err)
		}
		server.expectConnections(t, 1, 1)
	})
}

// synctest.Test fails if a goroutine of the transport is left, or if the connection is never closed.
func TestStalledHandshakeLeaksNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		timeout     time.Duration
		isCancelled bool
		proxy       *url.URL
	}{
		"short http-timeout": {timeout: time.Second},
		"long http-timeout":  {timeout: time.Hour},
		"cancelled request":  {timeout: time.Hour, isCancelled: true},
		"proxy's CONNECT":    {timeout: time.Second, proxy: &url.URL{Scheme: "http", Host: "proxy.example.com"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				closed := make(chan struct{})
				transport := NewTransport()
				transport.template.Proxy = http.ProxyURL(tc.proxy)
				transport.template.DialContext = func(context.Context, string, string) (net.Conn, error) {
					clientEnd, serverEnd := net.Pipe()
					go func() {
						defer close(closed)
						if tc.isCancelled {
							cancel()
						}
						_, _ = io.Copy(io.Discard, serverEnd)
					}()
					return clientEnd, nil
				}
				client := NewClient(Options{Transport: transport, Timeout: tc.timeout})
				if err := client.Do(ctx, Request{URL: "https://example.com", Once: true}, nil); err == nil {
					t.Error("the call succeeded without a handshake")
				}
				<-closed
			})
		})
	}
}
