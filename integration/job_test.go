package integration

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

func TestJobPasses(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start("job-ttl: 3s")
		uuid := w.step("cat hello.txt", "")
		job := w.passes(uuid, greeting)
		if reserved := !job.Entered(standin.Reserved).IsZero(); reserved != (w.source == "stacks") {
			w.Errorf("reserved is %t through %s", reserved, w.source)
		}
		w.awaitNothingLeft(uuid)
	})
}

func TestExitStatusArrives(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start("")
		job := w.endsWith(w.step("exit 42", ""), 42)
		if len(job.Acquires) != 1 || job.FinishDetail != "" {
			w.Errorf("the agent alone should end the job: acquires %v, detail %q", job.Acquires, job.FinishDetail)
		}
	})
}

func TestCommandContainersRunInOrder(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start("")
		// Were they to overlap, the slow first one would write last.
		uuid := w.step("", `
podSpec:
  containers:
  - {image: "busybox:1.36", command: ["sleep 3", "printf one >>order"]}
  - {image: "busybox:1.36", command: ["printf ,two >>order", "cat order"]}`)
		w.passes(uuid, "one,two")
		w.awaitJob(uuid, batchv1.JobComplete)
	})
}

func TestSidecarServesTheCommand(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start("")
		uuid := w.step("wget -qO- http://127.0.0.1:8080/", `
sidecars:
- image: busybox:1.36
  command: [sh, -c, "mkdir /www; echo served by the sidecar >/www/index.html; trap exit TERM; httpd -f -p 8080 -h /www & wait"]
  startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, failureThreshold: 120}`)
		w.passes(uuid, "served by the sidecar")
		w.awaitJob(uuid, batchv1.JobComplete)
	})
}

func TestPluginShapesThePod(t *testing.T) {
	w := newWorld(t)
	w.createSecret("git-env", map[string]string{"FROM_ENV_SOURCE": "sourced"})
	w.start("id: ours\ntags: [arch=amd64]")
	uuid := w.queue(standin.JobSpec{Command: `echo "[$FROM_ENV_SOURCE $PATCHED]"`, Tags: []string{"arch=*"}, Plugins: w.plugins(`
gitEnvFrom: [{secretRef: {name: git-env}}]
metadata: {labels: {team: search}}
podSpecPatch:
  containers: [{name: container-0, env: [{name: PATCHED, value: 12}]}]`)})
	w.passes(uuid, "[sourced 12]")

	job := w.awaitJob(uuid, batchv1.JobComplete)
	for key, want := range map[string]string{"team": "search", "buildkite.com/controller-id": "ours", "tag.buildkite.com/arch": "amd64"} {
		if job.Labels[key] != want || job.Spec.Template.Labels[key] != want {
			t.Errorf("label %s is not %q on both Job and pod: %v", key, want, job.Labels)
		}
	}
	if job.Name != "buildkite-"+uuid {
		t.Errorf("the Job is named %s", job.Name)
	}
}

func TestCheckoutOutlastsTheStartTimeout(t *testing.T) {
	eachSource(t, func(w *world) {
		const startTimeout = 8 * time.Second
		var once sync.Once
		slowGit := w.serve(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			once.Do(func() { time.Sleep(startTimeout + time.Second) }) // the fault under test
			w.git.ServeHTTP(rw, r)
		}))
		w.start("agent-config:\n  container-start-timeout: " + startTimeout.String())
		w.passes(w.queue(standin.JobSpec{Command: "cat hello.txt", Repo: slowGit + "/repo.git"}), greeting)
	})
}

func TestLeftoverContainersAreEnded(t *testing.T) {
	w := newWorld(t)
	w.start(`
max-in-flight: 1
pod-spec-patch:
  containers:
  - {name: cache-proxy, image: "busybox:1.36", args: [sh, -c, "trap exit TERM; sleep 9999 & wait"]}`)
	first, second := w.step("true", ""), w.step("true", "")
	w.passes(first)
	w.awaitNothingLeft(first)
	w.passes(second)
}

