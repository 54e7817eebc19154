package capacity

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/demand"
)

// limit is one line of a ResourceQuota.
type limit struct {
	quota  string
	name   corev1.ResourceName // as the quota has it
	scopes []corev1.ScopedResourceSelectorRequirement

	measure    measure
	resource   corev1.ResourceName
	hard, free int64
	full       *cause.Cause
}

// measure is what a limit adds up.
type measure int

const (
	ignored measure = iota
	podRequests
	podLimits
	jobObjects
)

// limitsOf returns those of a quota's lines that bear on jobs.
func limitsOf(quota *corev1.ResourceQuota) (limits []limit) {
	scopes := scopesOf(quota)
	for name, hard := range quota.Spec.Hard {
		l := limit{quota: quota.Name, name: name, scopes: scopes}
		l.measure, l.resource = measureOf(name)
		if l.measure == ignored || l.measure == jobObjects && len(scopes) > 0 { // no scope matches a Job
			continue
		}
		l.hard = demand.Amount(l.resource, hard)
		l.free = l.hard - demand.Amount(l.resource, quota.Status.Used[name])
		limits = append(limits, l)
	}
	return limits
}

func measureOf(name corev1.ResourceName) (measure, corev1.ResourceName) {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return podRequests, name
	case corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory, corev1.ResourceLimitsEphemeralStorage:
		return podLimits, name[len("limits."):]
	case corev1.ResourcePods, "count/pods":
		return podRequests, corev1.ResourcePods
	case "count/jobs.batch":
		return jobObjects, name
	case corev1.ResourceRequestsStorage:
		return ignored, name
	}
	resource, prefixed := strings.CutPrefix(string(name), corev1.DefaultResourceRequestsPrefix)
	if prefixed || strings.HasPrefix(resource, corev1.ResourceHugePagesPrefix) {
		return podRequests, corev1.ResourceName(resource)
	}
	return ignored, name
}

func scopesOf(quota *corev1.ResourceQuota) (scopes []corev1.ScopedResourceSelectorRequirement) {
	for _, scope := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		scopes = append(scopes, selector.MatchExpressions...)
	}
	return scopes
}

// ofPod is how much of the limit one pod uses.
func (l *limit) ofPod(pod *demand.Shape) int64 {
	for _, scope := range l.scopes {
		if !inScope(pod, scope) {
			return 0
		}
	}
	switch l.measure {
	case podRequests:
		return pod.Requests[l.resource]
	case podLimits:
		return pod.Limits[l.resource]
	default:
		return 0
	}
}

func inScope(pod *demand.Shape, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Terminating
	case corev1.ResourceQuotaScopeNotTerminating:
		return !pod.Terminating
	case corev1.ResourceQuotaScopeBestEffort:
		return bestEffort(pod)
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !bestEffort(pod)
	case corev1.ResourceQuotaScopePriorityClass:
		return selectsClass(scope, pod.PriorityClass)
	default:
		return false // the API server still enforces it
	}
}

func bestEffort(pod *demand.Shape) bool {
	const cpu, memory = corev1.ResourceCPU, corev1.ResourceMemory
	return pod.Requests[cpu]+pod.Requests[memory]+pod.Limits[cpu]+pod.Limits[memory] == 0
}

func selectsClass(scope corev1.ScopedResourceSelectorRequirement, class string) bool {
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		return class != ""
	}
}
