package cluster

import (
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/util/redact"
)

// Trim drops from cached objects what is large and never read. Most of a pod is
// its gates and its command, and a Job holds a second copy.
func Trim(object any) (any, error) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	switch o := object.(type) {
	case *batchv1.Job:
		o.Spec.Template = corev1.PodTemplateSpec{}
	case *corev1.Pod:
		for _, containers := range [][]corev1.Container{o.Spec.InitContainers, o.Spec.Containers} {
			for i := range containers {
				trimContainer(&containers[i])
			}
		}
	}
	return object, nil
}

// trimContainer keeps the variables that mark a worker or may have to be masked in its log.
func trimContainer(c *corev1.Container) {
	c.Command, c.Args, c.VolumeMounts = nil, nil, nil
	c.Env = slices.Clone(slices.DeleteFunc(c.Env, func(e corev1.EnvVar) bool {
		isAgentOption := strings.HasPrefix(e.Name, "BUILDKITE_") && e.ValueFrom == nil
		return isAgentOption && e.Name != "BUILDKITE_CONTAINER_ID" && !redact.IsSensitive(e.Name)
	}))
}
