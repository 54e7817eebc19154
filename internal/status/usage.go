package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ci/slipway/internal/report/history"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// UsageQuery is a [history.Query] as it is typed. What is empty has a default.
type UsageQuery struct{ By, Since, Filter string }

// The defaults of a UsageQuery.
const (
	DefaultUsageBy    = "pipeline"
	DefaultUsageSince = "7d"
)

// Parse names the parameter that is wrong at the start of its error.
func (q UsageQuery) Parse() (history.Query, error) {
	by := strings.ToLower(cmp.Or(q.By, DefaultUsageBy))
	if !slices.Contains(history.Groupings, by) {
		return history.Query{}, fmt.Errorf("by: expected one of %s, found %.20q", strings.Join(history.Groupings, ", "), q.By)
	}
	since, err := decode.ParseDuration(cmp.Or(q.Since, DefaultUsageSince))
	if err != nil || since < time.Second || since > history.Kept {
		return history.Query{}, fmt.Errorf("since: expected a time of at most 30d, such as 7d or 12h, found %.20q", q.Since)
	}
	return history.Query{By: by, Since: since, Filter: q.Filter}, nil
}

func (s *Server) usage(w http.ResponseWriter, r *http.Request) {
	q, err := UsageQuery{By: r.FormValue("by"), Since: r.FormValue("since"), Filter: r.FormValue("filter")}.Parse()
	if err != nil {
		Refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	state := s.current()
	if err := state.lacksHistory(); err != nil {
		Refuse(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	reply(w, http.StatusOK, state.History.Report(state.Config, q, state.Time))
}

func (s *State) lacksHistory() error {
	switch {
	case s.History == nil:
		return errors.New("this controller has measure-usage: false, and so keeps no history")
	case !s.History.IsLoaded():
		return errors.New("the history of usage has not been loaded yet; if this lasts, the controller's log says why")
	}
	return nil
}

// Usage reads a report of what has been used.
func (c Client) Usage(ctx context.Context, q UsageQuery) (report history.Report, err error) {
	err = get(ctx, c, "usage?"+url.Values{"by": {q.By}, "since": {q.Since}, "filter": {q.Filter}}.Encode(), &report)
	return report, err
}