func TestSidecarThatIgnoresSIGTERMDoesNotKeepTheSlot(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + "max-in-flight: 2")
	const deaf = "sidecars: [{image: 'busybox:1.36', command: [sleep, '9999']}]\n"
	patient := w.step("true", deaf+"podSpecPatch: {terminationGracePeriodSeconds: 60}")
	w.passes(patient)
	unset := w.step("true", deaf)
	w.passes(unset)
	w.eventually("the Job and its pod are gone", func() bool {
		for _, job := range w.jobsOf(unset) {
			if kubejob.Condition(&job, batchv1.JobFailed) != nil {
				t.Fatal("the Job of a job that passed has failed")
			}
		}
		return len(w.jobsOf(unset))+len(w.podsOf(unset)) == 0
	})
	// Its agent ended first, so it would have gone first.
	if len(w.jobsOf(patient)) == 0 {
		t.Error("a pod with a grace period of its own was not given it")
	}
}

func TestUnrunnableStepsAreFailed(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start(trustingSteps + "max-attempts: 1")
		wrongType := w.step("true", `podSpec: {containers: [{image: "busybox:1.36", env: {A: b}}]}`)
		invalid := w.step("true", `podSpecPatch: {dnsPolicy: Sometimes}`)
		noShell := w.step("true", `podSpec: {containers: [{image: "busybox:1.36", env: [{name: BUILDKITE_SHELL, value: /bin/bash -ec}]}]}`)
		noAgent := w.step("true", `podSpecPatch: {containers: [{name: agent, image: "busybox:1.36"}]}`)

		w.endsWith(noShell, -1, "container-0 cannot be started", "/bin/bash")
		w.awaitJob(noShell, batchv1.JobFailed)
		w.endsWith(noAgent, -1, "this image has no buildkite-agent")
		w.endsWith(wrongType, -1, "kubernetes.podSpec.containers[0].env: expected a list")
		w.endsWith(invalid, -1, "dnsPolicy", "Sometimes")
		if jobs := append(w.jobsOf(wrongType), w.jobsOf(invalid)...); len(jobs) > 0 {
			w.Errorf("a step that cannot run has a Job: %s", jobs[0].Name)
		}
	})
}

func TestCancelAtTheGate(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start("job-cancel-checker-poll-interval: 1s")
		// The grace period outlasts the test, so the gates must end at the signal.
		uuid := w.step("true", `
podSpec:
  terminationGracePeriodSeconds: 3600
  containers: [{image: "busybox:1.36"}, {image: "example.com/never:1"}]`)
		w.awaitRunning(uuid, "agent")
		w.buildkite.Cancel(uuid)
		w.awaitNothingLeft(uuid)
		if job := w.buildkite.Job(uuid); len(job.Acquires) > 0 || w.buildkite.Calls(standin.AgentRegister) > 0 {
			w.Errorf("the agent started though a container was missing: %v", job.Acquires)
		}
	})
}

func TestCancelMidCommand(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start("")
		uuid := w.step("echo started-$((1+1)); sleep 9999", "")
		w.await(uuid, "runs its command", func(j standin.Job) bool { return strings.Contains(j.Log, "started-2") })
		w.buildkite.Cancel(uuid)
		if job := w.await(uuid, "is over", standin.Job.Over); job.State != standin.Canceled || job.SignalReason != "cancel" {
			w.Errorf("the job is %s with reason %q", job.State, job.SignalReason)
		}
		w.awaitJob(uuid, batchv1.JobFailed)
	})
}

func TestJobOfAnotherControllerDoesNotBlockTheName(t *testing.T) {
	w := newControlPlaneWorld(t)
	earlier := w.start("id: earlier")
	uuid := w.step("true", "")
	w.passes(uuid)
	w.awaitJob(uuid, batchv1.JobComplete)
	earlier.stop()

	// Another Buildkite offers the same job.
	w.buildkite = standintest.New(standin.Options{})
	repo := w.url + "/repo.git"
	w.url = w.serve(w.buildkite)
	w.start("id: later")
	w.passes(w.queue(standin.JobSpec{UUID: uuid, Command: "true", Repo: repo}))
}
