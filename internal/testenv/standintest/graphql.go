package standintest

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"sync"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/standintest/graphql"
)

const (
	maxQueryDepth = 15
	maxPageSize   = 500
)

//go:embed schema.graphql
var schemaText string

// Schema returns the part of Buildkite's schema that the Server implements.
var Schema = sync.OnceValue(func() *ast.Schema {
	return gqlparser.MustLoadSchema(&ast.Source{Name: "schema.graphql", Input: schemaText})
})

// object is a JSON object in a reply.
type object = map[string]any

// reply is an answer yet to be sent.
type reply struct {
	status int
	header map[string]string
	body   object
}

func (r reply) send(w http.ResponseWriter) {
	for name, value := range r.header {
		w.Header().Set(name, value)
	}
	standin.Send(w, r.status, r.body)
}

func (s *Server) serveGraphQL(w http.ResponseWriter, r *http.Request) { s.graphQL(r).send(w) }

func (s *Server) graphQL(r *http.Request) reply {
	if r.Header.Get("Authorization") != "Bearer "+s.Options().APIToken {
		return graphQLError(http.StatusUnauthorized, "Please supply a valid API access token")
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return graphQLError(http.StatusBadRequest, "the Content-Type must be application/json")
	}
	var body graphql.Request
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return graphQLError(http.StatusBadRequest, "decoding the body: %v", err)
	}
	query, requested, err := s.prepareQuery(body)

	s.queryMu.Lock()
	defer s.queryMu.Unlock()
	now := s.Options().Clock.Now()
	s.orgBudget.refresh(now)
	s.userBudget.refresh(now)

	var answer reply
	var actual int
	if err != nil {
		answer = graphQLError(http.StatusOK, "%v", err)
	} else {
		answer, actual = s.runQuery(query, requested, r.Header.Get("Buildkite-Include-Query-Stats") == "true")
	}
	answer.header = map[string]string{
		"RateLimit-Complexity-Requested": strconv.Itoa(requested),
		"RateLimit-Complexity-Actual":    strconv.Itoa(actual),
	}
	s.orgBudget.describe(answer.header, "RateLimit", now)
	s.userBudget.describe(answer.header, "RateLimit-User", now)
	return answer
}

func (s *Server) prepareQuery(body graphql.Request) (query *graphql.Query, requested int, err error) {
	query, err = graphql.Prepare(Schema(), body)
	if err != nil {
		return nil, 0, err
	}
	requested, err = query.Cost(graphql.Limits{
		Depth: maxQueryDepth, Complexity: s.Options().Limits.QueryComplexity, PageSize: maxPageSize,
	})
	return query, requested, err
}

// runQuery charges for a query after running it. One that overdraws a budget is
// paid for and still refused.
func (s *Server) runQuery(query *graphql.Query, requested int, withStats bool) (answer reply, actual int) {
	if refusal, refused := s.overBudget(1); refused {
		return refusal, 0
	}
	root := s.queryRoot()
	if query.IsMutation() {
		root = s.mutationRoot()
	}
	result := query.Execute(root)
	s.orgBudget.spent += result.Cost
	s.userBudget.spent += result.Cost
	if refusal, refused := s.overBudget(0); refused && !query.IsMutation() {
		return refusal, result.Cost
	}

	body := object{"data": result.Data}
	if len(result.Errors) > 0 {
		body["errors"] = result.Errors
	}
	if withStats {
		body["stats"] = object{"requestedComplexity": requested, "actualComplexity": result.Cost}
	}
	return reply{status: http.StatusOK, body: body}, result.Cost
}

// overBudget refuses unless both budgets have the needed points left.
func (s *Server) overBudget(needed int) (refusal reply, refused bool) {
	owner, b := "organization", s.orgBudget
	if b.spent+needed <= b.limit {
		owner, b = "user", s.userBudget
	}
	if b.spent+needed <= b.limit {
		return reply{}, false
	}
	return graphQLError(http.StatusTooManyRequests,
		"Your %s has exceeded the limit of %d complexity points. Please try again in %d seconds.",
		owner, b.limit, standin.WholeSeconds(b.resetAt.Sub(s.Options().Clock.Now()))), true
}

func graphQLError(status int, format string, args ...any) reply {
	return reply{status: status, body: object{"errors": []graphql.Error{{Message: fmt.Sprintf(format, args...)}}}}
}
