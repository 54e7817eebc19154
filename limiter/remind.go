package limiter

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/report"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

const (
	// firstReminder is how long a job waits before its page gets figures. Each later one comes after reminderGrowth times as long.
	firstReminder  = 30 * time.Second
	reminderGrowth = 4
	// reminderInterval is how often the whole backlog is looked through for that.
	reminderInterval = 2 * time.Second
)

// keepReminding tells each job that has waited long why, however far back it is.
// It runs beside the cycle, since its work grows with the backlog.
func (l *MaxInFlightLimiter) keepReminding(ctx context.Context) {
	tick := l.clock.NewTicker(reminderInterval)
	defer tick.Stop()
	var given map[string]int
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C():
			given = l.remind(given)
		}
	}
}

// remind takes and returns how many reminders each waiting job has had.
func (l *MaxInFlightLimiter) remind(given map[string]int) map[string]int {
	now, after := l.clock.Now(), map[string]int{}
	queued, excluded := l.waiters()
	isAnyDue := false
	note := func(uuid string, since time.Time) {
		if given[uuid] > 0 {
			after[uuid] = given[uuid]
		}
		isAnyDue = isAnyDue || remindersDue(now.Sub(since)) > given[uuid]
	}
	for _, waiter := range queued {
		note(waiter.Job.UUID, waiter.Seen)
	}
	for _, position := range excluded {
		note(position.Job.UUID, position.Since)
	}
	if !isAnyDue {
		return after // and the backlog need not be sorted
	}

	loads := l.loads()
	for _, position := range admission.QueuePositions(queued, excluded) {
		uuid, due := position.Job.UUID, remindersDue(now.Sub(position.Since))
		if due <= given[uuid] {
			continue
		}
		if !l.scheduler.Remind(uuid, loads.reminder(position)) {
			break
		}
		after[uuid] = due
	}
	return after
}

func remindersDue(waited time.Duration) (n int) {
	for at := firstReminder; at <= waited && n < report.Reminders; at *= reminderGrowth {
		n++
	}
	return n
}

// loads are what is used of each limit.
type loads struct {
	cluster gauge
	queues  map[string]gauge
	tenants map[string]metrics.TenantLoad
}

// gauge is one limit. With a limit of 0 there is none.
type gauge struct {
	who         string
	resource    corev1.ResourceName
	used, limit int64
}

func (l *MaxInFlightLimiter) loads() loads {
	inFlight := l.state.InFlight(false)
	all := loads{
		cluster: gauge{"The cluster", admission.Slots, int64(inFlight.Count), int64(l.MaxInFlight)},
		queues:  map[string]gauge{}, tenants: map[string]metrics.TenantLoad{},
	}
	for _, queue := range l.config.Queues {
		all.queues[queue.Name] = gauge{"Queue " + queue.Name, admission.Slots, int64(inFlight.ByQueue[queue.Name]), int64(queue.MaxInFlight)}
	}
	for _, tenant := range l.Tenants() {
		all.tenants[tenant.Name] = tenant
	}
	return all
}

// reminder puts the figures first, since a notification is cut at 256 bytes.
func (l loads) reminder(position admission.QueuePosition) string {
	figures := ahead(position.Position - 1)
	if fullest := l.fullest(position); fullest.limit > 0 {
		figures = fullest.String() + "; " + figures
	}
	return strings.ToUpper(figures[:1]) + figures[1:] + ". " + position.Cause.Line()
}

// fullest is the limit that the job is likeliest to be waiting for. It is zero if it waits for none.
func (l loads) fullest(position admission.QueuePosition) (fullest gauge) {
	var gauges []gauge
	tenant := l.tenants[position.Tenant]
	for _, name := range tenant.Quota.Names() {
		if (name == admission.Slots) == (position.Cause.Kind == cause.Queued) {
			gauges = append(gauges, gauge{"Tenant " + tenant.Name, name, tenant.Usage[name], tenant.Quota[name]})
		}
	}
	switch position.Cause.Kind {
	case cause.Queued:
		gauges = append(gauges, l.queues[position.Job.Queue], l.cluster)
	case cause.QuotaFull:
	default:
		return gauge{}
	}
	for _, g := range gauges {
		if g.limit > 0 && (fullest.limit == 0 || g.share() > fullest.share()) {
			fullest = g
		}
	}
	return fullest
}

func (g gauge) share() float64 { return float64(g.used) / float64(g.limit) }

func (g gauge) String() string {
	switch g.resource {
	case admission.Slots:
		return fmt.Sprintf("%s uses %d of %d slots", g.who, g.used, g.limit)
	case corev1.ResourceCPU:
		return fmt.Sprintf("%s uses %g of %g cores", g.who, float64(g.used)/1000, float64(g.limit)/1000)
	}
	return fmt.Sprintf("%s uses %s of %s %s", g.who, demand.Quantity(g.resource, g.used), demand.Quantity(g.resource, g.limit), g.resource)
}

// ahead rounds a large number to two digits, since it is out of date when it is read.
func ahead(jobs int) string {
	switch {
	case jobs == 0:
		return "it is next in line"
	case jobs == 1:
		return "1 job is ahead"
	case jobs < 20:
		return strconv.Itoa(jobs) + " jobs are ahead"
	}
	step := math.Pow10(len(strconv.Itoa(jobs)) - 2)
	return fmt.Sprintf("about %.0f jobs are ahead", math.Round(float64(jobs)/step)*step)
}
