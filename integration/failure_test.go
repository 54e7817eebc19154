package integration

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

// impatient makes what is certain to fail do so at once.
const impatient = skipCheckout + "image-pull-backoff-grace-period: 1s\nempty-job-grace-period: 1s\n"

// shows waits until a job's page shows a text.
func (w *world) shows(uuid, text string) standin.Job {
	w.Helper()
	return w.await(uuid, "shows "+text, func(j standin.Job) bool { return strings.Contains(page(j), text) })
}

// hasEvent waits until one of a job's Jobs has an Event from Slipway with this reason.
func (w *world) hasEvent(uuid, reason string) {
	w.Helper()
	w.eventually("the Job has the Event "+reason, func() bool {
		options := metav1.ListOptions{FieldSelector: "source=slipway,involvedObject.kind=Job,reason=" + reason}
		events, err := w.k8s.CoreV1().Events(w.namespace).List(w.Context(), options)
		w.must(err)
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.InvolvedObject.Name, uuid) })
	})
}

// failsFor waits for Slipway to fail a job that no agent had, and to end its Job.
func (w *world) failsFor(uuid, cause string, texts ...string) standin.Job {
	w.Helper()
	job := w.endsWith(uuid, -1)
	w.contains("the failure", job.FinishDetail, texts...)
	if len(job.Acquires) > 0 {
		w.Errorf("an agent had the job: %v", job.Acquires)
	}
	w.hasEvent(uuid, cause)
	w.eventually("its Jobs are finished and will expire", func() bool {
		stays := func(j batchv1.Job) bool { return !kubejob.Finished(&j) || j.Spec.TTLSecondsAfterFinished == nil }
		return !slices.ContainsFunc(w.jobsOf(uuid), stays)
	})
	return job
}

func TestImagesThatCannotBePulled(t *testing.T) {
	w := newWorld(t)
	w.start(impatient + "image-pull-retry-period: 1h")
	throttled := w.queue(standin.JobSpec{Image: image.ThrottledRegistry + "/app:1"})
	stalled := w.queue(standin.JobSpec{Image: image.StalledRegistry + "/app:1"})
	w.shows(throttled, "429 Too Many Requests")

	named := w.step("true", `podSpec: {containers: [{name: build, image: "example.com/never:1"}]}`)
	sidecar := w.step("true", `sidecars: [{name: db, image: "example.com/never:2", imagePullPolicy: Never}]`)
	w.failsFor(named, "ImagePull", "Image example.com/never:1 of container build", "not found", "Check the image's name")
	w.failsFor(sidecar, "ImagePull", "Image example.com/never:2 of container db", "pull policy")

	// Its error came first, and can pass.
	if job := w.buildkite.Job(throttled); job.Over() {
		t.Errorf("a throttled pull got no more patience than a missing image: %s", page(job))
	}
	w.shows(stalled, "Pulling "+image.StalledRegistry+"/app:1.")
	w.hasEvent(stalled, "Pulling")
	if shown := page(w.buildkite.Job(stalled)); strings.Contains(shown, "Pulling .") {
		t.Errorf("Slipway took its own Event for the kubelet's:\n%s", shown)
	}
}

func TestPullErrorThatDoesNotPass(t *testing.T) {
	w := newWorld(t)
	w.start(impatient + "image-pull-retry-period: 2s\nexit-statuses: {ImagePull: 75}")
	w.endsWith(w.queue(standin.JobSpec{Image: image.ThrottledRegistry + "/app:2"}), 75, "429", "may be down or limiting")
}

func TestMissingObjects(t *testing.T) {
	w := newWorld(t)
	w.start(impatient)
	secret := w.step("true", "gitEnvFrom: [{secretRef: {name: deploy-key}}]")
	configMap := w.step("true",
		"{podSpec: {volumes: [{name: v, configMap: {name: settings}}]}, extraVolumeMounts: [{name: v, mountPath: /v}]}")
	account := w.step("true", "podSpec: {serviceAccountName: deployer}")
	w.failsFor(secret, "MissingObject", `secret "deploy-key" not found`, "Create it")
	w.failsFor(configMap, "MissingObject", `configmap "settings" not found`)
	w.failsFor(account, "MissingObject", `serviceaccount "deployer" not found`)
}

