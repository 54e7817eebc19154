package report

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

const (
	// mostLinesOfASidecar bounds notifications, of which each holds one line.
	mostLinesOfASidecar = 10
	// annotateTimeout is short since notifications can take an annotation's place, and only for a few minutes after the job.
	annotateTimeout = 10 * time.Second
)

// Sidecar is what there is to show of one.
type Sidecar struct {
	Name string
	// Exit is nil unless it ended before the job. IsNews is set if that has not been told.
	Exit   *cause.Cause
	IsNews bool
	// Previous and Current are the last lines of its run before the latest, and of the latest. They have been redacted.
	Previous, Current string
}

// Line is one notification about a sidecar.
type Line struct {
	Sidecar, Text string
	IsLog         bool
}

// SidecarLines shares out so many notifications. Exits come before any log.
func SidecarLines(sidecars []Sidecar, room int) (lines []Line) {
	roomForLogs := room
	for _, s := range sidecars {
		if s.IsNews {
			roomForLogs--
		}
	}
	each := min(max(roomForLogs, 0)/len(sidecars), mostLinesOfASidecar)
	for _, s := range sidecars {
		if s.IsNews {
			lines = append(lines, Line{Sidecar: s.Name, Text: s.Exit.Line()})
		}
		for _, text := range s.lastLines(each) {
			lines = append(lines, Line{Sidecar: s.Name, Text: text, IsLog: true})
		}
	}
	return lines[:min(len(lines), max(room, 0))]
}

// lastLines leaves out a crash that was shown already. One that was not gets at least half of them.
func (s Sidecar) lastLines(n int) []string {
	current := labelled(s.Name, s.Current, n)
	if !s.IsNews {
		return current
	}
	previous := labelled(s.Name+", before it exited", s.Previous, max(n-len(current), (n+1)/2))
	return append(previous, labelled(s.Name, s.Current, n-len(previous))...)
}

func labelled(label, log string, n int) (lines []string) {
	for line := range strings.Lines(redact.Plain(log)) {
		if line := strings.TrimSpace(line); line != "" {
			lines = append(lines, label+" | "+line)
		}
	}
	return lines[max(len(lines)-n, 0):]
}

// Sidecars puts each one's logs in an annotation, or if that cannot be done in the notifications of lines.
func (r *Reporter) Sidecars(ctx context.Context, job *kubejob.Record, sidecars []Sidecar, lines []Line) {
	ctx, cancel := context.WithTimeout(ctx, annotateTimeout)
	defer cancel()
	isAnnotated := map[string]bool{}
	for _, s := range sidecars {
		if s.IsNews {
			r.Journal.Note(job.UUID, r.Clock.Now(), s.Exit, false)
			r.Log.Info("A sidecar exited", zap.String("job", job.UUID), zap.String("message", s.Exit.Message))
			r.Events.Event(job.Job, corev1.EventTypeWarning, string(s.Exit.Kind), s.Exit.Line())
		}
		if s.Exit == nil && s.Current == "" {
			continue
		}
		err := r.Buildkite.Annotate(ctx, job.UUID, s.annotation())
		isAnnotated[s.Name] = err == nil
		if err != nil && !errors.Is(err, api.ErrNoAPIToken) {
			r.Log.Warn("Cannot annotate a job; buildkite-token must be able to write to builds", zap.String("job", job.UUID), zap.Error(err))
		}
	}
	for _, line := range lines {
		if !line.IsLog || !isAnnotated[line.Sidecar] {
			r.Post(job.UUID, line.Text)
		}
	}
}

// annotation takes the place of any earlier one about the same sidecar.
func (s Sidecar) annotation() api.Annotation {
	var body strings.Builder
	if s.Exit != nil {
		fmt.Fprintf(&body, "**%s**\n\n", s.Exit.Line())
	}
	if s.Previous != "" {
		fmt.Fprintf(&body, "The last lines from sidecar %s before it exited:\n\n%s\n\n", s.Name, codeBlock(s.Previous))
	}
	if s.Current != "" {
		fmt.Fprintf(&body, "The last lines from sidecar %s:\n\n%s\n", s.Name, codeBlock(s.Current))
	}
	return api.Annotation{Context: "slipway-sidecar-" + s.Name, Body: body.String(), IsWarning: s.Exit != nil}
}

// codeBlock indents text, since nothing within such a block can end it, as it could a fence.
func codeBlock(text string) string {
	const mostBytes = 64 << 10
	text = redact.Plain(text[max(len(text)-mostBytes, 0):])
	return "    " + strings.ReplaceAll(text, "\n", "\n    ")
}
