package admission

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// builtInCharge applies to each resource that default-charge does not name.
var builtInCharge = demand.Resources{corev1.ResourceCPU: 1000, corev1.ResourceMemory: 1 << 30, corev1.ResourceEphemeralStorage: 1 << 30}

// DefaultCharge is what a pod is charged for each resource that it states no request for.
// It leaves out the resources that are neither limited nor shared out.
func DefaultCharge(cfg *api.Config) demand.Resources {
	counted := quotaResources(cfg)
	if cfg.Capacity != "" {
		counted.Insert(corev1.ResourceCPU, corev1.ResourceMemory)
	}
	charge := maps.Clone(builtInCharge)
	maps.Copy(charge, demand.Amounts(cfg.DefaultCharge))
	maps.DeleteFunc(charge, func(name corev1.ResourceName, amount int64) bool { return amount == 0 || !counted.Has(name) })
	return charge
}

// DefaultCharges holds each tenant's default charge. It is safe for concurrent use.
type DefaultCharges struct {
	config   *api.Config
	byTenant map[string]demand.Resources
}

// NewDefaultCharges lowers the default charge to fit each tenant, so that a small quota
// runs such jobs one at a time and does not refuse them.
func NewDefaultCharges(cfg *api.Config) DefaultCharges {
	policy, charge := NewPolicy(cfg), DefaultCharge(cfg)
	for _, quota := range policy.flavorQuotas {
		for name, limit := range quota {
			lowerCharge(charge, name, limit)
		}
	}
	charges := DefaultCharges{config: cfg, byTenant: map[string]demand.Resources{}}
	for _, tenant := range policy.byName {
		own := maps.Clone(charge)
		for _, name := range tenant.limited {
			lowerCharge(own, name, policy.ceiling(tenant, name))
		}
		charges.byTenant[tenant.Name] = own
	}
	return charges
}

// lowerCharge ignores a limit of 0, which is to keep every job out.
func lowerCharge(charge demand.Resources, name corev1.ResourceName, limit int64) {
	if limit > 0 && limit < charge[name] {
		charge[name] = limit
	}
}

// For returns the default charge of a job's tenant. The caller must not change it.
func (c DefaultCharges) For(job *api.Job) demand.Resources {
	if charge, named := c.byTenant[match.Tenant(c.config, job)]; named {
		return charge
	}
	return c.byTenant[match.DefaultTenant]
}
