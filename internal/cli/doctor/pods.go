package doctor

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/lifecycle"
	"github.com/slipway-ci/slipway/internal/model/cause"
	"github.com/slipway-ci/slipway/internal/render"
	"github.com/slipway-ci/slipway/internal/util/redact"
)

// plainPods yields the pod of a step that asks for nothing, and of one in each resource class.
// A class that renders only with what steps add is left out.
func (e *exam) plainPods(yield func(class string, pod *corev1.Pod) bool) {
	for _, class := range render.Classes(&e.cfg) {
		job, err := render.PlainJob(&e.cfg, class, render.ExpectsJobTokens(&e.cfg))
		if err != nil {
			continue
		}
		pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec}
		pod.GenerateName = "slipway-doctor-"
		if !yield(class, pod) {
			return
		}
	}
}

// checkPods makes a pod and not a Job, since quota and Pod Security act only on that.
func (e *exam) checkPods(ctx context.Context) (findings []finding) {
	namespace, err := e.Client.CoreV1().Namespaces().Get(ctx, e.cfg.Namespace, metav1.GetOptions{})
	if err == nil && render.AssignsUIDs(namespace) { // a failure is reported with the permissions
		e.cfg.NamespaceAssignsUIDs = true
	}
	for class, pod := range e.plainPods {
		_, err := e.Client.CoreV1().Pods(e.cfg.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil {
			continue
		}
		why := lifecycle.Refusal("pod", err.Error())
		if lifecycle.LacksPermission(err) || why.Kind == cause.Unavailable {
			return append(findings, unchecked("making a pod as a dry run", redact.Error(err, pod))...)
		}
		const fix = "Change pod-spec-patch or the class to meet that, or relax it in the namespace."
		f := finding{what: why.Message, fix: fix, unsure: why.Kind == cause.QuotaFull}
		if why.Quote != "" {
			f.what = strings.TrimSuffix(f.what, ".") + ": " + redact.Refusal(why.Quote, redact.Literals(pod))
		}
		if class != "" {
			f.what = "in class " + class + ": " + f.what
		}
		findings = append(findings, f)
		if class == "" && !f.unsure {
			break // every class would say the same
		}
	}
	return append(findings, e.checkDefaultCharge(ctx)...)
}
