package integration

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

const (
	oldChart = "testdata/agent-stack-k8s"
	oldImage = "ghcr.io/buildkite/agent-stack-k8s/controller:0.47.0"
	// oldID is the old release's full name, controller id and stack key.
	oldID  = releaseName + "-agent-stack-k8s"
	oldLog = "the old controller"
)

func TestCutoverLosesNoJob(t *testing.T) {
	w := newWorld(t)
	history := w.recordJobs()
	w.installOldRelease("--set=config.max-in-flight=2,config.image=" + image.Agent)
	wait, open := w.latch()
	running, starting, backlog := w.step(wait, ""), w.step("true", ""), []string{w.step("true", ""), w.step("true", "")}
	w.reserveAsOldController(900, append(backlog, running, starting)...)
	w.createUngatedJob(running, "true")
	w.createUngatedJob(starting, wait)
	w.awaitState(running, standin.Running)

	w.runUpgrade(w.askDoctor(true, "--image", strings.TrimPrefix(w.controllerImage(), "--set=image=")))
	w.awaitController("in-flight=2 max-in-flight=2")
	w.awaitRollout()

	// A job whose old pod is still on its way is queued again when its reservation lapses.
	w.reserveAsOldController(1, starting)
	w.buildkite.ForgetStack(oldID)
	w.awaitState(starting, standin.Scheduled)
	fresh := w.step("true", "")
	polls := w.buildkite.Calls(standin.StackList)
	w.eventually("it has polled twice more", func() bool { return w.buildkite.Calls(standin.StackList) >= polls+2 })

	open()
	w.passesOnce(running, starting, fresh)
	w.reserveAsOldController(1, backlog...) // in place of a wait of 15 minutes
	w.passesOnce(backlog...)

	w.awaitNothingLeft(running)
	w.awaitNothingLeft(starting)
	if by := w.buildkite.Job(starting).ReservedBy; by != oldID {
		t.Errorf("the job of an ungated Job was reserved by %s", by)
	}
	if created, peak := len(history.created()), history.peak(); created != 5 || peak != 2 {
		t.Errorf("%d Jobs were created and up to %d unfinished at once, want 5 and 2", created, peak)
	}
}

func TestCutoverRefusesMistakesAndRollsBack(t *testing.T) {
	w := newWorld(t)
	w.installOldRelease("--server-side=false") // as Helm 3 did
	ours := w.controllerImage()
	for advice, flags := range map[string][]string{
		"use --reset-then-reuse-values":           {"--reuse-values", "--set=nameOverride=agent-stack-k8s"},
		"pass --set nameOverride=agent-stack-k8s": {"--reset-then-reuse-values", ours},
		"could change the agent":                  {"--reset-then-reuse-values", "--set=nameOverride=agent-stack-k8s", ours},
	} {
		out, err := w.tryHelm("upgrade", append(flags, chart)...)
		if err == nil {
			t.Fatalf("helm upgrade %v succeeded", flags)
		}
		w.contains("helm's error", out, advice)
	}

	// With --reuse-values, the templates get the old chart's defaults and none of ours.
	notes := w.helm("upgrade", chart, "--reuse-values", "--set=nameOverride=agent-stack-k8s,config.image="+image.Agent, ours)
	w.contains("the notes", notes, "config.reservation-expiry-seconds is 900")
	wait, open := w.latch()
	uuid := w.step(wait, "")
	w.awaitState(uuid, standin.Running)
	w.awaitRollout()

	w.run("", w.tool(tool.Kubectl), "--kubeconfig", w.cluster.Kubeconfig, "-n", w.namespace,
		"delete", "deployment", oldID, "--cascade=foreground")
	w.helm("rollback", "1")
	w.awaitController(oldLog)
	open()
	w.passesOnce(uuid)
	if stacks := w.buildkite.Stacks(); len(stacks) > 0 {
		t.Errorf("stacks %v are still registered", stacks)
	}
}

// installOldRelease installs a controller that does nothing. The test plays its part.
func (w *world) installOldRelease(flags ...string) {
	w.must(w.cluster.PushImage(w.Context(), oldImage, image.Spec{
		Base:       image.BusyBox,
		Entrypoint: []string{"sh", "-c", "trap exit TERM; echo " + oldLog + "; sleep inf & wait"},
	}))
	w.helm("install", append(flags, oldChart, w.account())...)
	w.awaitController(oldLog)
}

func (w *world) reserveAsOldController(seconds int, uuids ...string) {
	w.Helper()
	stack := map[string]any{"key": oldID, "type": "kubernetes", "queue_key": standin.DefaultQueue, "metadata": struct{}{}}
	w.callStacks(http.MethodPost, "register", stack)
	reservation := map[string]any{"job_uuids": uuids, "reservation_expiry_seconds": seconds}
	w.callStacks(http.MethodPut, oldID+"/scheduled-jobs/batch-reserve", reservation)
	if slices.ContainsFunc(uuids, func(uuid string) bool { return w.buildkite.Job(uuid).Entered(standin.Reserved).IsZero() }) {
		w.Fatalf("not all of %v were reserved", uuids)
	}
}

func (w *world) callStacks(method, path string, body any) {
	w.Helper()
	data, err := json.Marshal(body)
	w.must(err)
	request, reply := httptest.NewRequest(method, "/v3/stacks/"+path, bytes.NewReader(data)), httptest.NewRecorder()
	request.Header.Set("Authorization", "Token "+standin.DefaultAgentToken)
	request.Header.Set("Content-Type", "application/json")
	w.buildkite.ServeHTTP(reply, request)
	if reply.Code >= http.StatusBadRequest {
		w.Fatalf("%s: %d %s", path, reply.Code, reply.Body)
	}
}

// createUngatedJob makes an old-style Job, whose pod runs a command before its containers start.
func (w *world) createUngatedJob(uuid, initCommand string) {
	fields := map[string]string{
		"UUID": uuid, "ID": oldID, "IMAGE": image.Agent, "ENDPOINT": w.url + "/v3",
		"INIT": initCommand, "COMMAND": w.buildkite.Job(uuid).Spec.Command,
	}
	var job batchv1.Job
	manifest := os.Expand(w.read("testdata/ungated-job.yaml"), func(name string) string { return fields[name] })
	w.must(yaml.UnmarshalStrict([]byte(manifest), &job))
	_, err := w.k8s.BatchV1().Jobs(w.namespace).Create(w.Context(), &job, metav1.CreateOptions{})
	w.must(err)
}