func TestRefusedPodsAndJobs(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.enforcePodSecurity("baseline")
	for _, resource := range []string{"pods", "jobs"} {
		w.webhook(resource, func(object []byte) *admissionv1.AdmissionResponse {
			if strings.Contains(string(object), "deny-"+resource) {
				return denial("not on a Friday")
			}
			return &admissionv1.AdmissionResponse{Allowed: true}
		})
	}
	w.start(trustingSteps + impatient)
	privileged := w.step("true", "podSpecPatch: {containers: [{name: container-0, securityContext: {privileged: true}}]}")
	pod, job := w.step("deny-pods", ""), w.step("deny-jobs", "")
	w.failsFor(privileged, "Rejected", "violates PodSecurity", "privileged", "securityContext")
	w.failsFor(pod, "Rejected", "step's pod", "policy.example.com", "not on a Friday")
	w.endsWith(job, -1, "step's Job", "not on a Friday")
}

func TestWebhookThatIsDown(t *testing.T) {
	for _, resource := range []string{"jobs", "pods"} {
		t.Run(resource, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			var up atomic.Bool
			w.webhook(resource, func([]byte) *admissionv1.AdmissionResponse {
				if up.Load() {
					return &admissionv1.AdmissionResponse{Allowed: true}
				}
				return nil
			})
			w.start(skipCheckout + "empty-job-grace-period: 0")
			uuid := w.step("true", "")
			w.shows(uuid, `failed calling webhook "policy.example.com"`)
			up.Store(true)
			w.passesOnce(uuid)
		})
	}
}

func TestCrashedContainers(t *testing.T) {
	w := newWorld(t)
	w.createSecret("db", map[string]string{"DSN": "very-private-value"})
	w.start(impatient)
	initial := w.step("true", `
podSpec:
  initContainers:
  - {name: warm-up, image: "busybox:1.36", envFrom: [{secretRef: {name: db}}],
       command: [sh, -c, 'seq 100; echo "cannot reach $DSN"; exit 42']}`)
	sidecar := w.step("true", `
sidecars:
- {name: db, image: "busybox:1.36", command: [sh, -c, "echo no data directory; exit 3"], startupProbe: {tcpSocket: {port: 5432}}}`)
	leaky := w.step("true", `
podSpec:
  initContainers: [{name: fetch, image: "busybox:1.36", envFrom: [{secretRef: {name: db}}], command: ["fetch $(DSN)"]}]`)
	// The kernel refuses this shell as it would one for another architecture.
	foreignImage := w.pushImage("foreign", image.Spec{Files: map[string]image.File{"/bin/sh": {Content: "\x7fELF"}}})
	foreign := w.queue(standin.JobSpec{Command: "true", Image: foreignImage})

	job := w.failsFor(initial, "ContainerFailed", "Init container warm-up exited with code 42")
	if !strings.HasSuffix(job.FinishDetail, "100\ncannot reach [REDACTED]") {
		t.Errorf("the failure does not end with the redacted log:\n%s", job.FinishDetail)
	}
	w.failsFor(leaky, "ContainerFailed", "Init container fetch cannot be started", `"fetch [REDACTED]"`)
	w.failsFor(foreign, "ContainerFailed", "container-0", "architecture")
	w.failsFor(sidecar, "ContainerFailed", "Sidecar db exited with code 3", "no data directory")
	if calls := w.buildkite.Calls(standin.StackFinish); calls != 4 {
		t.Errorf("4 jobs were finished in %d calls", calls)
	}
}

