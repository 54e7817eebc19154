// Package standintest adds to the Buildkite stand-in what only tests need: a GraphQL API at /graphql, call counts and injected faults.
package standintest

import (
	"net/http"
	"sync"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// Server is a stand-in whose calls can be counted and made to fail.
type Server struct {
	*standin.Server
	routes  *http.ServeMux
	traffic traffic

	queryMu    sync.Mutex // held while a GraphQL query runs; guards the budgets
	orgBudget  budget
	userBudget budget
}

// New returns an organization with no jobs and no faults.
func New(opts standin.Options) *Server {
	s := &Server{Server: standin.New(opts), routes: http.NewServeMux()}
	s.orgBudget.limit = s.Options().Limits.OrgComplexity
	s.userBudget.limit = s.Options().Limits.UserComplexity

	graphQL := standin.Route{Pattern: "POST /graphql", Endpoint: standin.GraphQL, Handler: http.HandlerFunc(s.serveGraphQL)}
	for _, route := range append(s.Routes(), graphQL) {
		s.routes.Handle(route.Pattern, s.withFaults(route))
	}
	return s
}

// ServeHTTP answers a call to the Agent, Stacks or GraphQL API.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Date", s.Options().Clock.Now().UTC().Format(http.TimeFormat))
	s.routes.ServeHTTP(w, r)
}
