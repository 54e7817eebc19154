package integration

import (
	"context"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

func TestWhyIsRight(t *testing.T) {
	w := newWorld(t)
	m := w.startMetered(skipCheckout + "job-cancel-checker-poll-interval: 1h\ntags: [os=linux]")
	why := func(job string) []string { return []string{"why", "--server", m.server, job} }
	step := func(key, command, settings string, tags ...string) string {
		return w.queue(standin.JobSpec{Pipeline: "app", BuildNumber: 7, StepKey: key, Command: command, Plugins: w.plugins(settings), Tags: tags})
	}
	latch, open := w.latch()
	printing := step("printing", "echo started-$((1+1)); "+latch, "")
	crashing := step("crashing", "true", sidecar("db", "sleep 2; exit 3", "startupProbe: {exec: {command: ['false']}, failureThreshold: 99}"))
	stray := step("stray", "true", "", "os=plan9")
	deaf := step("deaf", "true", "podSpecPatch: {terminationGracePeriodSeconds: 600}\n"+sidecar("db", "trap '' TERM", ""))

	w.shows(printing, "started-2")
	answer, _ := w.ask(why(printing[:8])...)
	w.contains("the first answer", answer, "It is running.")
	w.awaitAnswer(why(crashing), "init-containers, for")
	w.awaitAnswer(why(stray), "It asks for", "os=plan9", "serves os=linux")
	w.awaitAnswer([]string{"status", "--server", m.server}, "1 left in Buildkite", stray)
	w.passes(deaf)
	w.awaitAnswer(why(deaf), "counts as in flight until")

	open()
	w.awaitJob(printing, batchv1.JobComplete)
	w.awaitAnswer(why(printing), "It has ended", "buildkite-"+printing, "Node:")
	w.awaitAnswer(why("https://buildkite.com/acme/app/builds/7/steps/canvas"), printing, crashing, stray, deaf)

	w.buildkite.Cancel(stray)
	w.eventually("status has forgotten the job", func() bool {
		answer, ok := w.ask("status", "--server", m.server)
		return ok && !strings.Contains(answer, stray)
	})
	w.inPod("shell", deaf, "-c", "db", "--", "killall", "sleep") // or the namespace would wait for it
}

func TestEveryJobThatWaitsLongIsToldWhy(t *testing.T) {
	w := newControlPlaneWorld(t)
	config := w.simulate(simnode.Options{Hold: func(ctx context.Context, _ *corev1.Pod) int { <-ctx.Done(); return 0 }})
	w.start(config + "tenants: [{name: web, match: [web], quota: {cpu: 4}}]")
	var uuids []string
	for range 285 {
		uuids = append(uuids, w.queueSized("web", "main", "test"))
	}
	last := w.shows(uuids[len(uuids)-1], "Tenant web uses 4 of 4 cores; about 280 jobs are ahead.")
	w.contains("the page", page(last), "Waiting for quota")
	for _, uuid := range uuids[2:] {
		if job := w.shows(uuid, "Tenant web uses 4 of 4 cores; "); len(job.Notifications) > 4 {
			t.Fatalf("a job was told too much:\n%s", page(job))
		}
	}
}

func (w *world) queueSized(pipeline, branch, key string) string {
	return w.queue(standin.JobSpec{Pipeline: pipeline, Branch: branch, StepKey: key, BuildNumber: 412, Command: "make",
		Plugins: w.plugins("podSpec: {containers: [{image: 'busybox:1.36', resources: {requests: {cpu: 2, memory: 3Gi}}}]}")})
}
