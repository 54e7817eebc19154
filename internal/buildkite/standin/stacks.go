package standin

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"
)

var stackKeyPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,80}$`)

type stack struct {
	Key      string            `json:"key"`
	Type     string            `json:"type"`
	QueueKey string            `json:"queue_key"`
	Metadata map[string]string `json:"metadata"`
}

// Stacks returns the keys of the registered stacks, sorted.
func (s *Server) Stacks() []string {
	defer s.lock()()
	return slices.Sorted(maps.Keys(s.stacks))
}

// ForgetStack deregisters a stack behind its back. Its reservations stay.
func (s *Server) ForgetStack(key string) {
	defer s.lock()()
	delete(s.stacks, key)
}

func (s *Server) mayOperateStacks(r *request) bool {
	return !s.opts.Unclustered && r.authorized("Token", s.opts.AgentToken)
}

// asStack guards a call that a registered stack makes.
func (s *Server) asStack(scope Scope, h func(*request, *stack) reply) handler {
	return func(r *request) reply {
		if !s.mayOperateStacks(r) {
			return unauthorized()
		}
		defer s.lock()()
		if s.lacks(OperateStacks) {
			return forbidden()
		}
		key := r.PathValue("stack")
		return s.rateLimited(key, scope, func() reply {
			if s.stacks[key] == nil {
				return noSuch("stack", key)
			}
			return h(r, s.stacks[key])
		})
	}
}

func (s *Server) registerStack(r *request) reply {
	if !s.mayOperateStacks(r) {
		return unauthorized()
	}
	var st stack
	if err := r.decode(&st); err != nil {
		return malformed(err)
	}
	defer s.lock()()
	if s.lacks(OperateStacks) {
		return forbidden()
	}
	return s.rateLimited(st.Key, ScopeDefault, func() reply { return s.admitStack(&st) })
}

func (s *Server) admitStack(st *stack) reply {
	if err := st.validate(); err != nil {
		return invalid("%v", err)
	}
	q := s.openQueue(st.QueueKey)
	if q == nil {
		return noSuch("queue", st.QueueKey)
	}
	status := http.StatusOK
	if s.stacks[st.Key] == nil {
		if len(s.stacks) >= s.opts.Limits.Stacks {
			return refuse(http.StatusForbidden, "This organization has reached its limit of %d stacks", s.opts.Limits.Stacks)
		}
		status = http.StatusCreated
	}
	s.stacks[st.Key] = st
	return reply{status: status, body: object{
		"id":                derivedUUID("stack", st.Key),
		"organization_uuid": s.orgUUID,
		"key":               st.Key,
		"type":              st.Type,
		"cluster_queue_key": q.Key,
		"metadata":          st.Metadata,
		"last_connected_on": s.opts.Clock.Now().UTC().Format(time.RFC3339),
		"state":             "connected",
	}}
}

func (st *stack) validate() error {
	switch {
	case !stackKeyPattern.MatchString(st.Key):
		return errors.New("key must be 1 to 80 letters, digits, underscores or dashes")
	case !slices.Contains([]string{"kubernetes", "elastic", "custom"}, st.Type):
		return errors.New("type must be kubernetes, elastic or custom")
	case st.QueueKey == "":
		return errors.New("queue_key is required")
	case st.Metadata == nil:
		return errors.New("metadata is required")
	case len(st.Metadata) > 100:
		return errors.New("metadata may have at most 100 keys")
	}
	for key, value := range st.Metadata {
		if utf8.RuneCountInString(key) > 64 || utf8.RuneCountInString(value) > 256 {
			return fmt.Errorf("metadata %q: a key may have 64 characters and a value 256", key)
		}
	}
	return nil
}

func (s *Server) deregisterStack(_ *request, st *stack) reply {
	delete(s.stacks, st.Key)
	return reply{status: http.StatusNoContent}
}
