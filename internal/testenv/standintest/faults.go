package standintest

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// Fault is what goes wrong with one call. The zero Fault is a healthy call.
type Fault struct {
	// Delay comes first, in real time. The call is then applied even if its
	// client has stopped waiting.
	Delay time.Duration

	// With these the call is not applied.
	Status     int           // answer with this error status
	RetryAfter time.Duration // and, with Status, this header
	Hang       bool          // never answer
	Disconnect bool          // close the connection
	NotJSON    bool          // answer with an HTML page, as a proxy might; 200 unless Status is set
	Body       string        // answer with this JSON; 200 unless Status is set

	// With these it is applied, and the client cannot know.
	Truncate  bool // send half of the body
	DropReply bool // close the connection
}

// withFaults counts the calls to a route, and applies whatever fault is in force.
func (s *Server) withFaults(route standin.Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		fault, hookReplaced := s.traffic.admit(Call{
			Endpoint: route.Endpoint, Stack: r.PathValue("stack"), Job: r.PathValue("job"), Body: body,
		})
		time.Sleep(fault.Delay)

		switch {
		case fault.Hang:
			select {
			case <-r.Context().Done():
			case <-hookReplaced:
			}
			panic(http.ErrAbortHandler)
		case fault.Disconnect:
			panic(http.ErrAbortHandler)
		case fault.NotJSON:
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(max(fault.Status, http.StatusOK))
			_, _ = io.WriteString(w, "<html><body>Something went wrong</body></html>")
		case fault.Body != "":
			standin.Send(w, max(fault.Status, http.StatusOK), json.RawMessage(fault.Body))
		case fault.Status != 0:
			fault.sendStatus(w, route.Endpoint)
		default:
			answer := httptest.NewRecorder()
			route.Handler.ServeHTTP(answer, r)
			if answer.Code == http.StatusTooManyRequests {
				s.traffic.countThrottled(route.Endpoint)
			}
			fault.relay(w, answer)
		}
	}
}

// sendStatus answers with the fault's error status, in the format of the endpoint's API.
func (f Fault) sendStatus(w http.ResponseWriter, endpoint standin.Endpoint) {
	if f.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(standin.WholeSeconds(f.RetryAfter)))
	}
	if endpoint == standin.GraphQL {
		graphQLError(f.Status, "%s", http.StatusText(f.Status)).send(w)
		return
	}
	standin.Send(w, f.Status, object{"message": http.StatusText(f.Status)})
}

// relay passes on the answer to a call that was applied: whole, in part or not at all.
func (f Fault) relay(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	if f.DropReply {
		panic(http.ErrAbortHandler)
	}
	body := answer.Body.Bytes()
	if f.Truncate {
		body = body[:len(body)/2]
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body) // fails only if the client has left
}
