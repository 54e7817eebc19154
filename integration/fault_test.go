package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const waitingForOperator = "Waiting for the cluster's operator to mend "

// installationFault breaks a world. It returns its config, what the pages are to say, and how to mend it.
type installationFault func(w *world) (config, says string, mend func())

var installationFaults = map[string]installationFault{
	"job tokens are refused": func(w *world) (string, string, func()) {
		return quickChecks, "job tokens", w.withholdTokens(http.StatusForbidden)
	},
	"the namespace is frozen": func(w *world) (string, string, func()) {
		w.setQuota(corev1.ResourcePods, "0")
		return "", "exceeded quota: ci", w.deleteQuota
	},
	"it is frozen, and admission sees that": func(w *world) (string, string, func()) {
		w.setQuota(corev1.ResourcePods, "0")
		return "capacity: quotas", "exceeded quota: ci", w.deleteQuota
	},
	"no Secret fits": func(w *world) (string, string, func()) {
		w.setQuota(corev1.ResourceSecrets, "1")
		return quickChecks, "exceeded quota: ci", w.deleteQuota
	},
	"the service account is missing": func(w *world) (string, string, func()) {
		return "pod-spec-patch: {serviceAccountName: ci}", `serviceaccount "ci" not found`, func() {
			account := &corev1.ServiceAccount{Name: "ci"}
			_, err := w.k8s.CoreV1().ServiceAccounts(w.namespace).Create(w.Context(), account, metav1.CreateOptions{})
			w.must(err)
		}
	},
	"a Secret is missing": func(w *world) (string, string, func()) {
		const config = "default-command-params: {envFrom: [{secretRef: {name: shared}}]}"
		return config, `secret "shared" not found`, func() { w.createSecret("shared", nil) }
	},
	"the agent's image is missing": func(w *world) (string, string, func()) {
		name := "example.com/" + w.namespace + "/agent"
		return "image: " + name, "Image " + name, func() { w.pushImage("agent", image.Spec{Base: image.Agent}) }
	},
	"an init container crashes": func(w *world) (string, string, func()) {
		dir := w.TempDir()
		return `pod-spec-patch:
  volumes: [{name: v, hostPath: {path: ` + dir + `}}]
  initContainers: [{name: setup, image: "busybox:1.36", command: [cat, /v/ready], volumeMounts: [{name: v, mountPath: /v}]}]`,
			"Init container setup exited", func() { w.must(os.WriteFile(filepath.Join(dir, "ready"), nil, 0o600)) }
	},
	"a host path is missing": func(w *world) (string, string, func()) {
		dir := filepath.Join(w.TempDir(), "cache")
		return `pod-pending-timeout: 15s
pod-spec-patch:
  volumes: [{name: cache, hostPath: {type: Directory, path: ` + dir + `}}]
  containers: [{name: container-0, volumeMounts: [{name: cache, mountPath: /cache}]}]`,
			"volume cache", func() { w.must(os.Mkdir(dir, 0o700)) }
	},
	"no agent can register": func(w *world) (string, string, func()) {
		w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
			if call.Endpoint == standin.AgentRegister {
				return standintest.Fault{Status: http.StatusUnauthorized}
			}
			return standintest.Fault{}
		})
		return "max-attempts: 1", "The agent exited", func() { w.buildkite.SetFault(nil) }
	},
	"a webhook refuses every pod": func(w *world) (string, string, func()) { return "", "not on a Friday", w.refuseAll("pods") },
	"a webhook refuses every Job": func(w *world) (string, string, func()) { return "", "not on a Friday", w.refuseAll("jobs") },
}

func (w *world) deleteQuota() {
	w.must(w.k8s.CoreV1().ResourceQuotas(w.namespace).Delete(w.Context(), "ci", metav1.DeleteOptions{}))
}

func (w *world) refuseAll(resource string) (mend func()) {
	var mended atomic.Bool
	w.webhook(resource, func([]byte) *admissionv1.AdmissionResponse {
		if mended.Load() {
			return &admissionv1.AdmissionResponse{Allowed: true}
		}
		return denial("not on a Friday")
	})
	return func() { mended.Store(true) }
}

func TestAFaultOfTheInstallationBurnsNoJobs(t *testing.T) {
	t.Parallel()
	for name, breakIt := range installationFaults {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			config, says, mend := breakIt(w)
			port := w.freePort()
			w.start(impatient+"max-in-flight: 1\nstatus-host: 127.0.0.1\n"+config, "--status-port", port)
			status := []string{"status", "--server", "127.0.0.1:" + port}
			jobs := []string{w.step("true", ""), w.step("true", ""), w.step("true", "podSpec: {containers: [{image: 'busybox:1.36'}]}")}
			for _, uuid := range jobs {
				w.contains("the job's page", page(w.shows(uuid, waitingForOperator)), says)
			}
			w.awaitAnswer(status, "FAULT", says)

			mend()
			w.passesOnce(jobs...)
			w.eventually("the fault is over", func() bool {
				answer, ok := w.ask(status...)
				return ok && !strings.Contains(answer, "FAULT")
			})
			if calls := w.buildkite.Calls(standin.StackFinish); calls > 0 {
				t.Errorf("%d jobs were failed", calls)
			}
		})
	}
}

