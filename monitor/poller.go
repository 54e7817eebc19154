package monitor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/buildkite/rest"
	"github.com/slipway-ci/slipway/internal/model/tags"
	"github.com/slipway-ci/slipway/internal/report/metrics"
	"github.com/slipway-ci/slipway/internal/util/watchdog"
)

const (
	maxPollBackoff = 15 * time.Second
	// pollTimeout is longer than any wait for a rate limit, and shorter than the watchdog's limit.
	pollTimeout = watchdog.Limit * 4 / 5
	// maxCursorFailures is how many polls in a row may fail before the poller starts again without its cursor.
	maxCursorFailures = 5
	// sweepPause is the pause between two sweeps of a long list.
	sweepPause = 5 * time.Second
)

type jobLister interface {
	ListJobs(ctx context.Context, queue, cursor string) (api.Page, error)
}

// poller follows one queue.
type poller struct {
	logger   *zap.Logger
	clock    clock.Clock
	metrics  *metrics.Monitor
	watchdog *watchdog.Watchdog
	lister   jobLister
	matcher  tags.Matcher

	queue        string
	pace         pace
	pagesPerPoll int
	// highRateLimit is set if the back end's rate limit allows quick polls and a tail.
	highRateLimit bool

	sweep sweep
	// tail is the end of a list too long to read on each poll, and empty for a short one.
	tail string
	// nextSweep is when a long list is read from its start again.
	nextSweep time.Time
	// failures counts the polls that have failed since a page was last read.
	failures int

	// mu guards the rest, which followNewest shares, and is held while the handler runs.
	mu        sync.Mutex
	seenJobs  seenJobs
	unmatched unmatched
	paused    bool
	// end is what is known of the newest end of the list.
	end listEnd
	// explained is set once a job that does not match has been logged at info level.
	explained bool
}

func (m *Monitor) newPoller(lister jobLister, queue api.Queue, highRateLimit bool) *poller {
	defaults := api.DefaultConfig()
	pace := pace{fixed: m.cfg.PollInterval, lastWork: m.clock.Now()}
	if !highRateLimit && pace.fixed <= 0 {
		pace.fixed = idleInterval
	}
	limit := cmp.Or(m.cfg.WorkQueueLimit, defaults.WorkQueueLimit)
	return &poller{
		logger:        m.logger.With(zap.String("queue", queue.Key)),
		clock:         m.clock,
		metrics:       m.metrics,
		watchdog:      m.watchdog,
		lister:        lister,
		matcher:       tags.NewMatcher(&m.cfg, queue),
		queue:         queue.Key,
		pace:          pace,
		highRateLimit: highRateLimit,
		pagesPerPoll:  cmp.Or(m.cfg.PaginationDepthLimit, defaults.PaginationDepthLimit),
		sweep:         newSweep(),
		end:           listEnd{sweptAt: m.clock.Now()},
		seenJobs:      seenJobs{limit: limit, present: map[string]*bool{}},
		unmatched:     unmatched{seen: seenJobs{limit: limit, present: map[string]*bool{}}, jobs: map[string]*Job{}},
	}
}

func (p *poller) run(ctx context.Context, handler updateHandler) error {
	var backoff wait.Backoff
	for ctx.Err() == nil {
		start := p.clock.Now()
		err := p.pollFor(ctx, handler)
		if ctx.Err() != nil {
			break
		}
		interval := p.pace.interval(start)
		delay := interval - p.clock.Since(start)
		if err != nil {
			if !p.recordFailure(err) {
				return err
			}
			if p.failures == 1 {
				backoff = pollBackoff(interval)
			}
			delay = backoff.Step()
		}
		_ = rest.Sleep(ctx, p.clock, delay) // the loop checks ctx
	}
	return nil
}

func pollBackoff(interval time.Duration) wait.Backoff {
	return rest.Backoff(interval, max(interval, maxPollBackoff))
}

// pollFor polls once and tells the handler what that found.
func (p *poller) pollFor(ctx context.Context, handler updateHandler) error {
	defer p.watchdog.Begin()()
	start := p.clock.Now()
	update, err := p.poll(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if len(update.Seen) > 0 {
		p.pace.lastWork = start
	}
	p.report(ctx, handler, update, start, err)
	return err
}

// report counts a poll, and tells the handler what it found.
func (p *poller) report(ctx context.Context, handler updateHandler, update Update, start time.Time, err error) {
	p.metrics.Queries.Inc()
	p.metrics.QuerySeconds.Observe(p.clock.Since(start).Seconds())
	if err != nil {
		p.metrics.QueryErrors.Inc()
	}
	if len(update.Seen) > 0 {
		p.metrics.HandlerCalls.Inc()
	}
	if err == nil || len(update.Seen) > 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		update.Paused = p.paused
		handler.Update(ctx, update)
	}
}

