package integration

import (
	"context"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

func TestGangStartsTogetherAndFindsItsMembers(t *testing.T) {
	w := newWorld(t)
	wait, release := w.latch()
	w.mutatePods(func(pod *corev1.PodSpec) {
		if strings.HasSuffix(pod.Hostname, "-2") {
			blocker := corev1.Container{Name: "hold", Image: image.BusyBox, Command: []string{"sh", "-c", wait}}
			pod.InitContainers = append(pod.InitContainers, blocker)
		}
	})
	w.start(withGangs + "job-ttl: 1s")
	members := w.queueEach(inParallel(w.exampleStep("gang"), 3))
	for _, early := range members[:2] {
		w.awaitRunning(early, kubejob.AgentContainer)
		w.shows(early, "Waiting for member 2 of its gang")
	}
	w.noAgentCameFor(members...)

	release()
	for _, member := range members {
		w.passesOnJobToken(member, "hello from rank 0", "hello from rank 1", "hello from rank 2")
	}
	w.eventually("the gang's Service is gone", func() bool {
		services, err := w.k8s.CoreV1().Services(w.namespace).List(w.Context(), metav1.ListOptions{})
		w.must(err)
		return len(services.Items) == 0
	})
}

func TestGangFailsIfAMemberIsCancelledBeforeTheStart(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	w.start(w.config)
	members, _ := w.queueStalledGang(3)
	w.shows(members[0], "Waiting for member 2")
	w.buildkite.Cancel(members[1])
	w.failsFor(members[0], "GangBroken", "Member 1 of the gang", "canceled")
	w.failsFor(members[2], "GangBroken", "Member 1 of the gang", "canceled")
}

func TestGangRunsOnWithoutMembersThatEndAfterTheStart(t *testing.T) {
	w := newControlPlaneWorld(t)
	specs := w.gangSpecs(3, "")
	cancelled, failing, survivor := specs[0].UUID, specs[1].UUID, specs[2].UUID
	othersEnded, letSurvivorEnd := context.WithCancel(t.Context())
	defer letSurvivorEnd()
	w.start(withGangs + w.simulate(simnode.Options{Hold: func(ctx context.Context, pod *corev1.Pod) int {
		if kubejob.UUID(pod) == failing {
			return 1
		}
		select {
		case <-ctx.Done():
		case <-othersEnded.Done():
		}
		return 0
	}}))
	w.queueEach(specs)
	w.endsWith(failing, 1)
	w.awaitAllRunning(cancelled, survivor)
	w.buildkite.Cancel(cancelled)
	for _, ended := range []string{cancelled, failing} {
		w.eventually("the member's end has been dealt with", func() bool { return kubejob.Read(&w.jobsOf(ended)[0]).Outcome != "" })
	}

	letSurvivorEnd()
	w.passesOnce(survivor)
}

func TestGangMemberRetriedAloneKeepsItsName(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	w.start(w.config + "job-ttl: 0s") // so that no Job tells that the other has run
	members := w.queueGang(2, "")
	w.awaitAllRunning(members...)
	before := w.podsOf(members[1])[0].Spec
	w.finish(members[0])
	w.buildkite.Cancel(members[1])
	w.awaitState(members[1], standin.Canceled)

	retry := w.buildkite.Retry(members[1])
	w.awaitState(retry, standin.Running)
	if after := w.podsOf(retry)[0].Spec; after.Hostname != before.Hostname || after.Subdomain != before.Subdomain {
		t.Errorf("the retry is %s.%s, want %s.%s", after.Hostname, after.Subdomain, before.Hostname, before.Subdomain)
	}
	_, err := w.k8s.CoreV1().Services(w.namespace).Get(t.Context(), before.Subdomain, metav1.GetOptions{})
	w.must(err)
	w.finish(retry)
}

func TestGangTriesAgainIfAPodIsLostBeforeTheStart(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	w.start(w.config)
	members, release := w.queueStalledGang(3)
	w.shows(members[0], "Waiting for member 2")
	w.deletePod(w.awaitRunning(members[1], kubejob.AgentContainer))
	w.shows(members[0], "Back in line")
	w.shows(members[2], "Back in line")
	w.noAgentCameFor(members...)

	release()
	w.ranTogether(members...)
}

func TestGangLetsGoAtItsTimeoutAndTriesAgain(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	members, release := w.queueStalledGang(2)
	w.start(w.config + "gang-timeout: 4s")
	for _, member := range members {
		w.shows(member, "The gang did not assemble within 4s")
	}
	w.noAgentCameFor(members...)

	release()
	w.ranTogether(members...)
}

func TestGangMemberLostJustAfterTheStartIsReplacedAlone(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	tap, members := w.tap(), w.queueGang(2, "")
	tap.refuse(func(r *http.Request) bool { return isPodPatch(r) && strings.Contains(r.URL.Path, members[1]) })
	tap.start(w.config + "job-ttl: 0s\ngang-timeout: 20s")
	w.finish(members[0])
	w.awaitNothingLeft(members[0]) // so that only the lost member's own Job tells of the start
	w.eventually("its gate is to open", func() bool { return !kubejob.Read(&w.jobsOf(members[1])[0]).IsGateShut() })

	w.deletePod(w.podsOf(members[1])[0])
	w.shows(members[1], "Starting another pod")
	tap.refuse(nil)
	w.finish(members[1])
}
