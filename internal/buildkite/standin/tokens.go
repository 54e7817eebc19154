package standin

import (
	"crypto/rand"
	"strings"
	"time"
)

const maxTokenSeconds = 3600

// acquisitionToken registers an agent that can acquire one job.
type acquisitionToken struct {
	job       *job
	expiresAt time.Time
}

func (s *Server) issueTokens(r *request, st *stack) reply {
	if s.lacks(RunJobs) {
		return forbidden()
	}
	body := struct {
		UUIDs   []string `json:"job_uuids"`
		Seconds int      `json:"token_lifetime_seconds"`
	}{Seconds: 900}
	if err := r.decode(&body); err != nil {
		return malformed(err)
	}
	if len(body.UUIDs) == 0 || len(body.UUIDs) > maxBatch {
		return invalid("job_uuids must have 1 to %d items", maxBatch)
	}
	if body.Seconds < 1 || body.Seconds > maxTokenSeconds {
		return invalid("token_lifetime_seconds must be from 1 to %d", maxTokenSeconds)
	}

	issued, notIssued := []object{}, []string{}
	for _, uuid := range body.UUIDs {
		j := s.openJob(uuid)
		if j == nil || j.State != Reserved || j.ReservedBy != st.Key {
			notIssued = append(notIssued, uuid)
			continue
		}
		// Renewing the reservation later does not move this.
		token, expiresAt := "bkjat_"+rand.Text(), s.opts.Clock.Now().Add(time.Duration(body.Seconds)*time.Second)
		if j.ReservedUntil.Before(expiresAt) {
			expiresAt = j.ReservedUntil
		}
		s.tokens[token] = acquisitionToken{j, expiresAt}
		issued = append(issued, object{"job_uuid": uuid, "job_acquisition_token": token, "expires_at": Timestamp(expiresAt)})
	}
	return ok(object{"job_acquisition_tokens": issued, "not_issued": notIssued})
}

// mayRegister also returns the one job that the agent may then acquire, or nil for any.
func (s *Server) mayRegister(r *request) (only *job, may bool) {
	if r.authorized("Token", s.opts.AgentToken) {
		return nil, true
	}
	token := s.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Token ")]
	return token.job, s.opts.Clock.Now().Before(token.expiresAt)
}
