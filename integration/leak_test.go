package integration

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
)

// planted starts every value that must not be shown. No variable's name hints at a secret.
const planted, plantedInBase64 = "pl4nted", "cGw0bnRl"

// plantedValue matches one as a whole JSON string.
var plantedValue = regexp.MustCompile(`:"(` + planted + "|" + plantedInBase64 + `)([^"\\]|\\.)*"`)

// plantedPod has a value by each route. Its blanks are for an init container's command and for more keys.
const plantedPod = `
podSpec:
  initContainers: [{name: prepare, image: "busybox:1.36", command: [sh, -c, %q], env: [{name: A, value: pl4nted-init}]}]
  containers: [{name: build, image: "busybox:1.36", env: [{name: B, value: 'pl4nted "<spec>"'}]}]
sidecars: [{image: "busybox:1.36", command: [sh, -c, 'trap exit TERM; sleep 9999 & wait'], env: [{name: C, value: pl4nted-sidecar}]}]
podSpecPatch: {initContainers: [{name: prepare, env: [{name: D, value: pl4nted-patch}]}]}
%s`

func TestNoPlantedSecretIsShown(t *testing.T) {
	eachSource(t, func(w *world) {
		w.echoRefusals("jobs")
		w.echoRefusals("pods")
		w.echoRefusals("secrets")
		port, statusPort := w.freePort(), w.freePort()
		p := w.start(skipCheckout+"debug: true\nlog-http-payloads: true\nempty-job-grace-period: 1s\n"+
			"allowed-resources: [Secret, Deployment]\nprometheus-port: "+port,
			"--status-host", "127.0.0.1", "--status-port", statusPort)

		passing := w.plantedStep(fmt.Sprintf(plantedPod, "true", ""))
		failing := map[string]string{}
		for shown, settings := range plantedFailures() {
			failing[shown] = w.plantedStep(settings)
		}
		outputs := map[string]string{"the page of the job that passes": page(w.passes(passing))}
		for shown, uuid := range failing {
			outputs["the page with "+shown] = page(w.endsWith(uuid, -1, shown))
			why := []string{"why", uuid, "-o", "json", "--server", "http://127.0.0.1:" + statusPort}
			outputs["the story with "+shown] = w.awaitAnswer(why, `"failed": true`)
		}
		outputs["the status page"] = w.get("http://127.0.0.1:" + statusPort)
		w.hasEvent(failing["refuse-pods"], "Rejected")
		outputs["the Events"], outputs["the annotations"] = w.slipwayEvents(), w.jobAnnotations()
		outputs["the metrics"], outputs["the log"] = w.get("http://127.0.0.1:"+port+"/metrics"), p.output.String()
		w.contains("the log", outputs["the log"], "Called Buildkite")
		for name, text := range outputs {
			w.hasNoMarks(name, text)
		}
	})
}

// plantedFailures gives the settings of steps that fail, by what their pages must still say.
func plantedFailures() map[string]string {
	with := func(more string) string { return fmt.Sprintf(plantedPod, "true", more) }
	return map[string]string{
		"crashed with": fmt.Sprintf(plantedPod, "echo crashed with $A $D; exit 1", ""),
		"refuse-jobs":  with("metadata: {labels: {refuse-jobs: x}}"),
		"refuse-pods":  with("metadata: {labels: {refuse-pods: x}}"),
		"refuse-secrets": `resources: [{apiVersion: v1, kind: Secret, metadata: {name: own, labels: {refuse-secrets: x}},
  stringData: {a: pl4nted-string}, data: {b: ` + base64.StdEncoding.EncodeToString([]byte("pl4nted-data")) + `}}]`,
		"Deployment/": `resources: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: db},
		spec: {template: {metadata: {labels: {refuse-pods: x}},
  spec: {containers: [{name: db, image: "busybox:1.36", env: [{name: E, value: pl4nted-owned}]}]}}}}]`,
		"is invalid": `podSpec: {containers: [{name: build, image: "busybox:1.36",
		env: [{name: F, value: pl4nted-invalid}], terminationMessagePolicy: pl4nted-invalid}]}`,
		"env[0]": `sidecars: [{image: "busybox:1.36", env: ["G=pl4nted-malformed", {"H=pl4nted-key": x}], "\e[2Jkey": x}]`,
		"cannot be applied": `podSpecPatch: {containers: [{name: container-0, env: [{name: I, value: pl4nted-order}],
		$setElementOrder/env: [{name: J}]}]}`,
	}
}

func (w *world) plantedStep(settings string) string {
	return w.queue(standin.JobSpec{Command: "true", Plugins: w.plugins(settings), Env: map[string]string{"STEP": planted + "-step"}})
}

// echoRefusals has a webhook refuse what is labelled refuse-RESOURCE, with the
// object's marked values first, since a long message is cut, and then all of it.
func (w *world) echoRefusals(resource string) {
	label := "refuse-" + resource
	review := func(object []byte) *admissionv1.AdmissionResponse {
		if !bytes.Contains(object, []byte(`"`+label+`":`)) {
			return &admissionv1.AdmissionResponse{Allowed: true}
		}
		return denial(fmt.Sprintf("%s: %s in %s", label, plantedValue.FindAll(object, -1), object))
	}
	// webhook waits for a dry run to reach it, and itself tries only a pod and a Job.
	ctx, stop := context.WithCancel(w.Context())
	defer stop()
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		probe := &corev1.Secret{Name: "probe"}
		_, _ = w.k8s.CoreV1().Secrets(w.namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	}, 200*time.Millisecond)
	w.webhook(resource, review)
}

func (w *world) slipwayEvents() (text string) {
	events, err := w.k8s.CoreV1().Events(w.namespace).List(w.Context(), metav1.ListOptions{FieldSelector: "source=slipway"})
	w.must(err)
	for _, event := range events.Items {
		text += event.Message + "\n"
	}
	return text
}

func (w *world) jobAnnotations() (text string) {
	jobs, err := w.k8s.BatchV1().Jobs(w.namespace).List(w.Context(), metav1.ListOptions{})
	w.must(err)
	for _, job := range jobs.Items {
		text += fmt.Sprintln(job.Annotations)
	}
	return text
}

func (w *world) hasNoMarks(what, text string) {
	w.Helper()
	for _, mark := range []string{planted, plantedInBase64, "bkjat_", standin.DefaultAgentToken, standin.DefaultAPIToken, "\x1b[2J"} {
		if at := strings.Index(text, mark); at >= 0 {
			w.Errorf("%s has %q: %q", what, mark, text[max(at-100, 0):min(at+40, len(text))])
		}
	}
}
