package admission

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// No reason contains a figure that changes, since each new text is sent to the build page as a notification.
var (
	clusterFull         = cause.Newf(cause.Queued, "Waiting for a free slot: the cluster is running as many jobs as its max-in-flight allows.")
	queueFull           = cause.Newf(cause.Queued, "Waiting for a free slot: this queue is running as many jobs as its max-in-flight allows.")
	behindUnplanned     = cause.Newf(cause.Queued, "Waiting for its turn: an earlier job is being read from Buildkite.")
	quotaIsReserved     = cause.Newf(cause.QuotaFull, "Waiting for quota: what is free is being held for a job that has waited longer.")
	preempting          = cause.Newf(cause.Preempting, "Waiting for the jobs that are being stopped to make room for it.")
	othersStarting      = cause.Newf(cause.Preempting, "Waiting to see whether jobs that were just admitted start, or can make room for it.")
	othersUnschedulable = cause.Newf(
		cause.Unschedulable,
		"Waiting for a node: none that the cluster has now could take it, and other pods are already waiting for one.",
	)
	unreadable = cause.Newf(cause.Unavailable, "Waiting for Buildkite or Kubernetes to tell what the job needs.")
)

// rule is the format of a reason that names a tenant or a flavor, and perhaps a resource.
type rule string

const (
	onHold          rule = "Waiting: tenant %s is on hold."
	strictOrder     rule = "Waiting for its turn: tenant %s starts its jobs in strict order, and an earlier one lacks room."
	tenantFull      rule = "Waiting for a free slot: tenant %s is running as many jobs as its max-in-flight allows."
	quotaSpent      rule = "Waiting for quota: tenant %s has too little %s left."
	lentOut         rule = "Waiting for quota: tenant %s has lent its %s to others, whose jobs have to end first."
	nothingToBorrow rule = "Waiting for quota: tenant %s has too little %s left, and its cohort has none to spare."
	flavorSpent     rule = "Waiting for quota: flavor %s has too little %s left."
)

type reason struct {
	rule     rule
	name     string
	resource corev1.ResourceName
}

// causeFor formats a reason once in each decision, however many jobs it applies to.
func (q *quotaState) causeFor(r reason) *cause.Cause {
	if q.causes[r] == nil {
		q.causes[r] = r.cause()
	}
	return q.causes[r]
}

func (r reason) cause() *cause.Cause {
	switch {
	case r.resource != "":
		return &cause.Cause{Kind: cause.QuotaFull, Message: fmt.Sprintf(string(r.rule), r.name, r.resource)}
	case r.rule == onHold:
		return &cause.Cause{Kind: cause.Held, Message: fmt.Sprintf(string(r.rule), r.name), Advice: "The cluster's operator can let it go on."}
	}
	return &cause.Cause{Kind: cause.Queued, Message: fmt.Sprintf(string(r.rule), r.name)}
}

func tooLarge(name corev1.ResourceName, d *demand.Demand, who string, most int64) *cause.Cause {
	advice := "Lower the requests of the step's containers, or ask for a larger quota."
	if d.Charge[name] > d.Total[name] {
		advice = "A pod that states no request is charged default-charge. State smaller requests, or ask for a larger quota."
	}
	need, limit := demand.Describe(name, d.Charge[name]), demand.Quantity(name, most)
	return cause.Newf(cause.QuotaExceeded, "The step needs %s, and %s can never have more than %s.", need, who, limit).Advise(advice)
}
