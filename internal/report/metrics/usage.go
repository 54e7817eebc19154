package metrics

import "github.com/prometheus/client_golang/prometheus"

// The parts of what is requested.
const (
	Measured   = "measured"   // containers whose use is known
	Unmeasured = "unmeasured" // the agent, sidecars, a step's objects, and containers whose use is unknown
	Parked     = "parked"     // warm pods that wait for a job
)

// Usage holds the counters of what jobs request, use and cost. Each appears with its first amount.
type Usage struct {
	CPU, Memory Resource
	cost        *prometheus.CounterVec
}

// Resource counts one resource over time.
type Resource struct{ requested, used *prometheus.CounterVec }

// Payer is whom an amount is counted for.
type Payer struct{ Tenant, Queue, Flavor string }

// NewUsage registers the counters of usage.
func NewUsage(r prometheus.Registerer) *Usage {
	resource := func(unit, what string) Resource {
		return Resource{
			requested: newCounterVec(r, "slipway_requested_"+unit+"_total", what+" that pods requested, over time.",
				"tenant", "queue", "flavor", "part"),
			used: newCounterVec(r, "slipway_used_"+unit+"_total", what+" that checkouts and commands used, over time.",
				"tenant", "queue", "flavor"),
		}
	}
	return &Usage{
		CPU:    resource("core_seconds", "CPU"),
		Memory: resource("byte_seconds", "Memory"),
		cost:   newCounterVec(r, "slipway_cost_total", "What pods cost, at the config's prices.", "tenant", "queue", "flavor"),
	}
}

// AddRequested counts an amount for one of the parts.
func (r Resource) AddRequested(p Payer, part string, amount float64) {
	addSome(r.requested, amount, p.Tenant, p.Queue, p.Flavor, part)
}

// AddUsed counts an amount.
func (r Resource) AddUsed(p Payer, amount float64) {
	addSome(r.used, amount, p.Tenant, p.Queue, p.Flavor)
}

// AddCost counts some money.
func (u *Usage) AddCost(p Payer, cost float64) { addSome(u.cost, cost, p.Tenant, p.Queue, p.Flavor) }

// addSome makes no series for nothing, so that what is unknown does not show as 0.
func addSome(counter *prometheus.CounterVec, amount float64, labels ...string) {
	if amount > 0 {
		counter.WithLabelValues(labels...).Add(amount)
	}
}
