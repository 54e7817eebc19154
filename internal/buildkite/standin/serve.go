package standin

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

const maxRequestBytes = 16 << 20

// ServeHTTP reads the whole request before it calls h, and sends the reply afterwards.
func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer reply
	if body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes)); err != nil {
		answer = refuse(http.StatusRequestEntityTooLarge, "reading the body: %v", err)
	} else {
		answer = h(&request{Request: r, body: body})
	}
	for name, value := range answer.header {
		w.Header().Set(name, value)
	}
	Send(w, answer.status, answer.body)
}

// Send writes a reply with a JSON body, or with none if body is nil.
func Send(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.WriteHeader(status)
		return
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		http.Error(w, "encoding the reply: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(encoded)))
	w.WriteHeader(status)
	_, _ = w.Write(encoded) // fails only if the client has left
}

// Refuse writes an error in Buildkite's form.
func Refuse(w http.ResponseWriter, status int, format string, args ...any) {
	Send(w, status, refuse(status, format, args...).body)
}

// Receive decodes a request's JSON. If it cannot, it refuses the request and returns false.
func Receive[T any](w http.ResponseWriter, r *http.Request, into *T) bool {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(into)
	if err != nil {
		Refuse(w, http.StatusBadRequest, "decoding the body: %v", err)
	}
	return err == nil
}

// JobHandler answers a call from within a running job.
type JobHandler func(http.ResponseWriter, *http.Request, Job)

// FromJob guards a call that the Server does not answer itself.
func (s *Server) FromJob(h JobHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, named := s.callingJob(&request{Request: r}), r.PathValue("job")
		if caller.UUID == "" || (named != "" && named != caller.UUID) {
			Send(w, http.StatusUnauthorized, unauthorized().body)
			return
		}
		h(w, r, caller)
	})
}

// callingJob returns the zero Job unless a request comes from one that is running.
func (s *Server) callingJob(r *request) Job {
	defer s.lock()()
	for _, j := range s.jobs {
		if j.State.acquired() && s.callerOwns(r, j) {
			return j.snapshot()
		}
	}
	return Job{}
}

// WholeSeconds rounds a duration up to seconds.
func WholeSeconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
