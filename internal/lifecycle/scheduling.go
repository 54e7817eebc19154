package lifecycle

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/slipway-ci/slipway/internal/model/cause"
)

var (
	// schedulerReasons is the list in "0/9 nodes are available: 2 Insufficient cpu, 7 node(s) had ... . preemption: ...".
	schedulerReasons = regexp.MustCompile(`^\d+/\d+ nodes are available: (.*?)\.( |$)`)
	nodeCount        = regexp.MustCompile(`(^|, )\d+ `)
	crowded          = regexp.MustCompile(`Too many pods|free ports|anti-affinity|max volume count|ReadWriteOncePod`)
)

// unschedulable words the scheduler's message without its counts of nodes, which
// change all the time in a cluster that scales.
func unschedulable(pod *corev1.Pod) *cause.Cause {
	if !IsUnschedulable(pod) {
		return cause.Newf(cause.Starting, "Waiting for the pod to be given a node.")
	}
	scheduled := podCondition(pod, corev1.PodScheduled)
	reasons := strings.TrimSuffix(scheduled.Message, ".")
	if m := schedulerReasons.FindStringSubmatch(scheduled.Message); m != nil {
		reasons = reworded(pod, nodeCount.Split(m[1], -1))
	}
	_, missingClaim := missingIn(scheduled.Message)
	why := cause.Newf(cause.Unschedulable, "Waiting for a node: %s.", reasons).In(missingClaim)
	switch {
	case scheduled.Reason == corev1.PodReasonSchedulingGated:
		return why.Advise("Whatever set the pod's scheduling gate has to remove it.")
	case strings.Contains(strings.ToLower(reasons), "volume"):
		return why.Advise("Check that the pod's claims exist and can be bound.")
	}
	return why.Advise("If none will come, lower the step's requests or check its node selector and tolerations.")
}

// IsUnschedulable reports whether the scheduler has looked at a pod and found it no node.
func IsUnschedulable(pod *corev1.Pod) bool {
	scheduled := podCondition(pod, corev1.PodScheduled)
	return scheduled != nil && scheduled.Status == corev1.ConditionFalse
}

// Shortages lists what the scheduler found too little of for a pod. A place that
// only another pod's ports or anti-affinity deny it counts as a shortage of pods.
func Shortages(pod *corev1.Pod) (short []corev1.ResourceName) {
	if !IsUnschedulable(pod) || pod.DeletionTimestamp != nil {
		return nil
	}
	m := schedulerReasons.FindStringSubmatch(podCondition(pod, corev1.PodScheduled).Message)
	if m == nil {
		return nil
	}
	for _, reason := range nodeCount.Split(m[1], -1) {
		if name, ok := strings.CutPrefix(reason, "Insufficient "); ok {
			short = append(short, corev1.ResourceName(name))
		} else if crowded.MatchString(reason) {
			short = append(short, corev1.ResourcePods)
		}
	}
	return short
}

func reworded(pod *corev1.Pod, reasons []string) string {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	var short, others []string
	for _, reason := range slices.Compact(slices.Sorted(slices.Values(reasons))) {
		if name, ok := strings.CutPrefix(reason, "Insufficient "); ok {
			short = append(short, fmt.Sprintf("%s of %s", new(requests[corev1.ResourceName(name)]), name))
		} else if reason != "" {
			others = append(others, reason)
		}
	}
	switch needs := strings.Join(short, " and "); {
	case len(others) == 0:
		return "no node has " + needs + " free"
	case len(short) == 0:
		return strings.Join(others, ", ")
	default:
		return "no suitable node has " + needs + " free; other " + strings.Join(others, ", ")
	}
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return &pod.Status.Conditions[i]
	}
	return nil
}
