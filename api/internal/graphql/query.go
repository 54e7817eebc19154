package graphql

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	genqlient "github.com/Khan/genqlient/graphql"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// ErrTokenRefused means that the API token cannot be used for GraphQL.
const ErrTokenRefused = rest.Refusal("the API token in buildkite-token was refused")

// GraphQL errors have no codes, so their text is all there is to go by.
var (
	aboutToken   = regexp.MustCompile(`(?i)access token|api token|authenticat|unauthori[sz]ed`)
	aboutAbsence = regexp.MustCompile(`(?i)not found|no \w+ found|could(n't| not) find`)
)

// query is a genqlient.Client that pays for its request from the budget.
type query struct {
	backend *Backend
	expense expense
	// partial accepts data that comes with errors.
	partial bool
}

// spending returns the client for a query that costs at most so many points.
func (b *Backend) spending(cost int, p pace) query {
	return query{backend: b, expense: expense{budget: b.budget, cost: cost, pace: p}}
}

func (q query) MakeRequest(ctx context.Context, req *genqlient.Request, resp *genqlient.Response) error {
	var reply struct {
		Data   *json.RawMessage
		Errors []struct{ Message string }
	}
	var usable bool
	token := q.backend.cfg.Token()
	verify := func() error {
		unusable := decodeData(reply.Data, resp.Data)
		usable = unusable == nil
		for _, failure := range reply.Errors {
			// A field that failed is null, which would read as "no such thing".
			if !usable || !aboutAbsence.MatchString(failure.Message) {
				return queryError(rest.Quote(failure.Message, token))
			}
		}
		return rest.Transient(unusable)
	}
	err := q.backend.caller.Do(ctx, rest.Request{
		Method: http.MethodPost, URL: q.backend.cfg.Endpoint, Scheme: "Bearer", Token: token, JSON: req, Gate: q.expense, Verify: verify,
	}, &reply)
	switch {
	case usable && q.partial:
		return nil // any errors have still counted against the connection's health
	case rest.IsRefused(err) && !errors.Is(err, ErrTokenRefused):
		return fmt.Errorf("%w: %w", ErrTokenRefused, err)
	default:
		return err
	}
}

// verifier is a query's data that can tell whether it is whole.
type verifier interface {
	verify() error
}

func decodeData(raw *json.RawMessage, data any) error {
	if raw == nil {
		return errors.New("the reply has no data")
	}
	if err := json.Unmarshal(*raw, data); err != nil {
		return fmt.Errorf("decoding the reply: %w", err)
	}
	if data, ok := data.(verifier); ok {
		return data.verify()
	}
	return nil
}

func queryError(message string) error {
	if aboutToken.MatchString(message) {
		return fmt.Errorf("%w: %s", ErrTokenRefused, message)
	}
	return rest.Transient(fmt.Errorf("the query failed: %s", message))
}
