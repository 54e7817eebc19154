package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// Tenants holds the metrics that have a tenant as their label.
type Tenants struct {
	Waits       *prometheus.HistogramVec
	Preemptions *prometheus.CounterVec
}

// TenantLoad is what one tenant has and waits for.
type TenantLoad struct {
	// Label stands for Name in metrics. Loads that share one are added up.
	Name, Label            string
	Quota, Usage, Borrowed demand.Resources
	Waiting                int
}

// NewTenants registers the tenants' metrics, which report no other resources than these. loads is called at each scrape.
func NewTenants(r prometheus.Registerer, resources sets.Set[corev1.ResourceName], loads func() []TenantLoad) Tenants {
	if r != nil {
		desc := func(name, help string, labels ...string) *prometheus.Desc {
			return prometheus.NewDesc(name, help, append([]string{"tenant"}, labels...), nil)
		}
		r.MustRegister(&tenantGauges{
			loads:     loads,
			resources: resources,
			quota:     desc("slipway_tenant_quota", "A tenant's own quota.", "resource"),
			usage:     desc("slipway_tenant_usage", "What a tenant's jobs in flight are charged.", "resource"),
			borrowed:  desc("slipway_tenant_borrowed", "What a tenant uses beyond its own quota.", "resource"),
			waiting:   desc("slipway_tenant_waiting_jobs", "A tenant's jobs that wait for admission."),
		})
	}
	return Tenants{
		Waits: promauto.With(r).NewHistogramVec(
			seconds("slipway_tenant_wait_seconds", "Time that a tenant's jobs spent in line."),
			[]string{"tenant"},
		),
		Preemptions: newCounterVec(r, "slipway_tenant_preemptions_total",
			"A tenant's jobs that were stopped to make room, or to drain it.", "tenant"),
	}
}

type tenantGauges struct {
	loads                           func() []TenantLoad
	resources                       sets.Set[corev1.ResourceName]
	quota, usage, borrowed, waiting *prometheus.Desc
}

func (g *tenantGauges) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{g.quota, g.usage, g.borrowed, g.waiting} {
		to <- desc
	}
}

func (g *tenantGauges) Collect(to chan<- prometheus.Metric) {
	for label, load := range sumByLabel(g.loads()) {
		to <- prometheus.MustNewConstMetric(g.waiting, prometheus.GaugeValue, float64(load.Waiting), label)
		for desc, amounts := range map[*prometheus.Desc]demand.Resources{g.quota: load.Quota, g.usage: load.Usage, g.borrowed: load.Borrowed} {
			for name, amount := range amounts {
				if g.resources.Has(name) {
					value := demand.Quantity(name, amount).AsFloat64Slow()
					to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, label, string(name))
				}
			}
		}
	}
}

func sumByLabel(loads []TenantLoad) map[string]*TenantLoad {
	sums := map[string]*TenantLoad{}
	for _, load := range loads {
		sum := sums[load.Label]
		if sum == nil {
			sum = &TenantLoad{Quota: demand.Resources{}, Usage: demand.Resources{}, Borrowed: demand.Resources{}}
			sums[load.Label] = sum
		}
		sum.Waiting += load.Waiting
		sum.Quota.Add(load.Quota, 1)
		sum.Usage.Add(load.Usage, 1)
		sum.Borrowed.Add(load.Borrowed, 1)
	}
	return sums
}

// NewCheckAnswers counts what admission checks answer.
func NewCheckAnswers(r prometheus.Registerer) *prometheus.CounterVec {
	const help = "Answers of admission checks, and their failures to give one."
	return newCounterVec(r, "slipway_admission_check_answers_total", help, "check", "answer")
}
