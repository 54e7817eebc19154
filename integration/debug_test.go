package integration

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

// sidecar is the plugin's YAML for one that runs a script, and ends when it is asked to.
func sidecar(name, script, more string) string {
	return fmt.Sprintf("sidecars: [{name: %s, image: %q, command: [sh, -c, %q], %s}]\n",
		name, image.BusyBox, "trap exit TERM; "+script+"; sleep 600 & wait", more)
}

// inPod runs one of the commands that reach into a pod, which has to succeed.
func (w *world) inPod(command string, args ...string) string {
	w.Helper()
	out, ok := w.ask(append([]string{command, "-n", w.namespace}, args...)...)
	if !ok {
		w.Fatalf("%s failed: %s", command, out)
	}
	return out
}

func (w *world) refuses(text, command string, args ...string) {
	w.Helper()
	if out, ok := w.ask(append([]string{command, "-n", w.namespace}, args...)...); ok || !strings.Contains(out, text) {
		w.Errorf("%s %q: succeeded: %v, and said %q; want %q", command, args, ok, out, text)
	}
}

// dyingDatabase exits with 3 once the command has told it to, and only once.
const dyingDatabase = `echo "ready with $DB_PASSWORD"; if [ ! -e /workspace/died ]; then ` +
	`until [ -e /workspace/die ]; do sleep 0.1; done; touch /workspace/died; echo "disk is full"; exit 3; fi; echo recovered`

const withPassword = "env: [{name: DB_PASSWORD, value: hunter2-hunter2}]"

func TestSidecarThatDiesIsNamedOnThePage(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout)
	latch, open := w.latch()
	uuid := w.step("touch /workspace/die; "+latch, sidecar("db", dyingDatabase, withPassword+", readinessProbe: {exec: {command: ['true']}}"))
	job := w.shows(uuid, "db, before it exited | disk is full")
	w.contains("the page", page(job), "Sidecar db exited with code 3 before the job ended. Exits so far: 1; restarts: ", "a startupProbe")
	w.lacks(page(job), "hunter2")
	w.hasEvent(uuid, "SidecarExited")

	w.awaitAnswer([]string{"logs", "-n", w.namespace, uuid[:8]}, "db (previous run) | disk is full", "db | recovered", "agent | ")
	w.lacks(w.inPod("logs", uuid, "-c", "db", "--tail", "1"), "ready")
	w.refuses("choose from", "logs", uuid, "-c", "postgres")
	open()
	w.passes(uuid)
	w.awaitJob(uuid, batchv1.JobComplete)
	if n := strings.Count(page(w.shows(uuid, "Peak memory")), "Sidecar db exited"); n != 1 {
		t.Errorf("it was named %d times", n)
	}
}

func TestFailedStepShowsItsSidecarsLastLines(t *testing.T) {
	eachSource(t, func(w *world) {
		w.start(skipCheckout)
		settings := sidecar("db", `echo "no such table, says $DB_PASSWORD"; echo '`+"```"+`<b>'; touch /said`,
			withPassword+", startupProbe: {exec: {command: [cat, /said]}, periodSeconds: 1, failureThreshold: 60}")
		passing, failing := w.step("true", settings), w.step("exit 4", settings)
		w.endsWith(failing, 4)
		if w.source == "graphql" {
			job := w.await(failing, "has an annotation", func(j standin.Job) bool { return len(j.Annotations) == 1 })
			w.contains("the annotation", job.Annotations[0].Body, "from sidecar db:\n\n    no such table, says ", "\n    ```<b>")
			w.lacks(job.Annotations[0].Body, "hunter2")
		} else {
			shown := page(w.shows(failing, "db | no such table, says "))
			w.lacks(shown, "hunter2")
			w.lacks(shown, "exited with code")
		}
		w.passes(passing)
		w.eventually("the passing job is reported", func() bool { return w.jobsOf(passing)[0].Spec.TTLSecondsAfterFinished != nil })
		if job := w.buildkite.Job(passing); strings.Contains(page(job), "db |") || len(job.Annotations) > 0 {
			w.Errorf("a step that passed shows its sidecar:\n%s", page(job))
		}
	})
}

