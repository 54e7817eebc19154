package standin

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Scope names one of the Stacks API's rate limits.
type Scope string

// The scopes.
const (
	ScopeDefault   Scope = "default"
	ScopeList      Scope = "list-scheduled-jobs"
	ScopeReserve   Scope = "batch-reserve"
	ScopeTokens    Scope = "job-acquisition-tokens"
	ScopeGetJob    Scope = "show-job"
	ScopeGetStates Scope = "batch-load-job-states"
	ScopeFinish    Scope = "finish-job"
	ScopeNotify    Scope = "stack-notification"
)

var documentedPerSecond = map[Scope]int{
	ScopeDefault:   10,
	ScopeList:      10,
	ScopeReserve:   10,
	ScopeTokens:    10, // not documented, and taken to be that of reserving
	ScopeGetJob:    1000,
	ScopeGetStates: 20,
	ScopeFinish:    100,
	ScopeNotify:    200,
}

type windowKey struct {
	stack string
	scope Scope
}

// window holds the times of the last second's calls, refused ones included.
type window struct{ calls []time.Time }

// record adds a call and returns how many the window now holds.
func (w *window) record(now time.Time) int {
	for len(w.calls) > 0 && now.Sub(w.calls[0]) >= time.Second {
		w.calls = w.calls[1:]
	}
	w.calls = append(w.calls, now)
	return len(w.calls)
}

// rateLimited gives the answer only if the stack is within the scope's limit.
func (s *Server) rateLimited(stackKey string, scope Scope, answer func() reply) reply {
	key := windowKey{stackKey, scope}
	if s.windows[key] == nil {
		s.windows[key] = &window{}
	}
	limit := cmp.Or(s.opts.Limits.PerSecond[scope], documentedPerSecond[scope])
	current := s.windows[key].record(s.opts.Clock.Now())

	var r reply
	if current <= limit {
		r = answer()
	} else {
		r = reply{status: http.StatusTooManyRequests, body: object{
			"message": fmt.Sprintf("Rate limit of %d requests per second exceeded", limit),
			"scope":   scope, "limit": limit, "current": current, "reset": 1,
		}}
	}
	r.header = map[string]string{
		"RateLimit-Scope":     string(scope),
		"RateLimit-Limit":     strconv.Itoa(limit),
		"RateLimit-Remaining": strconv.Itoa(max(0, limit-current)),
		"RateLimit-Reset":     "1",
	}
	return r
}
