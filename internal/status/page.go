package status

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/slipway-ci/slipway/internal/model/usage"
	"github.com/slipway-ci/slipway/internal/report/history"
)

//go:embed page.html usage.html page.css page.js
var assets embed.FS

// pageTemplate is parsed when it is first wanted, since most controllers are never looked at.
var pageTemplate = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{
		"age": age, "lasted": lasted, "ofCap": ofCap,
		"number": usage.Number, "money": money, "used": used, "saving": saving, "containerRows": containerRows,
	}
	return template.Must(template.New("page.html").Funcs(funcs).ParseFS(assets, "page.html", "usage.html"))
})

// rowsOnPage keeps the page quick however many jobs wait.
const rowsOnPage = 50

// stepsOnPage is how many of the costliest are listed.
const stepsOnPage = 10

// view is what the page shows: one job if Story is set, one build or step if Build or Step is, and otherwise everything.
type view struct {
	*State
	Query
	Error                        string
	Line, Flying, Failed, Strays folds
	// Build has the jobs of one.
	Build   Page[Job]
	Volumes Page[CacheVolume]
	Story   *Story
	Bars    []bar
	Step    *usage.Step
	Charts  []chart
	// Costs is nil if there is no history.
	Costs *history.Report
}

// bar is a span in the picture of a timeline. X and Width are in hundredths.
type bar struct {
	span
	X, Width float64
}

// routePage uses only the root and relative links, so the page works under any proxy's path.
func (s *Server) routePage(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", s.page)
	mux.Handle("GET /page.css", http.FileServerFS(assets))
	mux.Handle("GET /page.js", http.FileServerFS(assets))
}

func (s *Server) page(w http.ResponseWriter, r *http.Request) {
	v, code := s.current().view(r)
	var page bytes.Buffer
	if err := pageTemplate().Execute(&page, v); err != nil {
		Refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'")
	w.WriteHeader(code)
	_, _ = page.WriteTo(w) // the reader has gone
}

func (s *State) view(r *http.Request) (view, int) {
	q, err := queryOf(r)
	v := view{State: s, Query: q}
	if err != nil {
		v.Error = err.Error()
		return v, http.StatusBadRequest
	}
	if uuid := r.FormValue("job"); uuid != "" {
		v.Story, err = s.story(r.Context(), uuid)
		if err != nil {
			v.Error = err.Error()
			return v, http.StatusNotFound
		}
		v.Bars = barsOf(v.Story.spans(s.Time))
		if run := v.Story.Usage; run != nil {
			v.Charts = chartsOf(s.History.Pasts(run.Step), s.Time)
		}
		return v, http.StatusOK
	}
	if number, _ := strconv.Atoi(r.FormValue("build")); number > 0 {
		jobs, err := s.build(r.Context(), Ref{Pipeline: r.FormValue("pipeline"), Build: number})
		if err != nil {
			v.Error = err.Error()
			return v, http.StatusNotFound
		}
		v.Build = paged(q, jobs)
		return v, http.StatusOK
	}
	if name := r.FormValue("step"); name != "" && s.History != nil {
		v.Step = &usage.Step{Pipeline: r.FormValue("pipeline"), Name: name}
		v.Charts = chartsOf(s.History.Pasts(*v.Step), s.Time)
		return v, http.StatusOK
	}
	first := Query{Filter: q.Filter, Limit: rowsOnPage}
	q.Limit = rowsOnPage
	v.Line = s.folded(q, len(s.QueuePositions), s.waitingRow)
	v.Flying = s.folded(first, len(s.Flight), s.flightRow)
	v.Strays = s.folded(first, len(s.Left), s.unmatchedRow)
	failures, failureRow := s.failureRows()
	v.Failed = s.folded(first, failures, failureRow)
	v.Volumes = s.cacheVolumes(first)
	v.Costs = s.costliestSteps(q.Filter)
	return v, http.StatusOK
}

func (s *State) costliestSteps(filter string) *history.Report {
	if s.lacksHistory() != nil {
		return nil
	}
	q, _ := UsageQuery{By: "step", Filter: filter}.Parse() // which has nothing that can be wrong
	report := s.History.Report(s.Config, q, s.Time)
	report.Rows, report.Wastes = report.Rows[:min(len(report.Rows), stepsOnPage)], report.Wastes[:min(len(report.Wastes), 1)]
	return &report
}

func barsOf(spans []span) (bars []bar) {
	if len(spans) == 0 {
		return nil
	}
	start, last := spans[0].Time, spans[len(spans)-1]
	whole := max(last.Time.Add(last.Lasted).Sub(start), time.Millisecond).Seconds()
	for _, s := range spans {
		const thinnest = 0.4
		width := max(100*s.Lasted.Seconds()/whole, thinnest)
		bars = append(bars, bar{s, min(100*s.Time.Sub(start).Seconds()/whole, 100-width), width})
	}
	return bars
}
