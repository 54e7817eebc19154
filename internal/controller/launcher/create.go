package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedbatch "k8s.io/client-go/kubernetes/typed/batch/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

const acceptMetadata = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

var createBackoff = rest.Backoff(250*time.Millisecond, 4*time.Second)

// errNameSpent means that a finished Job which is not in our cache has the name.
var errNameSpent = errors.New("a finished Job has that name")

// create returns a *cause.Cause if the Job can never be created. It gives up before the job's
// reservation lapses, so that the job goes back to Buildkite, where a healthier cluster can take it.
// mayBeCreated is false if the API server refused every request, so that none can take effect later.
func (l *Launcher) create(ctx context.Context, job *batchv1.Job) (mayBeCreated bool, _ error) {
	uuid := kubejob.UUID(job)
	ctx, cancel, err := l.whileReserved(ctx, uuid)
	if err != nil {
		return false, err
	}
	defer cancel()
	backoff := createBackoff
	for {
		err := l.createOnce(ctx, job)
		if err == nil {
			return true, nil
		}
		mayBeCreated = mayBeCreated || !cluster.IsRefusal(err)
		if apierrors.IsAlreadyExists(err) {
			return mayBeCreated, l.explainClash(ctx, job)
		}
		why := whyNotCreated("Job", job, err)
		if !mayPass(why) {
			return mayBeCreated, why
		}
		if why.Kind == cause.QuotaFull {
			l.Warm.WantQuota()
		}
		l.Reporter.Explain(uuid, why)
		if rest.Sleep(ctx, l.Clock, backoff.Step()) != nil {
			return mayBeCreated, fmt.Errorf("creating Job %s: %w", job.Name, redact.Error(err, job))
		}
		// The answer may have been lost, and not the Job.
		if exists, _ := l.HasUnfinishedJob(ctx, uuid); exists {
			return mayBeCreated, nil
		}
	}
}

func mayPass(why *cause.Cause) bool {
	return why.Kind == cause.Unavailable || why.Kind == cause.QuotaFull
}

// HasUnfinishedJob asks the API server, not a cache.
func (l *Launcher) HasUnfinishedJob(ctx context.Context, uuid string) (bool, error) {
	attempts, err := cluster.ListAttempts(ctx, l.K8s, l.Config, uuid)
	return slices.ContainsFunc(attempts, func(job *kubejob.Record) bool { return !job.IsFinished() }), err
}

func (l *Launcher) createOnce(ctx context.Context, job *batchv1.Job) error {
	l.Metrics.Creates.Inc()
	if err := l.post(ctx, job); err != nil {
		l.Metrics.CreateErrors.WithLabelValues(metrics.ReasonOf(err)).Inc()
		return err
	}
	l.Metrics.Created.Inc()
	return nil
}

// post asks for the least of the new Job back, and does not decode even that:
// the watch brings it again. A client that is wrapped or fake gets its own Create called.
func (l *Launcher) post(ctx context.Context, job *batchv1.Job) error {
	if client, plain := l.K8s.BatchV1().(*typedbatch.BatchV1Client); plain {
		reply, err := client.RESTClient().Post().UseProtobufAsDefault().Namespace(job.Namespace).Resource("jobs").
			SetHeader("Accept", acceptMetadata).Body(job).Stream(ctx)
		if err == nil {
			_, _ = io.Copy(io.Discard, reply) // the status has said that the Job exists
			_ = reply.Close()
		}
		return err
	}
	_, err := l.K8s.BatchV1().Jobs(job.Namespace).Create(ctx, job, metav1.CreateOptions{})
	return err
}

// whyNotCreated explains err, without the values that it may quote from object.
func whyNotCreated(what string, object any, err error) *cause.Cause {
	why := lifecycle.RefusalOf(what, err)
	return why.Showing(redact.Refusal(why.Quote, redact.Literals(object)))
}

// explainClash returns nil if the Job that has this one's name is ours, from a try that got through.
func (l *Launcher) explainClash(ctx context.Context, job *batchv1.Job) error {
	other, err := l.K8s.BatchV1().Jobs(job.Namespace).Get(ctx, job.Name, metav1.GetOptions{})
	switch {
	case err != nil:
		return fmt.Errorf("reading Job %s, which exists already: %w", job.Name, err)
	case other.Labels[kubejob.ControllerIDLabel] == l.Config.ID:
		return nil
	case kubejob.Finished(other):
		return errNameSpent
	}
	return fmt.Errorf("job %s has an unfinished Job of controller %q", kubejob.UUID(job), other.Labels[kubejob.ControllerIDLabel])
}
