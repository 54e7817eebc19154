package integration

import (
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

func TestGangsThatEachGetPartOfTheNodesBothFinish(t *testing.T) {
	w := newGangWorld(t, simnode.Options{Nodes: 2, Capacity: cores(1)})
	var seen sync.Map
	w.mutatePods(func(pod *corev1.PodSpec) { // so that each gang's first member gets a node
		if _, again := seen.LoadOrStore(pod.Hostname, true); !again && strings.HasSuffix(pod.Hostname, "-1") {
			pod.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/later"}}
		}
	})
	w.start(w.config + "gang-timeout: 1h")
	older := w.queueGang(2, needsCores(1))
	w.awaitRunning(older[0], kubejob.AgentContainer)
	younger := w.queueGang(2, needsCores(1))
	w.awaitRunning(younger[0], kubejob.AgentContainer)
	w.letSchedule(older[1])
	w.letSchedule(younger[1])

	w.shows(younger[0], "gave it up to one that has waited longer")
	w.ranTogether(older...)
	w.ranTogether(younger...)
	if groups := w.groupsOf(older[0]); len(groups) != 1 {
		t.Errorf("the older gang had %d tries, want it to keep its node", len(groups))
	}
}

func (w *world) letSchedule(uuid string) {
	w.eventually("the job has a pod", func() bool { return len(w.podsOf(uuid)) > 0 })
	_, err := w.k8s.CoreV1().Pods(w.namespace).
		Patch(w.Context(), w.podsOf(uuid)[0].Name, types.MergePatchType, []byte(`{"spec": {"schedulingGates": null}}`), metav1.PatchOptions{})
	w.must(err)
}

func TestGangTopologyKeepsMembersInOneDomain(t *testing.T) {
	w := newGangWorld(t, simnode.Options{Nodes: 3, Capacity: cores(3)}) // over which they would be spread
	w.start(w.config)
	members := w.queueGang(3, needsCores(1)+"gangTopology: "+corev1.LabelHostname)
	w.ranTogether(members...)
	for _, member := range members[1:] {
		if node, want := w.podsOf(member)[0].Spec.NodeName, w.podsOf(members[0])[0].Spec.NodeName; node != want {
			t.Errorf("a member ran on %s, and the first on %s", node, want)
		}
	}
}

func TestGangTopologyCanBeExclusive(t *testing.T) {
	w := newGangWorld(t, simnode.Options{})
	w.start(w.config)
	earlier := w.runningIn("web", "")
	members := w.queueGang(2, "gangTopology: {exclusive: true, key: "+corev1.LabelHostname+"}")
	w.shows(members[0], "anti-affinity")
	w.finish(earlier)
	w.awaitAllRunning(members...)

	later := w.stepIn("web", "")
	w.shows(later, "anti-affinity")
	w.finish(members...)
	w.awaitState(later, standin.Running)
}
