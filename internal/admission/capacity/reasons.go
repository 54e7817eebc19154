package capacity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// Each new text is a notification on the build page, so none of these says how much is free.

const nodeAdvice = "If none will come, lower the step's requests or check its node selector and tolerations."

var (
	roomIsReserved = cause.Newf(cause.Unschedulable, "Waiting for a node: room is being kept for a job that has waited longer.")
	nothingSuits   = cause.Newf(cause.Unschedulable,
		"Waiting for a node: none that the cluster has now suits the pod's selector, affinity, tolerations and volumes.").Advise(nodeAdvice)
)

func (s *shape) whyNoNode() *cause.Cause {
	if s.noNode != nil {
		return s.noNode
	}
	s.noNode = nothingSuits
	if slices.Contains(s.suits, true) {
		s.noNode = cause.Newf(cause.Unschedulable, "Waiting for a node with room for %s.", describe(s.requests)).Advise(nodeAdvice)
	}
	return s.noNode
}

func describe(requests demand.Resources) string {
	var amounts []string
	for _, name := range requests.Names() {
		if name != corev1.ResourcePods && requests[name] > 0 {
			amounts = append(amounts, demand.Describe(name, requests[name]))
		}
	}
	if len(amounts) == 0 {
		return "another pod"
	}
	return strings.Join(amounts, " and ")
}

func (l *limit) whyFull() *cause.Cause {
	if l.full == nil {
		l.full = cause.Newf(cause.QuotaFull, "Waiting for quota: ResourceQuota %s has too little of %s left.", l.quota, l.name)
	}
	return l.full
}

func (l *limit) whyNever(amount int64) *cause.Cause {
	return cause.Newf(cause.QuotaExceeded, "The step needs %s of %s, and ResourceQuota %s allows %s in all.",
		demand.Quantity(l.resource, amount), l.name, l.quota, demand.Quantity(l.resource, l.hard)).
		Advise("Lower what the step asks for, or have the quota raised.")
}
