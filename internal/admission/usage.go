package admission

import (
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// Slots stands for jobs among the resources of a tenant's usage.
const Slots corev1.ResourceName = "jobs"

// forgotten is the mean usage below which an unused resource, or an idle tenant, is dropped from [Past].
const forgotten = 0.001

// Usage is what each tenant's jobs in flight are charged.
type Usage map[*Tenant]demand.Resources

// UsageOf sums up the jobs in flight.
func UsageOf(admitted []*AdmittedJob) Usage {
	usage := Usage{}
	for _, job := range admitted {
		used := usage[job.Tenant]
		if used == nil {
			used = demand.Resources{}
			usage[job.Tenant] = used
		}
		used.Add(job.Demand.Charge, 1)
		used[Slots]++
	}
	return usage
}

// Past is each tenant's recent usage, as an exponentially weighted moving average.
type Past map[*Tenant]map[corev1.ResourceName]float64

// Add records a usage that lasted for some time. Usage is integrated and not sampled, so even the shortest job counts exactly.
func (p Past) Add(usage Usage, lasted, halfLife time.Duration) {
	kept := math.Exp2(-lasted.Seconds() / halfLife.Seconds())
	for tenant, means := range p {
		for name := range means {
			means[name] *= kept
			if means[name] < forgotten && usage[tenant][name] == 0 {
				delete(means, name)
			}
		}
		if usage[tenant] == nil && means[Slots] < forgotten {
			delete(p, tenant)
		}
	}
	for tenant, used := range usage {
		if p[tenant] == nil {
			p[tenant] = map[corev1.ResourceName]float64{}
		}
		for name, amount := range used {
			p[tenant][name] += (1 - kept) * float64(amount)
		}
	}
}
