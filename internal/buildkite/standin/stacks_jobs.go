package standin

import (
	"slices"
	"strings"
	"time"
)

const (
	maxBatch              = 1000
	maxReservationSeconds = 3600
	maxFinishDetailBytes  = 4096
)

func (s *Server) reserveJobs(r *request, st *stack) reply {
	body := struct {
		UUIDs   []string `json:"job_uuids"`
		Seconds int      `json:"reservation_expiry_seconds"`
	}{Seconds: 900}
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	if len(body.UUIDs) == 0 || len(body.UUIDs) > maxBatch {
		return invalid("job_uuids must have 1 to %d items", maxBatch)
	}
	if body.Seconds < 1 || body.Seconds > maxReservationSeconds {
		return invalid("reservation_expiry_seconds must be from 1 to %d", maxReservationSeconds)
	}

	now := s.opts.Clock.Now()
	reserved, notReserved := []string{}, []string{}
	for _, uuid := range body.UUIDs {
		j := s.openJob(uuid)
		if j == nil || !j.openTo(st) {
			notReserved = append(notReserved, uuid)
			continue
		}
		j.ReservedBy, j.ReservedUntil = st.Key, now.Add(time.Duration(body.Seconds)*time.Second)
		s.move(j, Reserved, now)
		reserved = append(reserved, uuid)
	}
	return ok(object{"reserved": reserved, "not_reserved": notReserved})
}

// openTo reports whether a stack may reserve or finish the job.
func (j *job) openTo(st *stack) bool {
	return j.State == Scheduled || j.State == Reserved && j.ReservedBy == st.Key
}

func (s *Server) getJob(r *request, _ *stack) reply {
	j := s.openJob(r.PathValue("job"))
	if j == nil {
		return noSuch("job", r.PathValue("job"))
	}
	return ok(object{"id": j.UUID, "command": j.Spec.Command, "env": s.env(j)})
}

func (s *Server) getStates(r *request, _ *stack) reply {
	var body struct {
		UUIDs []string `json:"job_uuids"`
	}
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	if len(body.UUIDs) == 0 || len(body.UUIDs) > maxBatch {
		return invalid("job_uuids must have 1 to %d items", maxBatch)
	}
	states := map[string]State{}
	for _, uuid := range body.UUIDs {
		if j := s.openJob(uuid); j != nil {
			states[uuid] = j.State
		}
	}
	return ok(object{"states": states})
}

func (s *Server) finishUnacquired(r *request, st *stack) reply {
	body := struct {
		Detail       string `json:"detail"`
		ExitStatus   int    `json:"exit_status"`
		SignalReason string `json:"signal_reason"`
	}{ExitStatus: -1}
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	j := s.openJob(r.PathValue("job"))
	switch {
	case j == nil:
		return noSuch("job", r.PathValue("job"))
	case strings.TrimSpace(body.Detail) == "" || len(body.Detail) > maxFinishDetailBytes:
		return invalid("detail must have 1 to %d bytes", maxFinishDetailBytes)
	case !slices.Contains(signalReasons, body.SignalReason):
		return invalid("signal_reason %q is unknown", body.SignalReason)
	case !j.openTo(st):
		return invalid("The job is %s, and this stack cannot finish it", j.State)
	}
	j.FinishDetail, j.FinishedBy, j.SignalReason = body.Detail, st.Key, body.SignalReason
	s.end(j, body.ExitStatus, s.opts.Clock.Now())
	return ok(nil)
}
