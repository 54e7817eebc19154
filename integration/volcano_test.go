package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"uuid"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

const (
	throughVolcano = skipCheckout + "gangs: true\njob-cancel-checker-poll-interval: 1s\nvolcano: {queues: [ci]}\n"
	smallRequests  = "podSpecPatch: {containers: [{name: container-0, resources: {requests: {cpu: 10m, memory: 8Mi}}}]}\n"
)

// TestVolcano plays the scheduler. `go generate -C tools/controller-gen` rewrites the CRD.
func TestVolcano(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.refusesToStart("volcano", "podgroups.scheduling.volcano.sh")
	w.installCRDs("testdata/volcano")

	t.Run("a job has a group", func(t *testing.T) { volcanoGroupsAJob(newControlPlaneWorld(t)) })
	t.Run("a gang has one group", func(t *testing.T) { volcanoGroupsAGang(newControlPlaneWorld(t)) })
	t.Run("waits are explained", func(t *testing.T) { volcanoExplainsWaits(newWorld(t)) })
	t.Run("preemption is explained", func(t *testing.T) { volcanoExplainsPreemption(newWorld(t)) })
}

func volcanoGroupsAJob(w *world) {
	w.start(throughVolcano)
	job := w.step("true", smallRequests)
	w.isVolcanoGroup("{queue: ci, minMember: 1, minResources: {cpu: 10m, memory: 8Mi, pods: '1'}}", job)
	w.buildkite.Cancel(job)
	w.awaitNoPodGroup()
}

func volcanoGroupsAGang(w *world) {
	// As Volcano's own webhook does.
	w.webhook("pods", func(object []byte) *admissionv1.AdmissionResponse {
		var pod corev1.Pod
		w.must(json.Unmarshal(object, &pod))
		groups := dynamic.NewForConfigOrDie(w.cluster.Config).Resource(objects.PodGroupKind.Resource).Namespace(w.namespace)
		if _, err := groups.Get(w.Context(), pod.Annotations[objects.GroupAnnotation], metav1.GetOptions{}); err != nil {
			w.Errorf("a pod came before its PodGroup: %v", err)
			return denial(err.Error())
		}
		return &admissionv1.AdmissionResponse{Allowed: true}
	})
	w.start(throughVolcano)
	step, members := uuid.New().String(), make([]string, 3)
	for rank := range members {
		members[rank] = w.queue(standin.JobSpec{
			Command: "true", Plugins: w.plugins(smallRequests + "gang: true"),
			BuildNumber: 1, StepUUID: step, ParallelIndex: rank, ParallelCount: len(members),
		})
	}
	w.isVolcanoGroup("{queue: ci, minMember: 3, minResources: {cpu: 30m, memory: 24Mi, pods: '3'}}", members...)

	// The rest could never reach minMember.
	w.buildkite.Cancel(members[1])
	w.endsWith(members[0], -1)
	w.endsWith(members[2], -1)
	w.awaitNoPodGroup()
}

func volcanoExplainsWaits(w *world) {
	w.start(throughVolcano)
	job := w.step("true", "")
	w.shows(job, "Waiting for Volcano to take up the job.")
	w.setGroupUnschedulable("Pending", "queue resource quota insufficient")
	w.shows(job, "Waiting in Volcano's queue: queue resource quota insufficient.")
	w.setGroupUnschedulable("Inqueue", "1/1 tasks in gang unschedulable")
	w.shows(job, "Waiting for Volcano to place the job: 1/1 tasks in gang unschedulable.")

	w.bindAsVolcano(job)
	w.passesOnce(job)
	w.awaitNoPodGroup()
}

func volcanoExplainsPreemption(w *world) {
	w.start(throughVolcano)
	job := w.step("echo started-$((1+1)); sleep 9999", "")
	pod := w.bindAsVolcano(job)
	w.shows(job, "started-2")

	// Without its time the condition counts as stale, and Kubernetes resets it.
	target := fmt.Sprintf(`{"status": {"conditions": [{"type": "DisruptionTarget", "status": "True", "lastTransitionTime": %q,
		"reason": "PreemptionByScheduler", "message": "reclaimed for queue research"}]}}`, time.Now().UTC().Format(time.RFC3339))
	pods := w.k8s.CoreV1().Pods(w.namespace)
	_, err := pods.Patch(w.Context(), pod.Name, types.StrategicMergePatchType, []byte(target), metav1.PatchOptions{}, "status")
	w.must(err)
	w.deletePod(pod)
	w.isCutShort(job, "Preempted", "by volcano: reclaimed for queue research.")
	w.awaitNoPodGroup()
}

// isVolcanoGroup checks the spec of the only PodGroup, and that it has these jobs.
func (w *world) isVolcanoGroup(spec string, jobs ...string) {
	w.Helper()
	group := w.awaitCustom(objects.PodGroupKind)
	var want any
	w.must(yaml.Unmarshal([]byte(spec), &want))
	if got := group.Object["spec"]; fmt.Sprint(got) != fmt.Sprint(want) {
		w.Errorf("the PodGroup's spec is %v, want %v", got, want)
	}
	for _, job := range jobs {
		pod := w.awaitPodForVolcano(job)
		if name := pod.Annotations["scheduling.k8s.io/group-name"]; pod.Spec.SchedulerName != "volcano" || name != group.GetName() {
			w.Errorf("the pod has scheduler %q and group %q, want volcano and %q", pod.Spec.SchedulerName, name, group.GetName())
		}
		if owners := fmt.Sprint(group.GetOwnerReferences()); !strings.Contains(owners, string(metav1.GetControllerOf(&pod).UID)) {
			w.Errorf("the Job of %s is not among the PodGroup's owners: %s", pod.Name, owners)
		}
	}
}

func (w *world) awaitPodForVolcano(job string) corev1.Pod {
	w.Helper()
	var pods []corev1.Pod
	w.eventually("the job has a pod", func() bool {
		pods = w.podsOf(job)
		return len(pods) == 1
	})
	return pods[0]
}

func (w *world) setGroupUnschedulable(phase, message string) {
	w.Helper()
	w.patchCustom(objects.PodGroupKind, fmt.Sprintf(
		`status: {phase: %s, conditions: [{type: Unschedulable, status: "True", reason: NotEnoughResources, message: %q}]}`, phase, message))
}

// bindAsVolcano puts a job's pod on the real node. Like Volcano, it leaves the group's conditions as they were.
func (w *world) bindAsVolcano(job string) corev1.Pod {
	w.Helper()
	nodes, err := w.k8s.CoreV1().Nodes().List(w.Context(), metav1.ListOptions{LabelSelector: "!" + simnode.PoolKey})
	w.must(err)
	pod := w.awaitPodForVolcano(job)
	node := corev1.ObjectReference{Kind: "Node", Name: nodes.Items[0].Name}
	binding := &corev1.Binding{Name: pod.Name, Target: node}
	w.must(w.k8s.CoreV1().Pods(w.namespace).Bind(w.Context(), binding, metav1.CreateOptions{}))
	w.patchCustom(objects.PodGroupKind, "status: {phase: Running}")
	return pod
}

func (w *world) awaitNoPodGroup() {
	w.Helper()
	w.eventually("the PodGroup is gone", func() bool { return len(w.listCustom(objects.PodGroupKind)) == 0 })
}
