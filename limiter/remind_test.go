package limiter

import (
	"testing"
	"time"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/report"
	"github.com/slipway-ci/slipway/internal/report/metrics"
)

func TestReminder(t *testing.T) {
	all := loads{
		cluster: gauge{"The cluster", admission.Slots, 25, 25},
		tenants: map[string]metrics.TenantLoad{"web": {
			Name:  "web",
			Usage: demand.Resources{"cpu": 3500, "memory": 1 << 30, admission.Slots: 2},
			Quota: demand.Resources{"cpu": 4000, "memory": 8 << 30, admission.Slots: 10},
		}},
	}
	for _, test := range []struct {
		kind     cause.Kind
		position int
		want     string
	}{
		{cause.QuotaFull, 284, "Tenant web uses 3.5 of 4 cores; about 280 jobs are ahead. Why."},
		{cause.Queued, 13, "The cluster uses 25 of 25 slots; 12 jobs are ahead. Why."},
		{cause.Held, 1, "It is next in line. Why."},
	} {
		position := admission.QueuePosition{Job: &api.Job{}, Tenant: "web", Position: test.position, Cause: cause.Newf(test.kind, "Why.")}
		if got := all.reminder(position); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestRemindersGrowRare(t *testing.T) {
	reminders := map[time.Duration]int{29 * time.Second: 0, 30 * time.Second: 1, time.Hour: 4, 1000 * time.Hour: report.Reminders}
	for waited, want := range reminders {
		if got := remindersDue(waited); got != want {
			t.Errorf("after %v: got %d, want %d", waited, got, want)
		}
	}
}
