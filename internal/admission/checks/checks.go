// Package checks asks the config's HTTP endpoints whether jobs may start.
//
// Each job's questions run by themselves, and their answers are read without
// waiting. So a slow check holds up only the jobs that it is asked about.
package checks

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

const (
	// callsAtOnce is how many calls to one check may be under way.
	callsAtOnce = 16
	// pendingInterval and readyInterval are how soon a job that still waits is asked about again.
	pendingInterval = 5 * time.Second
	readyInterval   = 30 * time.Second
)

// Checks are the admission checks of one config.
type Checks struct {
	log     *zap.Logger
	clock   clock.Clock
	answers *prometheus.CounterVec
	changed func()
	all     []*check
}

type check struct {
	api.AdmissionCheck
	// client is not shared, so that a timeout replaces only this check's connections.
	client *http.Client
	calls  chan struct{} // one element for each that is under way
	// unanswered stands until a job has its first answer.
	unanswered *verdict
}

// New returns checks that call changed whenever a job's verdict may have.
func New(logger *zap.Logger, entries []api.AdmissionCheck, c clock.Clock, r prometheus.Registerer, changed func()) *Checks {
	checks := &Checks{log: logger, clock: c, answers: metrics.NewCheckAnswers(r), changed: changed}
	for _, entry := range entries {
		unanswered := &verdict{why: cause.Newf(cause.Checking, "Waiting for admission check %s to answer.", entry.Name)}
		client := &http.Client{
			Transport:     rest.NewTransport(),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		checks.all = append(checks.all, &check{entry, client, make(chan struct{}, callsAtOnce), unanswered})
	}
	return checks
}

// Inquiry holds the latest answer of each check that applies to a job. It is nil if none applies.
type Inquiry struct {
	verdicts []*atomic.Pointer[verdict]
	cancel   context.CancelFunc
}

// Ask keeps asking about a job until the inquiry is closed or ctx ends.
func (c *Checks) Ask(ctx context.Context, tenant string, plan *admission.Plan) (inquiry *Inquiry) {
	for _, k := range c.all {
		if !match.AnyOrAll(k.Match, plan.Job) {
			continue
		}
		if inquiry == nil {
			inquiry = &Inquiry{}
			ctx, inquiry.cancel = context.WithCancel(ctx)
		}
		latest := &atomic.Pointer[verdict]{}
		latest.Store(k.unanswered)
		inquiry.verdicts = append(inquiry.verdicts, latest)
		go c.keepAsking(ctx, k, newQuestion(tenant, plan), latest)
	}
	return inquiry
}

func (c *Checks) keepAsking(ctx context.Context, k *check, q question, latest *atomic.Pointer[verdict]) {
	for {
		select {
		case k.calls <- struct{}{}:
		case <-ctx.Done():
			return
		}
		v := c.ask(ctx, k, q)
		<-k.calls
		if ctx.Err() != nil {
			return
		}
		latest.Store(v)
		c.changed()
		if v.again == 0 || rest.Sleep(ctx, c.clock, v.again) != nil {
			return
		}
	}
}

// Verdict returns why the job may not start, or nil if every check is ready. A rejection takes precedence over a retry, and a retry
// over a wait. For a retry, retryAt is when to requeue the job.
func (i *Inquiry) Verdict() (why *cause.Cause, retryAt time.Time) {
	if i == nil {
		return nil, retryAt
	}
	for _, latest := range i.verdicts {
		switch v := latest.Load(); {
		case v.why != nil && v.why.Kind == cause.CheckRejected:
			return v.why, time.Time{}
		case v.retryAt.After(retryAt):
			why, retryAt = v.why, v.retryAt
		default:
			why = cmp.Or(why, v.why)
		}
	}
	return why, retryAt
}

// Pending reports whether a check has been asked, and has said or is taken to say that the job must wait.
func (i *Inquiry) Pending() bool {
	if i == nil {
		return false
	}
	for _, latest := range i.verdicts {
		if v := latest.Load(); v.why != nil && v.again > 0 {
			return true
		}
	}
	return false
}

// Close stops asking.
func (i *Inquiry) Close() {
	if i != nil {
		i.cancel()
	}
}
