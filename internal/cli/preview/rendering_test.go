package preview

import (
	"errors"
	"io"
	"strings"
	"testing"
)

// recordingWriter records the sizes of writes, and fails each with err.
type recordingWriter struct {
	totalBytes, maxWriteBytes int
	err                       error
}

func (w *recordingWriter) Write(data []byte) (int, error) {
	w.totalBytes, w.maxWriteBytes = w.totalBytes+len(data), max(w.maxWriteBytes, len(data))
	return len(data), w.err
}

func TestRenderDoesNotBufferAllJobs(t *testing.T) {
	var stdout recordingWriter
	if err := Render(files(t, "", strings.Repeat("- command: a\n", 20)), &stdout, io.Discard); err != nil {
		t.Fatal(err)
	}
	if stdout.totalBytes == 0 || stdout.maxWriteBytes > stdout.totalBytes/10 {
		t.Errorf("one write had %d of the %d bytes of 20 Jobs, expected at most a tenth", stdout.maxWriteBytes, stdout.totalBytes)
	}
}

func TestRenderReturnsWriteErrors(t *testing.T) {
	for _, isSummary := range []bool{false, true} {
		opts := files(t, "", "- command: a")
		opts.Summary = isSummary
		if err := Render(opts, &recordingWriter{err: io.ErrClosedPipe}, io.Discard); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("Summary = %t: got %v, expected %v", isSummary, err, io.ErrClosedPipe)
		}
	}
}
