package graphql

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/clock"

	"github.com/slipway-ci/slipway/internal/buildkite/rest"
)

const (
	// period is how often Buildkite restores an allowance of complexity points.
	period = 5 * time.Minute

	// patience is how long background work gives way before it counts as urgent,
	// so that a busy controller still notices a pause or a cancel.
	patience = 10 * time.Second

	// promptShare is the most of an allowance that prompt queries may take ahead of urgent ones.
	promptShare = 1.0 / 3
)

// A pace says what share of an allowance must be left unspent: always its
// margin, and a part that is released evenly over the period. The rest can be
// spent at once. So points last until the reset, however eager the callers.
type pace struct {
	margin, released float64
}

// The paces, from the last to run out of points to the first.
var (
	// prompt is for looking for new jobs. A few points are kept for it alone, so that it does not queue behind urgent work.
	prompt = pace{margin: 0.01, released: 0.48}
	// urgent is for starting a job.
	urgent = pace{margin: 0.03, released: 0.5}
	// surplus is for enlarging a prompt query with points that urgent work does not need.
	surplus = pace{margin: 0.06, released: 0.55}
	// background is for reading through the queue, and for routine checks.
	background = pace{margin: 0.10, released: 0.7}
)

// budget spends complexity points so that Buildkite never has to refuse a
// query. It follows the reply headers, and so sees what others spend too.
type budget struct {
	clock clock.Clock
	// waiters serves waiting callers in order, so that small queries cannot starve a larger one.
	waiters *semaphore.Weighted

	mu         sync.Mutex
	allowances []*allowance
	// claimed is the most that the queries under way can cost.
	claimed int
	// nextPrompt is the earliest turn that a prompt query can still get.
	nextPrompt time.Time
}

// newBudget assumes Buildkite's default limits until a reply says otherwise.
func newBudget(clk clock.Clock) *budget {
	return &budget{clock: clk, waiters: semaphore.NewWeighted(1), allowances: []*allowance{
		{header: "RateLimit-User-", limit: 5000},
		{header: "RateLimit-", limit: 20000},
	}}
}

// spare is how many points can be spent now at the pace.
func (b *budget) spare(p pace) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	spare := math.MaxInt
	for _, a := range b.allowances {
		spare = min(spare, a.spare(b.clock.Now(), p))
	}
	return spare - b.claimed
}

// delay is how long until cost points can be spent at the pace.
func (b *budget) delay(cost int, p pace) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	var delay time.Duration
	for _, a := range b.allowances {
		delay = max(delay, a.delay(b.clock.Now(), cost+b.claimed, p))
	}
	return delay
}

// awaitPromptTurn spaces out prompt queries of that cost, over all queues, so that they keep to their share.
func (b *budget) awaitPromptTurn(ctx context.Context, cost int) error {
	b.mu.Lock()
	limit := math.MaxInt
	for _, a := range b.allowances {
		limit = min(limit, a.limit)
	}
	spacing := time.Duration(float64(period) * float64(cost) / (promptShare * float64(limit)))
	now := b.clock.Now()
	wait := max(b.nextPrompt.Sub(now), 0)
	b.nextPrompt = now.Add(wait + spacing)
	b.mu.Unlock()
	return rest.Sleep(ctx, b.clock, wait)
}

// claim waits until cost points can be spent, and sets them aside.
func (b *budget) claim(ctx context.Context, cost int, p pace) error {
	if p == prompt && b.delay(cost, prompt) == 0 {
		b.setAside(cost)
		return nil
	}
	if p == background {
		if err := rest.Sleep(ctx, b.clock, min(b.delay(cost, p), patience)); err != nil {
			return err
		}
	}
	if err := b.waiters.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.waiters.Release(1)
	// Short sleeps, since a query under way usually costs less than it claimed.
	for delay := b.delay(cost, urgent); delay > 0; delay = b.delay(cost, urgent) {
		if err := rest.Sleep(ctx, b.clock, min(delay, time.Second)); err != nil {
			return err
		}
	}
	b.setAside(cost)
	return nil
}

func (b *budget) setAside(cost int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.claimed += cost
}

// settle replaces a claim with what the reply says was spent.
func (b *budget) settle(cost int, reply rest.Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.claimed -= cost
	for _, a := range b.allowances {
		a.observe(b.clock.Now(), cost, reply)
	}
}

// expense is the rest.Gate of a query that costs at most so many points.
type expense struct {
	budget *budget
	cost   int
	pace   pace
}

func (e expense) Enter(ctx context.Context) error { return e.budget.claim(ctx, e.cost, e.pace) }
func (e expense) Leave(reply rest.Reply)          { e.budget.settle(e.cost, reply) }
