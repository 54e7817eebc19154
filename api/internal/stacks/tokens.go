package stacks

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// TokenLife is what Buildkite gives a token unless it is asked for another.
const TokenLife = 15 * time.Minute

// IssueTokens returns a token for each job that Buildkite will give one. None outlives its job's reservation.
func (s *Stack) IssueTokens(ctx context.Context, uuids []string) (map[string]string, error) {
	tokens := make(map[string]string, len(uuids))
	for batch := range slices.Chunk(uuids, maxBatch) {
		request := struct {
			UUIDs []string `json:"job_uuids"`
		}{batch}
		var reply struct {
			Tokens []struct {
				UUID  string `json:"job_uuid"`
				Value string `json:"job_acquisition_token"`
			} `json:"job_acquisition_tokens"`
			NotIssued []string `json:"not_issued"`
		}
		req := rest.Request{Method: http.MethodPost, JSON: request, Gate: s.scopes.tokens}
		req.Verify = func() error { return expect(reply.Tokens != nil || reply.NotIssued != nil, "a list of tokens") }
		if err := s.call(ctx, "job-acquisition-tokens", req, &reply); err != nil {
			return nil, err
		}
		for _, token := range reply.Tokens {
			tokens[token.UUID] = token.Value
		}
	}
	return tokens, nil
}
