// Package report is the one place where a cause becomes something that people see:
// a line on the build page, a log entry, a metric, an Event and a mark in the journal.
package report

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/report/journal"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

// stackFailure is the exit status that pipelines' retry rules expect of a job that never ran.
const stackFailure = -1

// Buildkite keeps 100 notifications for a job. What these two leave is for its final cause.
const (
	NoticesBeforeJob = 31
	NoticesWithJob   = 59
)

const (
	// Reminders is the most that a long wait takes of NoticesBeforeJob.
	Reminders = 6
	// NoticesOfSidecars is the most that sidecars take of NoticesWithJob.
	NoticesOfSidecars = 45
)

// Buildkite is what a reporter needs of [api.Client].
type Buildkite interface {
	Fail(ctx context.Context, job *api.Job, message string, exitStatus int) error
	Notify(ctx context.Context, notifications []api.Notification) error
	Annotate(ctx context.Context, uuid string, annotation api.Annotation) error
}

// Options are what a reporter is made of.
type Options struct {
	Log        *zap.Logger
	Buildkite  Buildkite
	Config     *api.Config
	Clock      clock.Clock
	Registerer prometheus.Registerer
	Journal    *journal.Journal     // nil if nobody reads it
	Events     record.EventRecorder // nil if it reports only on jobs that have no Job
}

// Reporter is safe for concurrent use.
type Reporter struct {
	Options
	outbox *outbox
	waits  *prometheus.CounterVec
}

// New returns a reporter.
func New(o Options) *Reporter {
	return &Reporter{Options: o, outbox: &outbox{log: o.Log, buildkite: o.Buildkite, clock: o.Clock}, waits: metrics.NewWaits(o.Registerer)}
}

// Post puts a line on a job's build page. It does not wait for Buildkite.
func (r *Reporter) Post(uuid, line string) { r.outbox.post(uuid, line) }

// Flush waits until what was posted has been sent, or ctx ends.
func (r *Reporter) Flush(ctx context.Context) {
	const interval = 10 * time.Millisecond
	_ = wait.PollUntilContextCancel(ctx, interval, false, func(context.Context) (bool, error) { return r.outbox.isEmpty(), nil })
}

// Offer is Post for a line that can wait. It reports false while many others have yet to be sent.
func (r *Reporter) Offer(uuid, line string) bool {
	if r.outbox.isBusy() {
		return false
	}
	r.Post(uuid, line)
	return true
}

// Waiting says why a job waits. Its Job is nil if it has none.
func (r *Reporter) Waiting(uuid string, job *batchv1.Job, why *cause.Cause, onPage bool) {
	r.waits.WithLabelValues(string(why.Kind)).Inc()
	r.record("A job waits", corev1.EventTypeNormal, uuid, job, why)
	if onPage {
		r.Post(uuid, why.Line())
	}
}

// Interrupted adds a cause to a job whose result is its agent's to report.
func (r *Reporter) Interrupted(ctx context.Context, job *kubejob.Record, why *cause.Cause) error {
	if err := r.Buildkite.Notify(ctx, []api.Notification{{JobUUID: job.UUID, Detail: why.Line()}}); api.IsTransient(err) {
		return err
	}
	r.record("A job was cut short", corev1.EventTypeWarning, job.UUID, job.Job, why)
	return nil
}

// Fail finishes a job that no agent of ours can still acquire. One that is taken or over meanwhile needs nothing more.
func (r *Reporter) Fail(ctx context.Context, source *api.Job, job *batchv1.Job, why *cause.Cause, count metrics.Failures) error {
	exitStatus, ok := r.Config.ExitStatuses[string(why.Kind)]
	if !ok {
		exitStatus = stackFailure
	}
	err := r.Buildkite.Fail(ctx, source, why.Text(), exitStatus)
	if errors.Is(err, api.ErrJobTaken) {
		return nil
	}
	if err != nil {
		count.Errors.Inc()
		return err
	}
	count.Reported.Inc()
	count.ByCause.WithLabelValues(string(why.Kind)).Inc()
	r.record("Failed a job", corev1.EventTypeWarning, source.UUID, job, why)
	return nil
}

func (r *Reporter) record(headline, eventType, uuid string, job *batchv1.Job, why *cause.Cause) {
	r.Journal.Note(uuid, r.Clock.Now(), why, eventType == corev1.EventTypeWarning)
	level := zap.InfoLevel
	if eventType == corev1.EventTypeWarning {
		level = zap.WarnLevel
	}
	r.Log.Log(level, headline, zap.String("job", uuid), zap.String("cause", string(why.Kind)), zap.String("message", why.Message))
	if job != nil {
		const longestEvent = 1000
		r.Events.Eventf(job, eventType, string(why.Kind), "%.*s", longestEvent, why.Line())
	}
}
