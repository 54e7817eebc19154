package fault

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

// Admission is the part that every job of a resource class has.
func Admission(class string) cause.Part { return cause.Part{Kind: cause.Admission, Class: class} }

// PartsOf lists what a Job of a resource class cannot start without.
func PartsOf(job *batchv1.Job, class string) []cause.Part {
	pod := &job.Spec.Template.Spec
	parts := append(objectsOf(pod), Admission(class))
	if job.Annotations[kubejob.TokenAnnotation] != "" {
		parts = append(parts, cause.Part{Kind: cause.JobTokens})
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		parts = append(parts, cause.ImagePart(c.Image), cause.ContainerPart(c.Name).InClass(class))
	}
	for _, v := range pod.Volumes {
		parts = append(parts, cause.VolumePart(v.Name).InClass(class))
	}
	return parts
}

// OperatorsParts lists the parts of a plain step's Job, and those that the config gives containers which it lacks.
func OperatorsParts(cfg *api.Config, plain *batchv1.Job, class string) []cause.Part {
	others := corev1.Container{EnvFrom: slices.Concat(cfg.DefaultSidecarParams.EnvFrom, cfg.DefaultCheckoutParams.EnvFrom)}
	pod := plain.Spec.Template.Spec
	pod.Containers = []corev1.Container{others}
	return append(PartsOf(plain, class), objectsOf(&pod)...)
}

func objectsOf(pod *corev1.PodSpec) (parts []cause.Part) {
	for _, ref := range kubejob.References(pod) {
		parts = append(parts, cause.ObjectPart(ref.Kind, ref.Name, ""))
		for _, key := range ref.Keys {
			parts = append(parts, cause.ObjectPart(ref.Kind, ref.Name, key))
		}
	}
	return parts
}

// Of is the cause for which the jobs that need a part wait, given why one of them could not start.
func Of(part cause.Part, why *cause.Cause) *cause.Cause {
	return cause.Newf(cause.InstallationFault, "Waiting for the cluster's operator to mend %s. %s", part, why.Message).
		Advise("The step is not at fault, and will start by itself. `slipway doctor` tells the operator more.").In(part)
}