func TestLogsFollowUntilThePodEnds(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout)
	settings, open := w.blockedInInit("")
	uuid := w.step("echo out-$((1+1))", settings)
	w.awaitRunning(uuid, "hold")
	var out output
	logs := exec.CommandContext(w.Context(), slipwayBinary(), "logs", "-f", uuid, "-n", w.namespace, "--kubeconfig", w.cluster.Kubeconfig)
	logs.Stdout, logs.Stderr = &out, &out
	w.must(logs.Start())
	open()
	w.must(logs.Wait())
	w.contains("the output", out.String(), "container-0 | out-2", "agent | ")
}

const exportingHook = "#!/bin/sh\nexport FROM_HOOK=\"it's two\nlines\"\n"

func TestShellInARunningJob(t *testing.T) {
	w := newWorld(t)
	w.start(w.withHooks(map[string]string{"pre-command": exportingHook}))
	latch, open := w.latch()
	uuid := w.queue(standin.JobSpec{
		Command: "echo started-$((1+1)); " + latch, Env: map[string]string{"OF_THE_BUILD": "yes"}, Pipeline: "app", BuildNumber: 7,
		Plugins: w.plugins("podSpec: {containers: [{image: 'busybox:1.36', securityContext: {runAsUser: 1000}}]}"),
	})
	w.shows(uuid, "started-2")
	const report = `cat hello.txt; echo "$(id -u) $OF_THE_BUILD $FROM_HOOK"`
	w.contains("the output", w.inPod("shell", uuid[:8], "--", "sh", "-c", report), greeting, "1000 yes it's two\nlines")
	w.refuses("is not held", "release", uuid)

	shell := exec.CommandContext(w.Context(), slipwayBinary(), "shell", "-n", w.namespace, "https://buildkite.com/acme/app/builds/7")
	shell.Env = []string{"KUBECONFIG=" + w.cluster.Kubeconfig}
	terminal, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 31, Cols: 101})
	w.must(err)
	defer func() { _ = terminal.Close() }()
	var screen output
	go func() { _, _ = io.Copy(&screen, terminal) }()
	enter := func(keys, answer string) {
		w.eventually("the terminal shows "+answer, func() bool {
			_, _ = io.WriteString(terminal, keys)
			return strings.Contains(screen.String(), answer)
		})
	}
	enter("", "/workspace/build/buildkite")
	enter("stty size\n", "31 101")
	w.must(pty.Setsize(terminal, &pty.Winsize{Rows: 42, Cols: 120}))
	enter("stty size\n", "42 120")
	_, _ = io.WriteString(terminal, "sh -c 'echo sleeping-$((1+1)); exec sleep 600'\n")
	enter("", "sleeping-2")
	enter("\x03echo awake-$((1+1))\n", "awake-2") // Ctrl-C reaches the command, and not slipway
	_, _ = io.WriteString(terminal, "exit 9\n")
	_ = shell.Wait() // its exit code tells
	if shell.ProcessState.ExitCode() != 9 {
		t.Errorf("%v; the screen:\n%s", shell.ProcessState, screen.String())
	}

	open()
	w.passes(uuid)
	w.awaitJob(uuid, batchv1.JobComplete)
	w.refuses("holdOnFailure", "shell", uuid)
}

