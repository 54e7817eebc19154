package standin

import (
	"net/http"
	"slices"
)

// Permission is something that an agent token may do.
type Permission string

// The permissions that a stack needs.
const (
	OperateStacks Permission = "operate_stacks" // make any call of the Stacks API
	RunJobs       Permission = "run_jobs"       // get job acquisition tokens, and register agents
)

// TokenLimits are what the agent token may not do. The zero value lets it do everything.
type TokenLimits struct {
	Without []Permission
	// ClosedQueues are the keys of queues that it has no access to. To it, they and their jobs do not exist.
	ClosedQueues []string
}

// LimitAgentToken scopes the agent token from now on.
func (s *Server) LimitAgentToken(limits TokenLimits) {
	defer s.lock()()
	s.tokenLimits = limits
}

func (s *Server) lacks(p Permission) bool { return slices.Contains(s.tokenLimits.Without, p) }

func (s *Server) isClosed(q *Queue) bool {
	return q != nil && slices.Contains(s.tokenLimits.ClosedQueues, q.Key)
}

// openQueue returns nil if there is no such queue, or the agent token has no access to it.
func (s *Server) openQueue(key string) *Queue {
	if q := s.findQueue(key); !s.isClosed(q) {
		return q
	}
	return nil
}

// openJob returns nil if there is no such job, or the agent token has no access to its queue.
func (s *Server) openJob(uuid string) *job {
	if j := s.jobsByUUID[uuid]; j != nil && !s.isClosed(j.queue) {
		return j
	}
	return nil
}

// forbidden does not name the permission, since Buildkite does not promise to.
func forbidden() reply { return refuse(http.StatusForbidden, "Forbidden") }
