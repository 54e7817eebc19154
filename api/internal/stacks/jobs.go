package stacks

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/api/internal/buildkite"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

const maxReservation = time.Hour

// Fetch reads a job's command and env.
func (s *Stack) Fetch(ctx context.Context, uuid string) (command string, env map[string]string, err error) {
	var reply json.RawMessage
	var job struct {
		ID      string            `json:"id"`
		Command string            `json:"command"`
		Env     map[string]string `json:"env"`
	}
	req := rest.Request{Method: http.MethodGet, Gate: s.scopes.show}
	req.Verify = func() error {
		// Decoded here, since whole JSON of the wrong shape is the job's fault and will not pass.
		if err := json.Unmarshal(reply, &job); err != nil {
			return fmt.Errorf("%w: %w", buildkite.ErrJobUnreadable, err)
		}
		return expect(job.ID == uuid, "that job")
	}
	err = s.call(ctx, "jobs/"+escape(uuid), req, &reply)
	if rest.HasStatus(err, http.StatusNotFound) {
		return "", nil, fmt.Errorf("%w: %w", buildkite.ErrJobTaken, err)
	}
	if err != nil {
		return "", nil, err
	}
	return job.Command, job.Env, nil
}

// Reserve reserves or renews the jobs. With an error, it still returns those it got.
func (s *Stack) Reserve(ctx context.Context, uuids []string, d time.Duration) ([]string, error) {
	seconds := int(math.Ceil(min(max(d, time.Second), maxReservation).Seconds()))
	var reserved []string
	for batch := range slices.Chunk(uuids, maxBatch) {
		request := struct {
			UUIDs   []string `json:"job_uuids"`
			Seconds int      `json:"reservation_expiry_seconds"`
		}{batch, seconds}
		var reply struct {
			Reserved    []string `json:"reserved"`
			NotReserved []string `json:"not_reserved"`
		}
		req := rest.Request{Method: http.MethodPut, JSON: request, Gate: s.scopes.reserve}
		req.Verify = func() error {
			return expect(reply.Reserved != nil || reply.NotReserved != nil, "a list of reservations")
		}
		if err := s.call(ctx, "scheduled-jobs/batch-reserve", req, &reply); err != nil {
			return reserved, err
		}
		reserved = append(reserved, reply.Reserved...)
	}
	return reserved, nil
}

// States reads the states of the jobs that Buildkite knows.
func (s *Stack) States(ctx context.Context, uuids []string) (map[string]buildkite.JobState, error) {
	states := make(map[string]buildkite.JobState, len(uuids))
	for batch := range slices.Chunk(uuids, maxBatch) {
		request := struct {
			UUIDs []string `json:"job_uuids"`
		}{batch}
		var reply struct {
			States map[string]buildkite.JobState `json:"states"`
		}
		req := rest.Request{Method: http.MethodPost, JSON: request, Gate: s.scopes.states}
		req.Verify = func() error {
			// Taken at its word, a reply without states would say that none of the jobs exists.
			return expect(reply.States != nil, "a list of states")
		}
		if err := s.call(ctx, "jobs/get-states", req, &reply); err != nil {
			return nil, err
		}
		maps.Copy(states, reply.States)
	}
	return states, nil
}

// Fail finishes a job that has no agent. A retry rule on the signal reason matches only if that is sent.
func (s *Stack) Fail(ctx context.Context, job *buildkite.Job, message string, exitStatus int) error {
	request := struct {
		Detail       string `json:"detail"`
		ExitStatus   int    `json:"exit_status"`
		SignalReason string `json:"signal_reason,omitempty"`
	}{message, exitStatus, buildkite.SignalReason(exitStatus)}
	req := rest.Request{Method: http.MethodPost, JSON: request, Gate: s.scopes.finish, Once: true}
	err := s.call(ctx, "jobs/"+escape(job.UUID)+"/finish", req, nil)
	if rest.HasStatus(err, http.StatusNotFound, http.StatusConflict, http.StatusUnprocessableEntity) {
		return fmt.Errorf("%w: %w", buildkite.ErrJobTaken, err)
	}
	return err
}

type notification struct {
	JobUUID string `json:"job_uuid"`
	Detail  string `json:"detail"`
}

// Notify posts the notifications. One that Buildkite turns down is no error:
// its job is long over or has had its share, and sending it again cannot help.
func (s *Stack) Notify(ctx context.Context, notifications []buildkite.Notification) error {
	for batch := range slices.Chunk(notifications, maxBatch) {
		var request struct {
			Notifications []notification `json:"notifications"`
		}
		for _, n := range batch {
			detail := buildkite.Truncate(n.Detail, buildkite.MaxNotificationBytes)
			request.Notifications = append(request.Notifications, notification{n.JobUUID, detail})
		}
		var reply struct {
			Errors []struct {
				Error   string `json:"error"`
				Indexes []int  `json:"indexes"`
			} `json:"errors"`
		}
		req := rest.Request{Method: http.MethodPost, JSON: request, Gate: s.scopes.notify}
		if err := s.call(ctx, "notifications", req, &reply); err != nil {
			return err
		}
		for _, refusal := range reply.Errors {
			s.caller.Logger.Debug("Notifications were refused", zap.Int("count", len(refusal.Indexes)), zap.String("reason", refusal.Error))
		}
	}
	return nil
}
