package agentapi

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

// Job is an acquired job.
type Job struct {
	Env map[string]string

	session
	path string
	// chunks and logBytes count what has been uploaded.
	chunks, logBytes int
}

// Start marks the job as running.
func (j *Job) Start(ctx context.Context) error {
	request := struct {
		StartedAt time.Time `json:"started_at"`
	}{j.caller.Clock.Now()}
	if err := j.call(ctx, http.MethodPut, j.path+"/start", rest.Request{JSON: request}, nil); err != nil {
		return fmt.Errorf("starting the job: %w", err)
	}
	return nil
}

// UploadChunk appends text to the job's log. Calls must not overlap.
func (j *Job) UploadChunk(ctx context.Context, text string) error {
	var body bytes.Buffer
	compressor := gzip.NewWriter(&body)
	_, err := compressor.Write([]byte(text))
	if err := errors.Join(err, compressor.Close()); err != nil {
		return fmt.Errorf("compressing the log: %w", err)
	}
	path := fmt.Sprintf("%s/chunks?sequence=%d&offset=%d&size=%d", j.path, j.chunks+1, j.logBytes, len(text))
	req := rest.Request{
		Header: http.Header{"Content-Type": {"text/plain"}, "Content-Encoding": {"gzip"}},
		Body:   body.Bytes(),
	}
	if err := j.call(ctx, http.MethodPost, path, req, nil); err != nil {
		return fmt.Errorf("uploading the log: %w", err)
	}
	j.chunks++
	j.logBytes += len(text)
	return nil
}

// State returns the job's state in lower case, which is how an agent learns of a cancel.
func (j *Job) State(ctx context.Context) (string, error) {
	var reply struct {
		State string `json:"state"`
	}
	if err := j.call(ctx, http.MethodGet, j.path, rest.Request{}, &reply); err != nil {
		return "", fmt.Errorf("reading the job's state: %w", err)
	}
	return reply.State, nil
}

// Finish ends the job. The signal reason may be empty.
func (j *Job) Finish(ctx context.Context, exitStatus int, signalReason string) error {
	request := struct {
		ExitStatus        string    `json:"exit_status"`
		SignalReason      string    `json:"signal_reason,omitempty"`
		FinishedAt        time.Time `json:"finished_at"`
		ChunksFailedCount int       `json:"chunks_failed_count"`
	}{ExitStatus: strconv.Itoa(exitStatus), SignalReason: signalReason, FinishedAt: j.caller.Clock.Now()}
	if err := j.call(ctx, http.MethodPut, j.path+"/finish", rest.Request{JSON: request}, nil); err != nil {
		return fmt.Errorf("finishing the job: %w", err)
	}
	return nil
}
