package scheduler

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/reservation"
	"github.com/slipway-ci/slipway/internal/cluster"
	"github.com/slipway-ci/slipway/internal/controller/completion"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/timeouts"
	"github.com/slipway-ci/slipway/limiter" //nolint:depguard // the test drives the scheduler through the real limiter
	"github.com/slipway-ci/slipway/monitor"
)

var modelSeeds = flag.Uint64("model.seeds", 8, "how many seeds the model test runs")

const (
	modelJobs = 30
	modelCap  = 4
	modelTick = 500 * time.Millisecond
)

// model is a cluster and a Buildkite around the real limiter, worker and watcher.
// A seed fixes its faults, though not the order in which goroutines meet them.
type model struct {
	*testing.T

	mu      sync.Mutex
	random  *rand.Rand
	calm    bool // no more faults
	version int
	jobs    map[string]*batchv1.Job
	pods    map[string]*modelPod
	streams []*stream
	queued  map[string]*modelJob
	order   []*modelJob
}

type modelJob struct {
	*api.Job
	state         api.JobState
	reservedUntil time.Time
	lostAt        time.Time // when Buildkite gives up its agent, if that has vanished
	mishaps       int
	notices       int
	passed        bool
	failure       string
}

func (j *modelJob) end() {
	switch j.state {
	case api.JobCanceling:
		j.state = api.JobCanceled
	case api.JobRunning:
		j.state = api.JobFinished
	}
}

func (m *model) chance(p float64) bool { return !m.calm && m.random.Float64() < p }

func TestModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newModel(t, seed).run() })
		})
	}
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{
		T:       t,
		random:  rand.New(rand.NewPCG(seed, 0)),
		version: 1,
		jobs:    map[string]*batchv1.Job{},
		pods:    map[string]*modelPod{},
		queued:  map[string]*modelJob{},
	}
	for i := range modelJobs {
		job := &modelJob{
			state: api.JobScheduled,
			Job:   &api.Job{UUID: fmt.Sprintf("job%02d", i), Priority: m.random.IntN(3), Env: map[string]string{}},
		}
		if i%10 == 0 {
			job.Env["BUILDKITE_IMAGE"] = "missing"
		}
		m.queued[job.UUID], m.order = job, append(m.order, job)
	}
	return m
}

func (m *model) run() {
	const stormy, longest = 5 * time.Minute, time.Hour
	limit, crash := m.start()
	for began := time.Now(); ; time.Sleep(modelTick) {
		synctest.Wait()
		m.mu.Lock()
		m.calm = time.Since(began) > stormy
		m.tickCluster()
		m.deliver()
		update, restart, empty := m.tickBuildkite(), m.chance(0.005), len(m.jobs)+len(m.pods) == 0
		over := !slices.ContainsFunc(m.order, func(j *modelJob) bool { return !j.state.Over() })
		m.mu.Unlock()

		if over && empty && limit.InFlight() == 0 {
			break
		}
		if time.Since(began) > longest {
			m.Errorf("all over: %t; nothing left: %t; in flight: %d", over, empty, limit.InFlight())
			break
		}
		if restart {
			crash()
			limit, crash = m.start()
		}
		limit.Update(m.Context(), update)
	}
	m.mu.Lock()
	m.calm = true
	m.mu.Unlock()
	crash()
	time.Sleep(time.Minute) // for the last notifications
	m.checkResults()
}

func (m *model) start() (_ *limiter.MaxInFlightLimiter, crash func()) {
	ctx, cancel := context.WithCancel(m.Context())
	cfg := api.DefaultConfig()
	cfg.EnableJobAcquisitionTokens = false // the model has no Secrets
	cfg.JobTTL = 10 * time.Second
	k8s, log := m.client(), zap.NewNop()
	buildkite := modelClient{m, reservation.NewTracker(m.reserve, clock.RealClock{}, 2*time.Minute)}
	opts := []Option{WithConfig(cfg), func(o *options) { o.buildkite = buildkite }}
	factory, err := NewInformerFactory(k8s, nil, opts...)
	if err != nil {
		m.Fatal(err)
	}
	state, err := cluster.Watch(ctx, factory, &cfg, clock.RealClock{})
	if err != nil {
		m.Fatal(err)
	}
	worker := New(log, k8s, cfg, opts...)
	_, err = completion.Start(ctx, completion.Options{
		Log: log, K8s: k8s, Buildkite: buildkite, Config: &cfg, Clock: clock.RealClock{}, State: state, Faults: worker.Faults(),
	})
	limit := limiter.New(log, worker, modelCap) // the worker reserves what the limiter has not
	if err := errors.Join(err, limit.Start(ctx, state)); err != nil {
		m.Fatal(err)
	}
	return limit, func() {
		cancel()
		time.Sleep(time.Second) // for the calls under way
	}
}

