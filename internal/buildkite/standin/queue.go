package standin

import (
	"strings"
	"time"
)

// Queue is one of the cluster's queues.
type Queue struct {
	Key      string
	UUID     string
	Paused   bool
	PausedAt time.Time
}

// Queues returns the queues, oldest first. The first is the default queue.
func (s *Server) Queues() []Queue {
	defer s.lock()()
	queues := make([]Queue, len(s.queues))
	for i, q := range s.queues {
		queues[i] = *q
	}
	return queues
}

// PauseQueue pauses or resumes a queue's dispatch. That only sets a flag: the
// queue's jobs can still be listed, reserved and acquired.
func (s *Server) PauseQueue(key string, paused bool) {
	defer s.lock()()
	q := s.ensureQueue(key)
	q.Paused, q.PausedAt = paused, time.Time{}
	if paused {
		q.PausedAt = s.opts.Clock.Now()
	}
}

// findQueue returns nil if there is no such queue.
func (s *Server) findQueue(key string) *Queue {
	if key == "__default__" || key == "_default" {
		return s.queues[0]
	}
	for _, q := range s.queues {
		if q.Key == key {
			return q
		}
	}
	return nil
}

func (s *Server) ensureQueue(key string) *Queue {
	for _, q := range s.queues {
		if q.Key == key {
			return q
		}
	}
	q := &Queue{Key: key, UUID: derivedUUID("queue", key)}
	s.queues = append(s.queues, q)
	return q
}

// queueTag returns the queue that key=value tags name, if any.
func queueTag(tags []string) string {
	for _, tag := range tags {
		if key, ok := strings.CutPrefix(tag, "queue="); ok {
			return key
		}
	}
	return ""
}
