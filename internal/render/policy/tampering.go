package policy

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// tampering finds the undoing of what the operator set for every pod.
func (s Step) tampering() (breaches []Breach) {
	for _, theirs := range containersOf(s.Plain().Pod) {
		isTaken := containerOf(s.Pod, theirs.Name) == nil || slices.Contains(s.Commands, theirs.Name)
		if isTaken && s.isOperators(theirs.Name) && theirs.Name != kubejob.CopyAgentContainer { // which is judged with the agent
			message := "under a policy, a step cannot remove or take over the cluster's container " + theirs.Name
			breaches = append(breaches, Breach{Container: theirs.Name, Message: message})
		}
	}
	for _, pods := range s.all() {
		for _, key := range undone(pods.Spec, s.Plain().Pod) {
			message := fmt.Sprintf("under a policy, %s must be as the cluster's config has it, which keeps a step from the node", key)
			breaches = append(breaches, Breach{Field: pods.Field, Value: key, Message: message})
		}
	}
	return breaches
}

// all lists the job's own pod, and then those of its objects.
func (s Step) all() []Pods { return append([]Pods{{Count: 1, Spec: s.Pod}}, s.Others...) }

func undone(pod, plain *corev1.PodSpec) (keys []string) {
	if undoes(pod.AutomountServiceAccountToken, plain.AutomountServiceAccountToken) && !isSet(plain.AutomountServiceAccountToken) {
		keys = append(keys, "automountServiceAccountToken")
	}
	if undoes(pod.HostUsers, plain.HostUsers) {
		keys = append(keys, "hostUsers")
	}
	if undoes(pod.RuntimeClassName, plain.RuntimeClassName) {
		keys = append(keys, "runtimeClassName")
	}
	return keys
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func undoes[T comparable](steps, operators *T) bool {
	return operators != nil && (steps == nil || *steps != *operators)
}

// droppedSelectors lists the operator's choices of node that the step has taken away.
func droppedSelectors(pod, plain *corev1.PodSpec) (dropped []string) {
	for _, key := range slices.Sorted(maps.Keys(plain.NodeSelector)) {
		if _, kept := pod.NodeSelector[key]; !kept {
			dropped = append(dropped, key)
		}
	}
	if required := requiredNodes(plain); required != nil && !equality.Semantic.DeepEqual(required, requiredNodes(pod)) {
		dropped = append(dropped, "nodeAffinity")
	}
	return dropped
}

func requiredNodes(pod *corev1.PodSpec) *corev1.NodeSelector {
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return nil
	}
	return pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}
