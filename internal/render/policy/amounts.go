package policy

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
)

// judgeAmounts checks the step's deadline and resources against the rule. What the operator's own pod has is always allowed.
func (r rule) judgeAmounts(s Step) (breaches []Breach) {
	if r.MaxDeadline > 0 && s.Deadline > r.MaxDeadline {
		message := fmt.Sprintf("%s does not allow a deadline of %v; its max-deadline is %v", r.name, s.Deadline, r.MaxDeadline)
		breaches = append(breaches, Breach{Field: s.DeadlineField, Message: message})
	}
	if len(r.MaxResources) == 0 {
		return breaches
	}
	asked, given := largest(s.all()), largest([]Pods{{Count: 1, Spec: s.Plain().Pod}})
	ceilings := demand.Amounts(r.MaxResources)
	for _, name := range ceilings.Names() {
		if asked[name] > max(ceilings[name], given[name]) {
			breaches = append(breaches, Breach{Value: string(name), Message: fmt.Sprintf(
				"%s does not allow %s for one job; its max-resources has %s",
				r.name, demand.Describe(name, asked[name]), demand.Quantity(name, ceilings[name]))})
		}
		for _, c := range containersOf(s.Pod) {
			isLimited := func(c *corev1.Container) bool { return !new(c.Resources.Limits[name]).IsZero() }
			if !isLimited(c) && slices.ContainsFunc(s.counterparts(c), isLimited) {
				message := fmt.Sprintf("%s has max-resources, so container %s must keep a limit on %s", r.name, c.Name, name)
				breaches = append(breaches, Breach{Container: c.Name, Message: message})
			}
		}
	}
	return breaches
}

// largest is, of each resource, the greater of what some pods request and what they are limited to.
func largest(all []Pods) demand.Resources {
	requests, limits := demand.Resources{}, demand.Resources{}
	for _, pods := range all {
		shape := demand.ShapeOf(pods.Spec, demand.Defaults{})
		requests.Add(shape.Requests, int64(pods.Count))
		limits.Add(shape.Limits, int64(pods.Count))
	}
	for name, limit := range limits {
		requests[name] = max(requests[name], limit)
	}
	return requests
}
