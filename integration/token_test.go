package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
	"github.com/slipway-ci/slipway/internal/testenv/standintest"
)

const quickChecks = "job-cancel-checker-poll-interval: 500ms\n"

func TestOnlyTheAgentHasATokenAndItIsTheJobs(t *testing.T) {
	w := newWorld(t)
	w.start(withResources + "job-ttl: 0s")
	hold, release := w.latch()
	// Reversed, since the agent would redact a token from the log.
	uuid := w.step("{ env; cat /proc/[0-9]*/environ; find /slipway* /workspace -type f -size -64k -exec cat {} +; } 2>/dev/null | strings | "+
		"grep -oE 'bk(ct|jat)_[[:alnum:]]{7,}|FOUND_[[:alnum:]]+=' | sort -u | rev; echo searched-$((1+1)); "+hold,
		owning(siteManifest)+`podSpec: {containers: [{image: "busybox:1.36", env: [{name: FOUND_ME, value: x}]}]}`)
	shown := page(w.shows(uuid, "searched-2"))
	if !strings.Contains(shown, "=EM_DNUOF") || strings.Contains(shown, "_tckb") || strings.Contains(shown, "_tajkb") {
		t.Errorf("the command should find its own env, and no token that registers an agent:\n%s", shown)
	}

	pod, ticket := w.podsOf(uuid)[0], w.ticketOf(uuid)
	w.contains("the Job's Secret", string(ticket.Data[gate.TokenFile]), "bkjat_")
	if names := mountersOf(pod.Spec, ticket.Name); !slices.Equal(names, []string{kubejob.AgentContainer}) {
		t.Errorf("the job's token is mounted in %q", names)
	}
	for _, text := range []string{"buildkite-agent-token", standin.DefaultAgentToken, "bkjat_"} {
		if strings.Contains(pod.String()+w.jobsOf(uuid)[0].String(), text) {
			t.Errorf("the pod or its Job has %q", text)
		}
	}
	release()
	w.passesOnJobToken(uuid)
	w.eventually("the Secret has gone with the Job", func() bool { return w.ticketOf(uuid) == nil })
}

