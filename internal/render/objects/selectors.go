package objects

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// narrowed adds the job's owner label to labels or a selector, so that they match no other job's pods.
func (r *reading) narrowed(given map[string]string) map[string]string {
	return labels.Merge(given, labels.Set{kubejob.OwnedByLabel: r.uuid})
}

// selector lets a workload leave out its selector and its pods' labels.
func (r *reading) selector(given *metav1.LabelSelector, template *corev1.PodTemplateSpec) *metav1.LabelSelector {
	if given == nil {
		if len(template.Labels) == 0 {
			template.Labels = map[string]string{"app": r.written}
		}
		given = &metav1.LabelSelector{MatchLabels: template.Labels}
	}
	return &metav1.LabelSelector{MatchLabels: r.narrowed(given.MatchLabels), MatchExpressions: given.MatchExpressions}
}

// narrowNeighbours limits a pod's affinity, anti-affinity and topology spread rules to the pods of its own job.
func (r *reading) narrowNeighbours(pod *corev1.PodSpec) {
	narrow := func(selector *metav1.LabelSelector) {
		if selector != nil {
			selector.MatchLabels = r.narrowed(selector.MatchLabels)
		}
	}
	affinity := cmp.Or(pod.Affinity, &corev1.Affinity{})
	together, apart := cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{}), cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
	required := slices.Concat(
		together.RequiredDuringSchedulingIgnoredDuringExecution,
		apart.RequiredDuringSchedulingIgnoredDuringExecution,
	)
	for _, term := range required {
		narrow(term.LabelSelector)
	}
	preferred := slices.Concat(
		together.PreferredDuringSchedulingIgnoredDuringExecution,
		apart.PreferredDuringSchedulingIgnoredDuringExecution,
	)
	for _, weighted := range preferred {
		narrow(weighted.PodAffinityTerm.LabelSelector)
	}
	for _, constraint := range pod.TopologySpreadConstraints {
		narrow(constraint.LabelSelector)
	}
}
