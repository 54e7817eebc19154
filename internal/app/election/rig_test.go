package election

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const leaseDuration = 15 * time.Second

var leases = coordinationv1.Resource("leases")

// storedLease is a Lease in an API server. Unlike client-go's fake, it refuses a write that is based on an old version.
type storedLease struct {
	mu      sync.Mutex
	record  record
	version int // 0 until it is created
}

func (s *storedLease) holder() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record.HolderIdentity
}

// leaseClient is one replica's connection to the Lease.
type leaseClient struct {
	lease    *storedLease
	identity string
	version  int         // the last that it read or wrote
	cutOff   atomic.Bool // the API server cannot be reached
}

var errCutOff = errors.New("connection refused")

func (c *leaseClient) Get(context.Context) (*record, []byte, error) {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	switch {
	case c.cutOff.Load():
		return nil, nil, errCutOff
	case c.lease.version == 0:
		return nil, nil, apierrors.NewNotFound(leases, "slipway")
	}
	c.version = c.lease.version
	raw, err := json.Marshal(c.lease.record)
	return new(c.lease.record), raw, err
}

func (c *leaseClient) Update(_ context.Context, r record) error {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	switch {
	case c.cutOff.Load():
		return errCutOff
	case c.version != c.lease.version:
		return apierrors.NewConflict(leases, "slipway", errors.New("the object has been modified"))
	}
	c.lease.version++
	c.lease.record, c.version = r, c.lease.version
	return nil
}

func (c *leaseClient) Create(ctx context.Context, r record) error { return c.Update(ctx, r) }
func (c *leaseClient) Identity() string                           { return c.identity }
func (c *leaseClient) Describe() string                           { return "ci/slipway" }
func (c *leaseClient) RecordEvent(string)                         {}

// replica is a candidate that is campaigning.
type replica struct {
	*Candidate
	client  *leaseClient
	logs    *observer.ObservedLogs
	elected chan struct{}
	// stop ends the campaign, if it still runs, and returns its error.
	stop func() error
}

func (s *storedLease) campaign(t *testing.T, identity string) *replica {
	core, logs := observer.New(zap.InfoLevel)
	r := &replica{client: &leaseClient{lease: s, identity: identity}, logs: logs, elected: make(chan struct{})}
	logger, periods := zap.New(core), timing{leaseDuration}
	r.Candidate = &Candidate{log: logger, timing: periods, lock: newLock(logger, periods, r.client)}

	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() {
		result <- r.Campaign(ctx, func(ctx context.Context) error {
			close(r.elected)
			<-ctx.Done()
			return nil
		})
	}()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	t.Cleanup(func() { _ = r.stop() })
	return r
}

// lead starts a replica and waits until it is elected.
func (s *storedLease) lead(t *testing.T, identity string) *replica {
	r := s.campaign(t, identity)
	<-r.elected
	return r
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func answerOK(*http.Request) (*http.Response, error) { return httptest.NewRecorder().Result(), nil }

// passes reports whether a request gets through a transport.
func passes(ctx context.Context, transport http.RoundTripper, method, target string) bool {
	response, err := transport.RoundTrip(httptest.NewRequestWithContext(ctx, method, target, nil))
	if err != nil {
		return false
	}
	return response.Body.Close() == nil
}

func (r *replica) mayWrite() bool {
	return passes(context.Background(), r.FenceWrites(transportFunc(answerOK)), http.MethodPost, "/jobs")
}
