package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// Tenant is a tenant of the config, in the form that decisions need. There is one of each.
type Tenant struct {
	api.Tenant
	// Label is its name in metrics. All tenants that fair-share makes have the same one, because pipelines are unbounded in number and
	// any pod can read the metrics.
	Label string
	// Nominal is its own quota.
	Nominal     demand.Resources
	borrowLimit demand.Resources
	// private is the part of its quota that it never lends.
	private demand.Resources
	// limited names the resources of its quota, in order, so that the same one is blamed each time.
	limited []corev1.ResourceName
}

func newTenant(entry api.Tenant) *Tenant {
	entry.Weight = cmp.Or(entry.Weight, 1)
	t := &Tenant{
		Tenant: entry, Label: entry.Name,
		Nominal: demand.Amounts(entry.Quota), borrowLimit: demand.Amounts(entry.BorrowLimit), private: demand.Resources{},
	}
	t.limited = t.Nominal.Names()
	for name, limit := range demand.Amounts(entry.LendLimit) {
		t.private[name] = max(t.Nominal[name]-limit, 0)
	}
	return t
}

// Policy is what the config says about admission. It is not safe for concurrent use.
type Policy struct {
	config *api.Config
	// named are the tenants of the config, and fallback the default among them.
	named     []*Tenant
	fallback  *Tenant
	byName    map[string]*Tenant
	pipelines pipelineTenants
	// pools is, for each cohort, the sum of what its members can lend.
	pools        map[string]demand.Resources
	flavorQuotas map[string]demand.Resources
	// size is the total to be shared, according to the quotas.
	size     demand.Resources
	measures bool
}

// NewPolicy reads a valid config.
func NewPolicy(cfg *api.Config) *Policy {
	p := &Policy{
		config:       cfg,
		byName:       map[string]*Tenant{},
		pools:        map[string]demand.Resources{},
		flavorQuotas: map[string]demand.Resources{},
		size:         demand.Resources{},
	}
	p.measures = Measures(cfg)
	p.fallback = newTenant(api.Tenant{Name: match.DefaultTenant})
	for _, entry := range cfg.Tenants {
		t := newTenant(entry)
		p.named = append(p.named, t)
		if t.Name == match.DefaultTenant {
			p.fallback = t
		}
		p.byName[t.Name] = t
		p.addToCohort(t)
	}
	p.byName[match.DefaultTenant] = p.fallback
	for _, flavor := range cfg.Flavors {
		p.flavorQuotas[flavor.Name] = demand.Amounts(flavor.Quota)
	}
	narrow(p.size, p.flavorsTogether())
	return p
}

func (p *Policy) addToCohort(t *Tenant) {
	if t.Cohort == "" {
		return
	}
	if p.pools[t.Cohort] == nil {
		p.pools[t.Cohort] = demand.Resources{}
	}
	p.pools[t.Cohort].Add(t.Nominal, 1)
	p.pools[t.Cohort].Add(t.private, -1)
	p.size.Add(t.Nominal, 1)
}

// flavorsTogether is the sum of their quotas, for the resources that each of them limits.
func (p *Policy) flavorsTogether() demand.Resources {
	sum := demand.Resources{}
	for _, quota := range p.flavorQuotas {
		sum.Add(quota, 1)
	}
	for _, quota := range p.flavorQuotas {
		for name := range sum {
			if _, limited := quota[name]; !limited {
				delete(sum, name)
			}
		}
	}
	return sum
}

// narrow lowers limits to other's, wherever those are lower.
func narrow(limits, other demand.Resources) {
	for name, amount := range other {
		if known, ok := limits[name]; !ok || amount < known {
			limits[name] = amount
		}
	}
}

// TenantOf needs only what Buildkite lists of a job, all of which is on its Job too.
func (p *Policy) TenantOf(job *api.Job) *Tenant {
	name := match.Tenant(p.config, job)
	if tenant := p.byName[name]; tenant != nil {
		return tenant
	}
	return p.pipelines.get(name, p.fallback)
}

func (p *Policy) queueOf(job *api.Job) TenantQueue {
	checks := make([]byte, len(p.config.AdmissionChecks))
	for i := range checks {
		if match.AnyOrAll(p.config.AdmissionChecks[i].Match, job) {
			checks[i] = 1
		}
	}
	return TenantQueue{Tenant: p.TenantOf(job), Queue: job.Queue, checks: string(checks)}
}

// ceiling is the most of a resource in its quota that a tenant can get.
func (p *Policy) ceiling(t *Tenant, name corev1.ResourceName) int64 {
	if t.Cohort == "" {
		return t.Nominal[name]
	}
	most := t.private[name] + p.pools[t.Cohort][name]
	if limit, ok := t.borrowLimit[name]; ok {
		return min(most, t.Nominal[name]+limit)
	}
	return most
}

// Named lists the tenants of the config that can have jobs.
func (p *Policy) Named() []*Tenant {
	return slices.DeleteFunc(slices.Clone(p.named), func(t *Tenant) bool { return t == p.fallback && p.config.FairShare != "" })
}

// NeedsAdmittedJobs is false if a count of the jobs in flight is all that a decision needs.
func (p *Policy) NeedsAdmittedJobs() bool {
	return len(p.named) > 0 || p.config.FairShare != "" || len(p.config.Preemption) > 0 || p.measures
}

// Measures reports whether the config makes the size or the placement of jobs matter.
func Measures(cfg *api.Config) bool {
	return cfg.Capacity != "" || cfg.CapacityGate.IsEnabled() || len(cfg.Flavors) > 0 ||
		slices.ContainsFunc(cfg.Tenants, func(t api.Tenant) bool { return len(t.Quota) > 0 })
}

// quotaResources are the resources that the quota of any tenant or flavor names.
func quotaResources(cfg *api.Config) sets.Set[corev1.ResourceName] {
	names := sets.New[corev1.ResourceName]()
	for _, tenant := range cfg.Tenants {
		names = names.Union(sets.KeySet(tenant.Quota))
	}
	for _, flavor := range cfg.Flavors {
		names = names.Union(sets.KeySet(flavor.Quota))
	}
	return names
}

// KnownResources are the standard resources, and those of the config's quotas and classes. A step can make up others without end.
func KnownResources(cfg *api.Config) sets.Set[corev1.ResourceName] {
	names := quotaResources(cfg)
	names.Insert(Slots, corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage)
	for _, class := range cfg.ResourceClasses {
		if class.Resource != nil {
			names = names.Union(sets.KeySet(class.Resource.Requests)).Union(sets.KeySet(class.Resource.Limits))
		}
	}
	return names
}