// poll reads what has joined the end of a long list, and takes the sweep a few
// pages further. With an error, the update holds what was read before it.
func (p *poller) poll(ctx context.Context) (Update, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	update := Update{Queue: p.queue}
	err := p.readTail(ctx, &update)
	if err == nil && !p.clock.Now().Before(p.nextSweep) {
		err = p.readSweep(ctx, &update)
	}
	if err == nil {
		p.failures = 0
	}
	return update, err
}

func (p *poller) readTail(ctx context.Context, update *Update) error {
	for pages, more := 0, p.tail != ""; more && pages < p.pagesPerPoll; pages++ {
		page, err := p.read(ctx, p.tail, update)
		if err != nil {
			return err
		}
		p.tail, more = cmp.Or(page.Cursor, p.tail), page.More
	}
	return nil
}

func (p *poller) readSweep(ctx context.Context, update *Update) error {
	for range p.pagesPerPoll {
		page, err := p.read(ctx, p.sweep.cursor, update)
		if err != nil {
			return err
		}
		p.failures = 0
		if p.sweep.advance(page) {
			continue
		}
		// A list that was cut short has no end to follow.
		p.tail = ""
		if p.highRateLimit && p.sweep.pages > 1 && !page.More && page.Cursor != "" {
			p.tail, p.nextSweep = page.Cursor, p.clock.Now().Add(sweepPause)
		}
		p.endSweep(page, update)
		break
	}
	return nil
}

func (p *poller) endSweep(last api.Page, update *Update) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sweep, update.Gone = newSweep(), p.seenJobs.takeGone()
	p.unmatched.endSweep()
	if !last.More {
		p.end.cursor, p.end.sweptAt = last.Cursor, p.clock.Now()
	}
}

// read adds one page to an update.
func (p *poller) read(ctx context.Context, cursor string, update *Update) (api.Page, error) {
	page, err := p.lister.ListJobs(ctx, p.queue, cursor)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end.sweepFails = err != nil
	if err == nil {
		p.add(page, update)
	}
	return page, err
}

// add puts a page's jobs in an update. The caller holds the lock.
func (p *poller) add(page api.Page, update *Update) {
	p.notePause(page.Paused)
	update.Seen = append(update.Seen, p.keepOurs(page.Jobs)...)
}

// recordFailure notes a failed poll and reports whether to go on.
func (p *poller) recordFailure(err error) bool {
	p.failures++
	permanent := !api.IsTransient(err) && !rest.IsRefused(err) // a new token or permission may be on its way
	if permanent && p.sweep.cursor == "" && p.tail == "" {
		return false
	}
	if permanent || p.failures >= maxCursorFailures {
		// It may be only the cursor that Buildkite refuses.
		p.sweep, p.tail, p.nextSweep = newSweep(), "", time.Time{}
	}
	p.logger.Warn("Cannot poll; will try again", zap.Error(err))
	return true
}

// keepOurs returns the jobs that match, with the tags of their agents.
func (p *poller) keepOurs(jobs []*Job) (ours []*Job) {
	var rules, agentTags []string
	var ok bool
	for i, job := range jobs {
		// Neighbours mostly have the same rules, and then share one list of tags.
		if i == 0 || !slices.Equal(job.Tags, rules) {
			rules = job.Tags
			agentTags, ok = p.matcher.Match(rules)
		}
		if !ok {
			p.unmatched.mark(job)
			p.noteMismatch(job)
			continue
		}
		job.Tags = slices.Clip(agentTags)
		p.seenJobs.mark(job.UUID)
		ours = append(ours, job)
	}
	p.metrics.JobsReturned.Add(float64(len(jobs)))
	p.metrics.JobsHandled.Add(float64(len(ours)))
	p.metrics.JobsFilteredOut.Add(float64(len(jobs) - len(ours)))
	return ours
}

// noteMismatch logs the first job whose tags do not match at info level. That explains a job stuck on a mistyped tag, without flooding
// the log of a queue that is shared on purpose.
func (p *poller) noteMismatch(job *Job) {
	level := zap.DebugLevel
	if !p.explained {
		level, p.explained = zap.InfoLevel, true
	}
	if entry := p.logger.Check(level, "Leaving a job whose tags do not match ours"); entry != nil {
		entry.Write(zap.String("job", job.UUID), zap.Strings("tags", job.Tags))
	}
}

func (p *poller) notePause(paused bool) {
	switch {
	case paused && !p.paused:
		p.logger.Info("The queue is paused; no more jobs will start")
	case !paused && p.paused:
		p.logger.Info("The queue is no longer paused")
	}
	p.paused = paused
}