func TestAFaultStopsOnlyTheJobsThatItAffects(t *testing.T) {
	w := newWorld(t)
	port, metricsPort := w.freePort(), w.freePort()
	config := impatient + "resource-classes: {deploy: {podSpecPatch: {serviceAccountName: deployer}}}\nmax-in-flight: 1\n"
	p := w.start(config, "--status-port", port, "--prometheus-port", metricsPort)
	var stuck []string
	for range 40 { // more than the limiter looks at together
		stuck = append(stuck, w.queue(standin.JobSpec{Command: "true", Tags: []string{"resource_class=deploy"}, Priority: 1}))
	}
	w.passes(w.step("true", ""))
	w.failsFor(w.step("true", "podSpec: {serviceAccountName: mine}"), "MissingObject", `serviceaccount "mine" not found`)

	p.awaitLog("The installation has a fault")
	if got := w.gauge(w.get("http://127.0.0.1:"+metricsPort+"/metrics"), "slipway_installation_faults"); got != 1 {
		t.Errorf("the metric counts %v faults", got)
	}
	tried := 0
	for _, uuid := range stuck {
		w.shows(uuid, waitingForOperator)
		tried += len(w.jobsOf(uuid))
	}
	if tried >= len(stuck)/2 {
		t.Errorf("%d Jobs were made for %d jobs that cannot start", tried, len(stuck))
	}
}

func TestAGangWaitsOutAFault(t *testing.T) {
	w := newWorld(t)
	config, _, mend := installationFaults["the service account is missing"](w)
	w.start(impatient + "gangs: true\n" + config)
	members := w.queueEach(inParallel(standin.JobSpec{Command: "true", Plugins: w.plugins("gang: true")}, 2))
	for _, member := range members {
		w.shows(member, waitingForOperator)
	}
	mend()
	w.passesOnce(members...)
}

func TestAStepThatBreaksTheOperatorsContainerFails(t *testing.T) {
	w := newWorld(t)
	w.start(impatient + `pod-spec-patch: {initContainers: [{name: setup, image: "busybox:1.36", command: [sh, -c, 'exit ${CODE:-0}']}]}`)
	w.failsFor(w.step("true", "podSpecPatch: {initContainers: [{name: setup, env: [{name: CODE, value: '3'}]}]}"), "ContainerFailed", "code 3")
	w.failsFor(w.step("true", "commandParams: {extraVolumeMounts: [{name: workspace, mountPath: /bin}]}"), "ContainerFailed", "container-0")
}

func TestWhoseSecretIsMissingDecidesWhetherAJobFails(t *testing.T) {
	w := newWorld(t)
	w.createSecret("shared", map[string]string{"token": "a"})
	w.createSecret("mine", nil)
	env := func(secret string) string {
		return "{name: " + secret + ", valueFrom: {secretKeyRef: {key: token, name: " + secret + "}}}"
	}
	w.start(impatient + "default-sidecar-params: {envFrom: [{secretRef: {name: side}}]}\n" +
		"default-command-container: {env: [" + env("shared") + "]}")
	own := w.step("true", "podSpecPatch: {containers: [{name: container-0, env: ["+env("mine")+"]}]}")
	w.shows(w.step("true", "sidecars: [{image: 'busybox:1.36'}]"), waitingForOperator+"secret side")
	w.failsFor(own, "MissingObject", "couldn't find key token")
}

func TestAConfigThatNoPlainStepCanUseBurnsNoJobs(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + "pod-spec-patch: {containers: [{name: agent, volumeMounts: [{name: cache, mountPath: /cache}]}]}")
	plain := w.step("true", "")
	w.shows(plain, waitingForOperator+"the config")
	w.passes(w.step("true", "podSpec: {volumes: [{name: cache, emptyDir: {}}]}"))
	if job := w.buildkite.Job(plain); job.Over() {
		t.Errorf("the plain step is over:\n%s", page(job))
	}
}

func TestFinishedJobsKeepNoTokens(t *testing.T) {
	w := newWorld(t)
	w.setQuota(corev1.ResourceSecrets, "3") // the agent token's, a job's, and one that the quota has yet to see go
	w.start(skipCheckout + "max-in-flight: 1")
	var jobs []string
	for range 4 {
		jobs = append(jobs, w.step("true", ""))
	}
	w.passesOnce(jobs...)
	w.eventually("the Secrets are gone", func() bool {
		return !slices.ContainsFunc(jobs, func(uuid string) bool { return w.ticketOf(uuid) != nil })
	})
	if kept := w.jobsOf(jobs[0]); len(kept) != 1 || kubejob.Read(&kept[0]).Outcome != kubejob.Closed {
		t.Errorf("the first job has %d Jobs, and should have kept its one", len(kept))
	}
}

// The chart's Role has to allow the dry runs, and doctor has to get past the status key.
func TestDoctorNamesTheFaultOfARelease(t *testing.T) {
	w := newWorld(t)
	w.helm("install", chart, w.account(), w.controllerImage(), "--set=config.empty-job-grace-period=0")
	w.awaitRollout()
	w.refuseAll("pods")
	w.shows(w.step("true", ""), waitingForOperator)
	answer, _ := w.ask("doctor", "-n", w.namespace)
	w.contains("doctor's answer", answer, "FAIL  what jobs wait for: since", "the admission of pods")
}
