package admission

import (
	"maps"
	"weak"

	"github.com/slipway-ci/slipway/internal/model/match"
)

// pipelineTenants holds the tenants that fair-share makes. Tenants are compared by address, so each
// has to last for as long as any job or past usage refers to it. Weak pointers keep it no longer.
type pipelineTenants struct {
	byName map[string]weak.Pointer[Tenant]
	// sweepAt is the size at which the names of collected tenants are next dropped.
	sweepAt int
}

// get returns the tenant of this name, which starts as a copy of template.
func (p *pipelineTenants) get(name string, template *Tenant) *Tenant {
	if tenant := p.byName[name].Value(); tenant != nil {
		return tenant
	}
	if p.byName == nil {
		p.byName = map[string]weak.Pointer[Tenant]{}
	}
	if len(p.byName) >= p.sweepAt {
		maps.DeleteFunc(p.byName, func(_ string, tenant weak.Pointer[Tenant]) bool { return tenant.Value() == nil })
		p.sweepAt = 2 * len(p.byName)
	}
	tenant := new(*template)
	tenant.Name, tenant.Label = name, match.PipelineTenants
	p.byName[name] = weak.Make(tenant)
	return tenant
}
