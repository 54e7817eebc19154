package standin

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

const maxChunkBytes = 100 << 10

var signalReasons = []string{
	"", "agent_incompatible", "agent_refused", "agent_stop", "cancel",
	"process_run_error", "signature_rejected", "stack_error",
}

// acquire is the final arbiter: it heeds neither tags nor reservations, and
// succeeds once. Even the winner is refused if it asks again.
func (s *Server) acquire(r *request, a *agent) reply {
	j := s.openJob(r.PathValue("job"))
	if j == nil || (a.only != nil && a.only != j) {
		return noSuch("job", r.PathValue("job"))
	}
	now := s.opts.Clock.Now()
	free := a.connected && (a.job == nil || a.job.Over())
	won := free && j.State.runnable()
	j.Acquires = append(j.Acquires, Acquire{
		At: now, AgentID: a.id, AgentName: a.Name, Hostname: a.Hostname, Tags: a.Tags, Won: won, JobToken: a.only != nil,
	})
	j.announce()
	switch {
	case !free:
		return invalid("The agent must be connected and idle to acquire a job")
	case !won:
		return invalid("The job is %s, and cannot be acquired", j.State)
	}

	a.job, j.agent = j, a
	j.token, j.AssignedOrder = "bkaj_"+rand.Text(), s.nextSequence()
	s.move(j, Accepted, now)
	body := object{
		"id":                    j.UUID,
		"state":                 j.State,
		"token":                 j.token,
		"env":                   s.acquiredEnv(j),
		"priority":              j.Spec.Priority,
		"runnable_at":           Timestamp(j.CreatedAt()),
		"chunks_max_size_bytes": maxChunkBytes,
	}
	if j.Spec.Step != nil {
		body["step"] = j.Spec.Step
	}
	return ok(body)
}

// callerOwns reports whether a request carries the job's own token, which expires
// with the job, or that of the agent that acquired it.
func (s *Server) callerOwns(r *request, j *job) bool {
	return j.State.acquired() && r.authorized("Token", j.token) || j.agent != nil && j.agent == s.caller(r)
}

// asOwner guards a call about a job, from its agent or from inside it.
func (s *Server) asOwner(h func(*request, *job) reply) handler {
	return func(r *request) reply {
		defer s.lock()()
		j := s.jobsByUUID[r.PathValue("job")]
		switch {
		case j != nil && s.callerOwns(r, j):
			return h(r, j)
		case s.caller(r) != nil:
			return noSuch("job", r.PathValue("job"))
		default:
			return unauthorized()
		}
	}
}

// start also lets a job start that was cancelled since acquire: its agent
// learns of that by polling, like any other.
func (s *Server) start(_ *request, j *job) reply {
	if j.Over() {
		return invalid("The job is %s, and cannot be started", j.State)
	}
	if j.StartedAt.IsZero() {
		j.StartedAt = s.opts.Clock.Now()
	}
	if j.State == Accepted {
		s.move(j, Running, j.StartedAt)
	}
	return ok(object{})
}

func reportState(_ *request, j *job) reply { return ok(object{"state": j.State}) }

func acceptHeaderTimes(*request, *job) reply { return ok(object{}) }

func storeChunk(r *request, j *job) reply {
	if j.StartedAt.IsZero() || j.Over() {
		return invalid("The job is %s, and takes no log", j.State)
	}
	offset, chunk, err := readChunk(r)
	if err != nil {
		return malformed(err)
	}
	j.log.add(offset, chunk)
	j.announce()
	return ok(object{})
}

func readChunk(r *request) (offset int, chunk []byte, err error) {
	var sequence, size int
	for name, into := range map[string]*int{"sequence": &sequence, "offset": &offset, "size": &size} {
		*into, err = strconv.Atoi(r.URL.Query().Get(name))
		if err != nil || *into < 0 {
			return 0, nil, fmt.Errorf("%s must be a number, 0 or more", name)
		}
	}
	if r.Header.Get("Content-Encoding") != "gzip" {
		return 0, nil, errors.New("the Content-Encoding must be gzip")
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(r.body))
	if err == nil {
		chunk, err = io.ReadAll(io.LimitReader(unzipped, maxChunkBytes+1))
	}
	switch {
	case err != nil:
		return 0, nil, fmt.Errorf("reading the chunk: %w", err)
	case len(chunk) > maxChunkBytes:
		return 0, nil, fmt.Errorf("a chunk may have at most %d bytes", maxChunkBytes)
	case len(chunk) != size:
		return 0, nil, fmt.Errorf("size is %d, but the chunk has %d bytes uncompressed", size, len(chunk))
	}
	return offset, chunk, nil
}

func (s *Server) finish(r *request, j *job) reply {
	var body struct {
		ExitStatus   string `json:"exit_status"`
		Signal       string `json:"signal"`
		SignalReason string `json:"signal_reason"`
	}
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	exitStatus, err := strconv.Atoi(body.ExitStatus)
	switch {
	case err != nil:
		return invalid("exit_status must be a string that holds an integer")
	case !slices.Contains(signalReasons, body.SignalReason):
		return invalid("signal_reason %q is unknown", body.SignalReason)
	case j.StartedAt.IsZero() || j.Over():
		return invalid("The job is %s, and cannot be finished", j.State)
	}
	j.Signal, j.SignalReason = body.Signal, body.SignalReason
	s.end(j, exitStatus, s.opts.Clock.Now())
	return ok(object{})
}
