package checks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

const (
	defaultTimeout = 5 * time.Second
	defaultRetry   = time.Minute
	longestRetry   = time.Hour
	largestAnswer  = 64 << 10
)

// question is what a check is sent. It has no command and no env, which can hold secrets.
type question struct {
	Job      questionJob      `json:"job"`
	Tenant   string           `json:"tenant"`
	Requests demand.Resources `json:"requests"`
}

type questionJob struct {
	UUID     string   `json:"uuid"`
	Pipeline string   `json:"pipeline"`
	Branch   string   `json:"branch"`
	StepKey  string   `json:"stepKey"`
	Queue    string   `json:"queue"`
	Tags     []string `json:"tags"`
	Priority int      `json:"priority"`
	BuildURL string   `json:"buildUrl"`
}

func newQuestion(tenant string, plan *admission.Plan) question {
	job := plan.Job
	q := question{Tenant: tenant, Job: questionJob{
		UUID: job.UUID, Pipeline: job.Pipeline, Branch: job.Branch, StepKey: job.StepKey, Queue: job.Queue,
		Tags: append([]string{}, job.Tags...), Priority: job.Priority, BuildURL: job.Env["BUILDKITE_BUILD_URL"],
	}}
	if len(plan.Options) > 0 {
		q.Requests = plan.Options[0].Demand.Total
	} else if plan.Object != nil {
		q.Requests = demand.ShapeOf(&plan.Object.Spec.Template.Spec, demand.Defaults{}).Requests
	}
	return q
}

type answer struct {
	State             string `json:"state"`
	Message           string `json:"message"`
	RetryAfterSeconds int64  `json:"retryAfterSeconds"`
}

// verdict is what one answer means.
type verdict struct {
	why     *cause.Cause // nil if it is ready
	retryAt time.Time
	// again is when to ask next, or 0 for never.
	again time.Duration
}

func (c *Checks) ask(ctx context.Context, k *check, q question) *verdict {
	a, err := k.post(ctx, q)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		a = answer{State: cmp.Or(k.OnFailure, "pending"), Message: "it gave no usable answer"}
		c.answers.WithLabelValues(k.Name, "failure").Inc()
		c.log.Warn("An admission check failed",
			zap.String("check", k.Name), zap.String("job", q.Job.UUID), zap.String("taken-as", a.State), zap.Error(err))
	default:
		c.answers.WithLabelValues(k.Name, a.State).Inc()
	}
	return a.verdict(k.Name, c.clock.Now())
}

func (k *check) post(ctx context.Context, q question) (a answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(k.Timeout, defaultTimeout))
	defer cancel()
	body, _ := json.Marshal(q) // it holds only plain values
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, k.URL, bytes.NewReader(body))
	if err != nil {
		return a, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := k.client.Do(request)
	if err != nil {
		return a, withoutURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return a, fmt.Errorf("expected status 200, found %d", response.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, largestAnswer)).Decode(&a); err != nil {
		return a, fmt.Errorf("reading its answer: %w", err)
	}
	if states := []string{"ready", "pending", "retry", "reject"}; !slices.Contains(states, a.State) {
		return a, fmt.Errorf("expected one of %q as its state, found %.40q", states, a.State)
	}
	return a, nil
}

// withoutURL keeps a token in the URL out of the log.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

func (a answer) verdict(check string, now time.Time) *verdict {
	says := "."
	if words := strings.Join(strings.Fields(a.Message), " "); words != "" {
		says = fmt.Sprintf(": %.500s.", strings.TrimSuffix(words, "."))
	}
	wait := cause.Newf(cause.Checking, "Waiting for admission check %s%s", check, says)
	switch a.State {
	case "ready":
		return &verdict{again: readyInterval}
	case "reject":
		why := cause.Newf(cause.CheckRejected, "The job was refused by admission check %s%s", check, says).
			Advise("Retry it once that has changed, or ask the cluster's operator.")
		return &verdict{why: why}
	case "retry":
		after := time.Duration(min(max(a.RetryAfterSeconds, 0), int64(longestRetry/time.Second))) * time.Second
		return &verdict{why: wait, retryAt: now.Add(cmp.Or(after, defaultRetry))}
	}
	return &verdict{why: wait, again: pendingInterval}
}