// checkInFlight runs at each creation of a Job.
func (m *model) checkInFlight() {
	var unfinished []string
	for _, job := range m.jobs {
		if !kubejob.Finished(job) {
			unfinished = append(unfinished, kubejob.UUID(job))
		}
	}
	slices.Sort(unfinished)
	if len(unfinished) > modelCap || len(slices.Compact(slices.Clone(unfinished))) < len(unfinished) {
		m.Errorf("unfinished Jobs under a cap of %d: %v", modelCap, unfinished)
	}
}

func (m *model) checkResults() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, job := range m.order {
		switch {
		case job.notices > 100:
			m.Errorf("%s got %d notifications", job.UUID, job.notices)
		case job.passed, job.state == api.JobCanceled:
		case job.failure == "" && job.mishaps > 0: // it was cut short while it ran
		case strings.Contains(job.failure, "cannot be pulled") && job.Env["BUILDKITE_IMAGE"] != "":
		case strings.Contains(job.failure, "None of 3 pods") && job.mishaps >= 3:
		default:
			m.Errorf("%s is %s after %d mishaps, with the failure %q", job.UUID, job.state, job.mishaps, job.failure)
		}
	}
}

// tickBuildkite lets time and users act, and returns what a poll would find.
func (m *model) tickBuildkite() (update monitor.Update) {
	for _, job := range m.order {
		switch cancelled := m.chance(0.0005); {
		case cancelled && job.state.Waiting():
			job.state = api.JobCanceled
		case cancelled && job.state == api.JobRunning:
			job.state = api.JobCanceling
		case !job.lostAt.IsZero() && time.Now().After(job.lostAt):
			job.end()
		case job.state == api.JobReserved && time.Now().After(job.reservedUntil):
			job.state = api.JobScheduled
		}
		// A listing can be out of date.
		if job.state == api.JobScheduled || m.chance(0.01) {
			update.Seen = append(update.Seen, job.Job)
		}
	}
	return update
}

// modelClient is one controller's client of the model's Buildkite.
type modelClient struct {
	*model
	*reservation.Tracker
}

func (c modelClient) EnsureReserved(ctx context.Context, uuid string) (time.Duration, error) {
	err := c.Extend(ctx, []string{uuid})
	if c.Remaining(uuid) == 0 {
		return 0, cmp.Or(err, api.ErrJobTaken)
	}
	return timeouts.UsablePart(c.Remaining(uuid)), nil
}

// call is one request to Buildkite, which takes time and may fail.
func (m *model) call(ctx context.Context, apply func()) error {
	time.Sleep(50 * time.Millisecond)
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil || m.chance(0.1) {
		return context.DeadlineExceeded
	}
	apply()
	return nil
}

func (m *model) IssueToken(context.Context, string) (api.JobToken, error) {
	return api.JobToken{}, errors.ErrUnsupported
}

func (m *model) CanReserve() bool                                           { return true }
func (m *model) Retry(context.Context, string, api.RetryRule) (bool, error) { return false, nil }
func (m *model) Fetch(_ context.Context, job *api.Job) (*api.Job, error) {
	return m.queued[job.UUID].Job, nil
}

func (m *model) reserve(ctx context.Context, uuids []string, d time.Duration) (reserved []string, _ error) {
	err := m.call(ctx, func() {
		for _, uuid := range uuids {
			if job := m.queued[uuid]; job.state.Waiting() {
				job.state, job.reservedUntil, reserved = api.JobReserved, time.Now().Add(d), append(reserved, uuid)
			}
		}
	})
	return reserved, err
}

func (m *model) States(ctx context.Context, uuids []string) (map[string]api.JobState, error) {
	states := map[string]api.JobState{}
	return states, m.call(ctx, func() {
		for _, uuid := range uuids {
			states[uuid] = m.queued[uuid].state
		}
	})
}

func (m *model) Notify(ctx context.Context, notifications []api.Notification) error {
	return m.call(ctx, func() {
		for _, n := range notifications {
			m.queued[n.JobUUID].notices++
		}
	})
}

// Fail is stricter than Buildkite: the job must not be failed while any pod could take it.
func (m *model) Fail(ctx context.Context, source *api.Job, message string, _ int) error {
	return m.call(ctx, func() {
		job := m.queued[source.UUID]
		for _, p := range m.pods {
			if kubejob.UUID(p) == job.UUID && !p.ended() && !p.nodeIsDead {
				m.Errorf("%s was failed while pod %s was alive: %s", job.UUID, p.Name, message)
			}
		}
		if job.failure != "" || job.state.Acquired() {
			m.Errorf("%s was failed while %s, having failed with %q", job.UUID, job.state, job.failure)
		}
		if job.state.Waiting() {
			job.state, job.failure = api.JobFinished, message
		}
	})
}

func (*model) Annotate(context.Context, string, api.Annotation) error { return api.ErrNoAPIToken }
