// Package standin plays Buildkite, so that Slipway and the real agent can run
// with no account: the Agent and Stacks APIs under /v3. Package standintest
// adds GraphQL and faults for tests.
//
// It is as strict as the documented service. Where Buildkite documents nothing,
// it gives the answer that a careless client would suffer from.
//
// A Server starts no goroutine. Whatever time does to a job (an expiry, a
// timeout, a lost agent) is applied by the next call that could observe it.
package standin

import (
	"net/http"
	"sync"
	"uuid"

	"github.com/slipway-ci/slipway/internal/util/uuidv5"
)

// Server is one Buildkite organization. Serve it over HTTP, and drive and
// inspect it through its methods, which are safe for concurrent use.
type Server struct {
	opts    Options
	orgUUID string
	routes  *http.ServeMux

	mu         sync.Mutex // take it with lock
	sequence   int        // orders events that share a timestamp
	queues     []*Queue   // the first is the default queue
	jobs       []*job     // oldest first
	jobsByUUID map[string]*job
	deadlines  deadlines
	builds     map[string]*build // by UUID
	stacks     map[string]*stack // by key
	agents     map[string]*agent // by access token
	tokens     map[string]acquisitionToken
	windows    map[windowKey]*window

	tokenLimits TokenLimits
}

// New returns an organization with no jobs.
func New(opts Options) *Server {
	opts = opts.withDefaults()
	s := &Server{
		opts:       opts,
		orgUUID:    derivedUUID("organization", opts.Org),
		jobsByUUID: map[string]*job{},
		builds:     map[string]*build{},
		stacks:     map[string]*stack{},
		agents:     map[string]*agent{},
		tokens:     map[string]acquisitionToken{},
		windows:    map[windowKey]*window{},
	}
	for _, key := range opts.Queues {
		s.ensureQueue(key)
	}
	s.routes = http.NewServeMux()
	for _, route := range s.Routes() {
		s.routes.Handle(route.Pattern, route.Handler)
	}
	return s
}

// Options returns the options in force, defaults included.
func (s *Server) Options() Options { return s.opts }

// OrgUUID returns the UUID of the organization.
func (s *Server) OrgUUID() string { return s.orgUUID }

// ServeHTTP answers a call to the Agent or Stacks API.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.routes.ServeHTTP(w, r)
}

// lock takes the lock and brings every job up to the present. It returns the
// unlock, for `defer s.lock()()`.
func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	s.applyDeadlines()
	return s.mu.Unlock
}

func (s *Server) nextSequence() int {
	s.sequence++
	return s.sequence
}

// derivedUUID gives a named thing an id that needs no storing.
func derivedUUID(kind, name string) string {
	return uuidv5.New(uuid.Nil(), kind+"/"+name).String()
}