func TestPodsOutwaitTheirFirstTokens(t *testing.T) {
	w := newWorld(t)
	const reservation = 12 * time.Second
	tap := w.tap()
	tap.start(skipCheckout + quickChecks + fmt.Sprint("reservation-expiry-seconds: ", reservation.Seconds()))
	label := "example.com/" + w.namespace
	settings, release := w.blockedInInit("")
	nodeless, blocked := w.step("true", "podSpecPatch: {nodeSelector: {"+label+": here}}"), w.step("true", settings)
	w.shows(nodeless, "Waiting for a node")
	w.awaitRunning(blocked, "hold")
	w.eventually("the blocked pod has its first token", func() bool { return w.ticketOf(blocked) != nil })
	tap.awaitMore(2, "/get-states")

	before := tap.tokenWrites()
	expiries := map[string]time.Time{nodeless: w.buildkite.Job(nodeless).ReservedUntil, blocked: w.buildkite.Job(blocked).ReservedUntil}
	for uuid, expiry := range expiries {
		w.await(uuid, "is renewed after its token's expiry", func(j standin.Job) bool { return j.ReservedUntil.After(expiry.Add(reservation)) })
	}
	w.eventually("the token that ran out is withdrawn", func() bool { return len(w.ticketOf(blocked).Data["token"]) == 0 })
	tap.awaitMore(2, "/get-states")
	const withdrawal = 2 // the Secret, and the pod for its kubelet to notice
	if after := tap.tokenWrites(); len(after) != len(before)+withdrawal {
		t.Errorf("waiting pods caused other writes: first %q, then %q", before, after)
	}

	release()
	_, err := w.k8s.CoreV1().Nodes().Patch(t.Context(), w.podsOf(blocked)[0].Spec.NodeName, types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"labels": {%q: "here"}}}`, label), metav1.PatchOptions{})
	w.must(err)
	for _, uuid := range []string{nodeless, blocked} {
		w.passesOnJobToken(uuid)
		if len(w.jobsOf(uuid)) != 1 {
			t.Errorf("job %s needed another pod", uuid)
		}
	}
}

func TestPodWhoseRegisterIsRefusedIsReplaced(t *testing.T) {
	w := newWorld(t)
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		if call.Endpoint == standin.AgentRegister && call.Number == 1 {
			return standintest.Fault{Status: http.StatusUnauthorized}
		}
		return standintest.Fault{}
	})
	w.start(skipCheckout)
	uuid := w.step("true", "")
	w.isReplaced(uuid, "The agent exited")
	w.passesOnJobToken(uuid)
}

func TestJobWaitsWhileNoTokenIsIssued(t *testing.T) {
	t.Parallel()
	for status, why := range map[int]string{
		http.StatusOK:                  "it has issued none",
		http.StatusForbidden:           "403",
		http.StatusInternalServerError: "Buildkite does not answer",
	} {
		t.Run(why, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			restore := w.withholdTokens(status)
			w.start(w.simulate(simnode.Options{}) + quickChecks)
			uuid := w.step("true", "")
			w.contains("the job's page", page(w.shows(uuid, waitingForToken)), why)
			w.noAgentCameFor(uuid)
			restore()
			w.passesOnJobToken(uuid)
		})
	}
}

func TestWarmPodWaitsForAToken(t *testing.T) {
	w := newWorld(t)
	restore := w.withholdTokens(http.StatusForbidden)
	_, parked, _ := w.startWarm(skipCheckout + quickChecks + oneWarmPod)
	uuid := w.step("true", "")
	w.shows(uuid, waitingForToken)
	if calls := w.buildkite.Calls(standin.AgentRegister); calls > 0 {
		t.Errorf("the gate opened without a token: %d registers", calls)
	}
	restore()
	w.passesOnJobToken(uuid)
	if !w.ranIn(parked, uuid) {
		t.Error("the job did not run in the warm pod")
	}
}

func TestPodWithoutATokenEndsIfItsJobIsTaken(t *testing.T) {
	w := newWorld(t)
	w.withholdTokens(http.StatusForbidden)
	w.start(skipCheckout + quickChecks)
	uuid := w.step("true", "")
	w.shows(uuid, waitingForToken)
	w.acquireElsewhere(uuid)

	w.eventually("the Job is closed", func() bool { return kubejob.Read(w.awaitJob(uuid, batchv1.JobFailed)).Outcome == kubejob.Closed })
	if job := w.buildkite.Job(uuid); job.State != standin.Accepted || len(job.Acquires) != 1 {
		t.Errorf("the job is its agent's, but is %s with %d acquires", job.State, len(job.Acquires))
	}
}

func TestPodWithoutATokenEndsIfItsJobIsCancelled(t *testing.T) {
	w := newWorld(t)
	w.withholdTokens(http.StatusForbidden)
	w.start(skipCheckout + quickChecks)
	uuid := w.step("true", "")
	w.shows(uuid, waitingForToken)
	w.buildkite.Cancel(uuid)
	if why := kubejob.Read(w.awaitJob(uuid, batchv1.JobFailed)).StoppedFor; why != nil {
		t.Errorf("the pod kept its slot until it was stopped: %s", why.Message)
	}
}

func TestRunningJobIsNotSaidToWaitForAToken(t *testing.T) {
	w := newPausedWorld(t)
	// The controller hears once that the job waits, and no more, as between two checks.
	heard := make(chan struct{})
	w.buildkite.SetFault(func(call standintest.Call) standintest.Fault {
		switch {
		case call.Endpoint == standin.JobAcquire:
			<-heard
		case call.Endpoint == standin.StackGetStates && call.Number == 2:
			close(heard)
		}
		return standintest.Fault{Hang: call.Endpoint == standin.StackGetStates && call.Number > 1}
	})
	w.start(w.addNodes(simnode.Options{}) + quickChecks + "reservation-expiry-seconds: 6")
	uuid := w.step("true", "")
	w.awaitState(uuid, standin.Running)

	// Its token expires. Each try for another stops at the reservation, which Buildkite refuses for a job that runs.
	// At most half of these calls are renewals.
	asked := w.buildkite.Calls(standin.StackReserve)
	w.eventually("more tokens are tried for", func() bool { return w.buildkite.Calls(standin.StackReserve) >= asked+8 })
	if shown := page(w.buildkite.Job(uuid)); strings.Contains(shown, waitingForToken) {
		t.Errorf("the page of a running job shows:\n%s", shown)
	}
}

func TestRestartWritesNoTokensForRunningJobs(t *testing.T) {
	w := newPausedWorld(t)
	config := w.addNodes(simnode.Options{}) + quickChecks
	first := w.start(config)
	uuid := w.step("true", "")
	w.awaitState(uuid, standin.Running)
	// A Job of a few seconds is given a token without asking who has its job.
	created := w.jobsOf(uuid)[0].CreationTimestamp.Time
	w.eventually("the Job is no longer new", func() bool { return time.Since(created) > 3*time.Second })
	first.stop()

	tap := w.tap()
	tap.start(config)
	w.eventually("the job's state is asked for", func() bool { return len(tap.seen("/get-states")) > 0 })
	tap.awaitMore(2, "/scheduled-jobs?")
	w.finish(uuid)
	if writes := tap.tokenWrites(); len(writes) > 0 {
		t.Errorf("a running job caused %q", writes)
	}
}

func TestClusterTokenIsUsedWithoutJobTokens(t *testing.T) {
	t.Parallel()
	for source, config := range map[string]string{"stacks": "enable-job-acquisition-tokens: false", "graphql": ""} {
		t.Run(source, func(t *testing.T) {
			w := newControlPlaneWorld(t)
			w.source = source
			w.start(skipCheckout + config)
			uuid := w.step("true", "")
			if w.passes(uuid).Acquires[0].JobToken || w.buildkite.Calls(standin.StackTokens) > 0 || w.ticketOf(uuid) != nil {
				t.Error("a job token was asked for, written or used")
			}
		})
	}
}
