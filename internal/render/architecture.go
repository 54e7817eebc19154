package render

import (
	"cmp"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

// pinCacheArchitecture keeps a cache volume on one CPU architecture. It has the agent's gate report the node's architecture,
// and requires lease.Architecture of the node if that is known. It does nothing if lease has no claim.
func pinCacheArchitecture(job *batchv1.Job, lease kubejob.CacheLease) {
	pod := &job.Spec.Template.Spec
	if lease.Claim == "" || pod.NodeSelector[corev1.LabelArchStable] != "" { // the node selector is part of the pool's key
		return
	}
	for i := range pod.Containers {
		if c := &pod.Containers[i]; c.Name == kubejob.AgentContainer {
			setEnv(c, envVar(gate.ArchitectureFileVar, literal(cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault))))
		}
	}
	// With nodeName there is no scheduling, and the kubelet would fail a pod whose affinity does not match.
	if lease.Architecture != "" && pod.NodeName == "" {
		requireNodeLabel(pod, corev1.LabelArchStable, lease.Architecture)
	}
}

// requireNodeLabel adds the requirement to each term of the pod's required node affinity, since terms are alternatives.
func requireNodeLabel(pod *corev1.PodSpec, key, value string) {
	pod.Affinity = cmp.Or(pod.Affinity.DeepCopy(), &corev1.Affinity{})
	pod.Affinity.NodeAffinity = cmp.Or(pod.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	requirement := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	if *required == nil {
		*required = &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{requirement}}},
		}
		return
	}
	for i := range (*required).NodeSelectorTerms {
		// An empty term matches no node, and must not start to.
		if term := &(*required).NodeSelectorTerms[i]; len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			term.MatchExpressions = append(term.MatchExpressions, requirement)
		}
	}
}