func TestPendingTooLongAndDeadline(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + "pod-pending-timeout: 12s")
	const huge = "podSpecPatch: {containers: [{name: container-0, resources: {requests: {memory: 6400Gi}}}]}\n"
	pending, late := w.step("true", huge), w.step("true", huge+"jobActiveDeadlineSeconds: 5")
	w.shows(pending, "node has 6400Gi of memory free")
	w.hasEvent(pending, "Unschedulable")
	w.failsFor(pending, "PendingTimeout", "did not start within 12s", "6400Gi of memory")
	w.failsFor(late, "Deadline", "deadline of 5s", "jobActiveDeadlineSeconds")
}

func (w *world) setQuota(name corev1.ResourceName, most string) {
	quotas := w.k8s.CoreV1().ResourceQuotas(w.namespace)
	_, err := quotas.Create(w.Context(), &corev1.ResourceQuota{
		Name: "ci", Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(most)}},
	}, metav1.CreateOptions{})
	w.must(err)
	w.eventually("the quota is in effect", func() bool {
		quota, err := quotas.Get(w.Context(), "ci", metav1.GetOptions{})
		return err == nil && len(quota.Status.Used) > 0
	})
}

func TestQuota(t *testing.T) {
	w := newWorld(t)
	w.setQuota(corev1.ResourceRequestsEphemeralStorage, "10Mi")
	w.start(skipCheckout + "empty-job-grace-period: 0")
	needs := func(size string) string {
		return "podSpecPatch: {containers: [{name: container-0, resources: {requests: {ephemeral-storage: " + size + "}}}]}"
	}
	hold, release := w.latch()
	first := w.step(hold, needs("8Mi"))
	w.awaitState(first, standin.Running)

	second, tooBig := w.step("true", needs("8Mi")), w.step("true", needs("20Mi"))
	w.failsFor(tooBig, "QuotaExceeded", "needs 20Mi of requests.ephemeral-storage", "ResourceQuota ci allows 10Mi")
	w.shows(second, "Waiting for room in ResourceQuota ci")
	release()
	w.passesOnce(first, second)
}

func TestQueuedAndSuspended(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.webhook("jobs", func([]byte) *admissionv1.AdmissionResponse {
		patch := `[{"op": "add", "path": "/spec/suspend", "value": true}]`
		return &admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	w.start(skipCheckout + "max-in-flight: 1\nempty-job-grace-period: 0\nreservation-expiry-seconds: 8")
	suspended, queued := w.step("true", ""), w.step("true", "")
	first := w.shows(suspended, "The Job is suspended")
	w.shows(queued, "Waiting for a free slot")
	w.await(suspended, "has had its reservation renewed", func(j standin.Job) bool { return j.ReservedUntil.After(first.ReservedUntil) })

	resume := []byte(`{"spec": {"suspend": false}}`)
	_, err := w.k8s.BatchV1().Jobs(w.namespace).Patch(w.Context(), "buildkite-"+suspended, types.MergePatchType, resume, metav1.PatchOptions{})
	w.must(err)
	w.passesOnce(suspended)

	w.shows(queued, "The Job is suspended")
	w.buildkite.Cancel(queued)
	w.awaitNothingLeft(queued)
}

func TestJobsThatTheOldControllerLeft(t *testing.T) {
	w := newWorld(t)
	w.createSecret(oldID+"-secrets", map[string]string{"BUILDKITE_AGENT_TOKEN": standin.DefaultAgentToken})
	crashes, lost := w.step("true", ""), w.step("true", "")
	w.createUngatedJob(crashes, "echo no such luck; exit 42")
	w.createUngatedJob(lost, "trap 'exit 1' TERM; sleep 9999 & wait")
	w.start(skipCheckout + "id: " + oldID)
	w.failsFor(crashes, "ContainerFailed", "exited with code 42", "no such luck")

	// Its job is offered again, like any whose reservation has lapsed.
	w.eventually("it has a pod", func() bool { return len(w.podsOf(lost)) > 0 })
	w.deletePod(w.podsOf(lost)[0])
	w.passesOnce(lost)
}
