package integration

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

// mutatePods has a real webhook change every pod in the namespace.
func (w *world) mutatePods(mutate func(*corev1.PodSpec)) {
	w.webhook("pods", func(object []byte) *admissionv1.AdmissionResponse {
		var pod corev1.Pod
		if err := json.Unmarshal(object, &pod); err != nil {
			return denial(err.Error())
		}
		mutate(&pod.Spec)
		patch, _ := json.Marshal([]map[string]any{{"op": "replace", "path": "/spec", "value": pod.Spec}})
		return &admissionv1.AdmissionResponse{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
}

func denial(message string) *admissionv1.AdmissionResponse {
	return &admissionv1.AdmissionResponse{Result: &metav1.Status{Message: message}}
}

// webhook has the API server ask review before it creates "pods" or "jobs" in the
// namespace. A nil answer plays a webhook that is down.
func (w *world) webhook(resource string, review func(object []byte) *admissionv1.AdmissionResponse) {
	var inEffect atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var exchange admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&exchange); err != nil {
			http.Error(rw, err.Error(), http.StatusBadRequest)
			return
		}
		if exchange.Request.Name == "probe" {
			inEffect.Store(true)
			exchange.Response = &admissionv1.AdmissionResponse{Allowed: true}
		} else {
			exchange.Response = review(exchange.Request.Object.Raw)
		}
		if exchange.Response == nil {
			http.Error(rw, "down", http.StatusServiceUnavailable)
			return
		}
		exchange.Response.UID = exchange.Request.UID
		_ = json.NewEncoder(rw).Encode(exchange) // the API server reports a broken reply
	}))
	w.Cleanup(server.Close)
	w.registerWebhook(resource, server)

	dryRun, meta := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}, metav1.ObjectMeta{Name: "probe"}
	spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "probe", Image: image.BusyBox}}}
	w.eventually("the webhook is in effect", func() bool {
		_, _ = w.k8s.CoreV1().Pods(w.namespace).Create(w.Context(), &corev1.Pod{ObjectMeta: meta, Spec: spec}, dryRun)
		job := &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}
		_, _ = w.k8s.BatchV1().Jobs(w.namespace).Create(w.Context(), job, dryRun)
		return inEffect.Load()
	})
}

func (w *world) registerWebhook(resource string, server *httptest.Server) {
	webhooks := w.k8s.AdmissionregistrationV1().MutatingWebhookConfigurations()
	created, err := webhooks.Create(w.Context(), &registration.MutatingWebhookConfiguration{
		GenerateName: w.namespace + "-",
		Webhooks: []registration.MutatingWebhook{{
			Name: "policy.example.com",
			ClientConfig: registration.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registration.RuleWithOperations{{
				Operations: []registration.OperationType{registration.Create},
				APIGroups:  []string{"", "batch"}, APIVersions: []string{"v1"}, Resources: []string{resource},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.namespace}},
			SideEffects:             new(registration.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	w.must(err)
	w.Cleanup(func() {
		w.must(webhooks.Delete(context.WithoutCancel(w.Context()), created.Name, metav1.DeleteOptions{}))
	})
}
