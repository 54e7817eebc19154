package status

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// stateLife is how long a State is cached, so that no number of readers can slow the limiter.
	stateLife = time.Second

	defaultLimit, mostLimit = 100, 1000
)

// Server answers for a leader.
type Server struct {
	read func() *State

	mu     sync.Mutex
	state  *State
	readAt time.Time
}

// NewServer returns the handler of the API and the page.
func NewServer(read func() *State) http.Handler {
	s := &Server{read: read}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/overview", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, s.current().Overview) })
	mux.Handle("GET /api/v1/tenants", list(s, func(state *State, q Query) Page[Tenant] { return paged(q, state.Tenants) }))
	mux.Handle("GET /api/v1/warm-pods", list(s, func(state *State, q Query) Page[WarmPod] { return paged(q, state.Warm) }))
	mux.Handle("GET /api/v1/caches", list(s, (*State).cacheVolumes))
	mux.Handle("GET /api/v1/waiting", list(s, (*State).waiting))
	mux.Handle("GET /api/v1/unmatched", list(s, (*State).unmatched))
	mux.Handle("GET /api/v1/in-flight", list(s, (*State).inFlight))
	mux.Handle("GET /api/v1/failures", list(s, (*State).failures))
	mux.HandleFunc("GET /api/v1/usage", s.usage)
	mux.HandleFunc("GET /api/v1/jobs/{uuid}", s.job)
	mux.HandleFunc("GET /api/v1/builds/{pipeline}/{number}", s.build)
	mux.HandleFunc("GET /api/", func(w http.ResponseWriter, _ *http.Request) { Refuse(w, http.StatusNotFound, "there is no such route") })
	s.routePage(mux)
	return mux
}

func (s *Server) current() *State {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.readAt) >= stateLife {
		s.state = s.read()
		s.readAt = time.Now()
	}
	return s.state
}

func list[T any](s *Server, page func(*State, Query) Page[T]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if q, err := queryOf(r); err != nil {
			Refuse(w, http.StatusBadRequest, err.Error())
		} else {
			reply(w, http.StatusOK, page(s.current(), q))
		}
	}
}

func queryOf(r *http.Request) (Query, error) {
	q := Query{Filter: r.FormValue("filter"), Limit: defaultLimit}
	var err error
	if text := r.FormValue("offset"); text != "" {
		q.Offset, err = strconv.Atoi(text)
		if err != nil || q.Offset < 0 {
			return q, fmt.Errorf("offset: expected 0 or more, found %.20q", text)
		}
	}
	if text := r.FormValue("limit"); text != "" {
		q.Limit, err = strconv.Atoi(text)
		if err != nil || q.Limit < 1 || q.Limit > mostLimit {
			return q, fmt.Errorf("limit: expected 1 to %d, found %.20q", mostLimit, text)
		}
	}
	return q, nil
}

func (s *Server) job(w http.ResponseWriter, r *http.Request) {
	story, err := s.current().story(r.Context(), r.PathValue("uuid"))
	if err != nil {
		Refuse(w, http.StatusNotFound, err.Error())
		return
	}
	reply(w, http.StatusOK, story)
}

func (s *Server) build(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.PathValue("number")) // no build has the number 0
	jobs, err := s.current().build(r.Context(), Ref{Pipeline: r.PathValue("pipeline"), Build: number})
	if err != nil {
		Refuse(w, http.StatusNotFound, err.Error())
		return
	}
	list(s, func(_ *State, q Query) Page[Job] { return paged(q, jobs) })(w, r)
}

type refusal struct {
	Error string `json:"error"`
}

// Refuse answers with an error in the API's form.
func Refuse(w http.ResponseWriter, code int, message string) { reply(w, code, refusal{message}) }

func reply[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
