package integration

import (
	"fmt"
	"testing"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
)

func TestCommandThatEmptiesTheWorkspace(t *testing.T) {
	w := newWorld(t)
	// A stopped agent waits out the grace period, less 10 seconds.
	w.start(skipCheckout + "default-termination-grace-period-seconds: 15")
	const empty = "cd /; rm -rf /workspace/*"
	thenAnother := func(command string) string {
		const containers = `podSpec: {containers: [{image: %[1]q, command: [%[2]q]}, {image: %[1]q, command: ["true"]}]}`
		return w.step("", fmt.Sprintf(containers, image.BusyBox, command))
	}
	// The next container connects to the agent after 2 seconds, if its turn has not come by then.
	atOnce, later := thenAnother(empty), thenAnother("sleep 5; "+empty)

	for _, uuid := range []string{atOnce, later} {
		if w.await(uuid, "is over", standin.Job.Over).Passed() {
			t.Error("the job passed, though its second container did not run")
		}
	}
	for _, uuid := range []string{atOnce, later} {
		w.shows(uuid, "A command or hook removed the agent's files from /workspace")
	}
}

func TestWorkspaceSubPathIsThePodName(t *testing.T) {
	w := newWorld(t)
	w.start("workspace-mount-sub-path-expr: $(POD_NAME)")
	uuid := w.step(`cat hello.txt; echo "pod=$POD_NAME"`, "")
	w.contains("the page", page(w.passes(uuid, greeting)), "pod="+w.podsOf(uuid)[0].Name)
}

func TestStepThatSkipsCheckoutHasNoCheckoutContainer(t *testing.T) {
	w := newWorld(t)
	w.start("")
	uuid := w.queue(standin.JobSpec{Command: "test ! -e hello.txt", Env: map[string]string{"BUILDKITE_SKIP_CHECKOUT": "true"}})
	w.passes(uuid)
	if containers := w.podsOf(uuid)[0].Spec.Containers; len(containers) != 2 {
		t.Errorf("the pod has %d containers, expected only the command's and the agent's", len(containers))
	}
}
