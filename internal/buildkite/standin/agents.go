package standin

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"
	"uuid"
)

type agent struct {
	registration
	id        string
	token     string
	connected bool
	lastHeard time.Time
	job       *job // the last one that it acquired
	only      *job // the one that its token is for, if it is a job's
}

type registration struct {
	Name     string   `json:"name"`
	Hostname string   `json:"hostname"`
	Tags     []string `json:"meta_data"`
}

// ConnectedAgents returns how many agents have connected and not yet left or been lost.
func (s *Server) ConnectedAgents() (n int) {
	defer s.lock()()
	for _, a := range s.agents {
		if a.connected && !s.lost(a) {
			n++
		}
	}
	return n
}

func (s *Server) lost(a *agent) bool { return s.opts.Clock.Since(a.lastHeard) >= s.opts.LostAfter }

// caller returns the agent whose access token a request carries, or nil.
func (s *Server) caller(r *request) *agent {
	token, found := strings.CutPrefix(r.Header.Get("Authorization"), "Token ")
	if a := s.agents[token]; found && a != nil && !s.lost(a) {
		return a
	}
	return nil
}

// asAgent guards a call that a registered agent makes.
func (s *Server) asAgent(h func(*request, *agent) reply) handler {
	return func(r *request) reply {
		defer s.lock()()
		a := s.caller(r)
		if a == nil {
			return unauthorized()
		}
		return h(r, a)
	}
}

func (s *Server) describeToken(r *request) reply {
	if !r.authorized("Token", s.opts.AgentToken) {
		return unauthorized()
	}
	identity := object{
		"uuid":              derivedUUID("token", s.opts.Org),
		"description":       "Stand-in token",
		"token_type":        "organization",
		"organization_slug": s.opts.Org,
		"organization_uuid": s.orgUUID,
	}
	if !s.opts.Unclustered {
		identity["token_type"] = "cluster"
		identity["cluster_uuid"], identity["cluster_name"] = s.opts.ClusterUUID, ClusterName
	}
	return ok(identity)
}

func (s *Server) registerAgent(r *request) reply {
	defer s.lock()()
	only, may := s.mayRegister(r)
	if !may {
		return unauthorized()
	}
	if s.lacks(RunJobs) {
		return forbidden()
	}
	a := &agent{id: uuid.New().String(), token: "bkaa_" + rand.Text(), only: only}
	if err := r.decode(&a.registration); err != nil {
		return malformed(err)
	}
	if key := queueTag(a.Tags); key != "" && !s.opts.Unclustered && s.findQueue(key) == nil {
		return invalid("The cluster has no queue %q", key)
	}
	a.Name = strings.ReplaceAll(cmp.Or(a.Name, a.Hostname, "agent"), "%hostname", a.Hostname)
	a.lastHeard = s.opts.Clock.Now()
	s.agents[a.token] = a
	return ok(object{
		"id":                  a.id,
		"name":                a.Name,
		"access_token":        a.token,
		"meta_data":           a.Tags,
		"ping_interval":       1,
		"job_status_interval": WholeSeconds(s.opts.JobStatusInterval),
		"heartbeat_interval":  WholeSeconds(s.opts.HeartbeatInterval),
	})
}

func (s *Server) connect(_ *request, a *agent) reply {
	a.connected = true
	return ok(object{"id": a.id, "connection_state": "connected"})
}

func (s *Server) heartbeat(r *request, a *agent) reply {
	var body struct {
		SentAt string `json:"sent_at"`
	}
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	a.lastHeard = s.opts.Clock.Now()
	if a.job != nil {
		s.updateDeadline(a.job)
	}
	return ok(object{"sent_at": body.SentAt, "received_at": Timestamp(a.lastHeard)})
}

// ping never offers work: agents get theirs by acquiring it.
func (*Server) ping(*request, *agent) reply { return ok(object{}) }

// disconnect leaves an unfinished job as it is, until the agent counts as lost.
func (s *Server) disconnect(_ *request, a *agent) reply {
	delete(s.agents, a.token)
	return ok(object{"id": a.id, "connection_state": "disconnected"})
}
