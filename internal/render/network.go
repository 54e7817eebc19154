package render

import (
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

func (d *draft) networkLabels() map[string]string {
	labels := map[string]string{}
	switch {
	case !d.Config.IsolateIngress:
	case d.group.Gang != nil:
		labels[kubejob.NetworkGroupLabel] = d.group.Gang.Name
	case len(d.group.Objects) > 0:
		labels[kubejob.NetworkGroupLabel] = d.Job.UUID
	default:
		labels[kubejob.NetworkGroupLabel] = kubejob.NoNetworkGroup
	}
	if d.hasRestrictedEgress() {
		labels[kubejob.ForkLabel], labels[kubejob.EgressLabel] = "true", kubejob.NoMetadata
	}
	return labels
}

// hasRestrictedEgress is false with policy.mode: warn, in which steps run unchanged.
func (d *draft) hasRestrictedEgress() bool {
	return d.Config.RestrictForkEgress && policy.Enforced(d.Config) && match.Fork(d.Config, d.Job)
}