func TestFailedStepIsHeldUntilItIsReleased(t *testing.T) {
	w := newWorld(t)
	m := w.startMetered(w.withHooks(map[string]string{"pre-command": exportingHook}) + "max-hold: 1h\nmax-in-flight: 2")
	web := sidecar("web", "echo from-the-sidecar >/tmp/index.html; httpd -p 8080 -h /tmp", "")
	held := w.step("echo left-behind >evidence; exit 5", "holdOnFailure: 30m\n"+web)
	w.endsWith(held, 5, "this container is held for 30m")
	w.contains("the page", page(w.shows(held, "Its pod is held until")), "slipway shell "+held+" -n "+w.namespace)
	const report = `cat evidence; echo "$FROM_HOOK"; wget -qO- 127.0.0.1:8080`
	w.contains("the output", w.inPod("shell", held, "--", "sh", "-c", report), "left-behind", "it's two\nlines", "from-the-sidecar")
	w.awaitAnswer([]string{"why", "--server", m.server, held}, "its pod is held until")

	// The other slot stays free for jobs.
	second := w.queue(standin.JobSpec{Command: "exit 6", Env: map[string]string{"SLIPWAY_HOLD_ON_FAILURE": "30m"}})
	w.endsWith(second, 6)
	w.shows(second, "Its pod is not held")
	w.awaitNothingLeft(second)
	passing := w.step("true", "holdOnFailure: 30m")
	w.passes(passing)
	w.awaitJob(passing, batchv1.JobComplete)
	w.lacks(page(w.shows(passing, "Peak memory")), "held")

	w.contains("the output", w.inPod("release", held), "Released")
	w.awaitJob(held, batchv1.JobFailed)
	if exit := w.podsOf(held)[0].Status.ContainerStatuses[2].State.Terminated; exit == nil || exit.ExitCode != 5 {
		t.Errorf("the command's container ended as %+v", exit)
	}
}

func TestHoldEndsWithNoController(t *testing.T) {
	w := newWorld(t)
	controller := w.start(skipCheckout + "max-hold: 8s")
	latch, open := w.latch()
	uuid := w.step("echo started-$((1+1)); "+latch+"; exit 5", "holdOnFailure: 1h")
	w.shows(uuid, "started-2")
	w.shows(uuid, "max-hold is 8s")
	controller.kill()
	open()
	w.endsWith(uuid, 5)
	w.awaitJob(uuid, batchv1.JobFailed)
	exits := map[string]*corev1.ContainerStateTerminated{}
	for _, s := range w.podsOf(uuid)[0].Status.ContainerStatuses {
		exits[s.Name] = s.State.Terminated
	}
	if !exits["container-0"].FinishedAt.After(exits["agent"].FinishedAt.Time) {
		t.Errorf("the container did not outlast its agent: %+v", exits)
	}
}

func TestStepThatNeverReachesPreExitIsHeld(t *testing.T) {
	w := newWorld(t)
	hooks := w.withHooks(map[string]string{"pre-command": exportingHook, "pre-exit": "#!/bin/sh\nexit 8\n"})
	w.start(hooks + skipCheckout + "max-hold: 1h\ndefault-termination-grace-period-seconds: 3")
	hung := w.step("trap '' TERM INT HUP; echo started-$((1+1)); sleep 600", "holdOnFailure: 1h")
	w.shows(hung, "started-2")
	if !w.buildkite.TimeOut(hung) {
		t.Fatal("the job is not running")
	}
	for _, uuid := range []string{hung, w.step("true", "{holdOnFailure: 1h, cache: [out]}")} {
		w.shows(uuid, "Its pod is held until")
		w.contains("the output", w.inPod("shell", uuid, "--", "sh", "-c", `echo "$FROM_HOOK"`), "it's two")
		w.inPod("release", uuid)
		w.awaitJob(uuid, batchv1.JobFailed)
		w.refuses("its hold is over", "shell", uuid)
	}
}

func TestCancelledOrDeletedJobIsNotHeld(t *testing.T) {
	w := newWorld(t)
	w.start(skipCheckout + quickChecks + "max-hold: 1h\ndefault-termination-grace-period-seconds: 600")
	const command = "echo started-$((1+1)); sleep 600"
	cancelled, deleted := w.step(command, "holdOnFailure: 1h"), w.step(command, "holdOnFailure: 1h")
	w.shows(cancelled, "started-2")
	w.shows(deleted, "started-2")
	w.buildkite.Cancel(cancelled)
	w.deletePod(w.podsOf(deleted)[0])
	for _, uuid := range []string{cancelled, deleted} {
		w.eventually("its pod is gone", func() bool { return len(w.podsOf(uuid)) == 0 })
		w.lacks(page(w.buildkite.Job(uuid)), "Its pod is held")
	}
}
