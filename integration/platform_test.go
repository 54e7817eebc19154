package integration

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/slipway-ci/slipway/internal/buildkite/standin"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/image"
	"github.com/slipway-ci/slipway/internal/testenv/tool"
)

// asController is the config of a client with the name and the rights that the chart gives the controller.
func (w *world) asController() *rest.Config {
	config := rest.CopyConfig(w.cluster.Config)
	config.Impersonate.UserName = "system:serviceaccount:" + w.namespace + ":ci-slipway-controller"
	config.QPS = -1
	return config
}

// The sandbox enforces the permissions of owner references, as OpenShift does.
func TestTheRoleLetsARetriedMemberJoinItsGangsService(t *testing.T) {
	w := newControlPlaneWorld(t)
	w.helm("install", chart, w.account(), "--set=image=unused,replicas=0,config.gangs=true")
	var owners []metav1.OwnerReference
	for _, name := range []string{"first", "retry", "third"} {
		job := plainJob(name)
		job.Spec.Suspend = new(true)
		job, err := w.k8s.BatchV1().Jobs(w.namespace).Create(t.Context(), job, metav1.CreateOptions{})
		w.must(err)
		owners = append(owners, metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID})
	}
	client := objects.Client{Dynamic: dynamic.NewForConfigOrDie(w.asController()), Namespace: w.namespace}
	service := objects.GangService("gang", w.namespace)
	w.eventually("the Role is in effect", func() bool { return client.Create(t.Context(), service, owners[:1]) == nil })
	w.must(client.Create(t.Context(), service, owners[1:2]))

	// Without delete it is refused, which shows that the sandbox does enforce that.
	roles := w.k8s.RbacV1().Roles(w.namespace)
	patch := `{"rules": [{"apiGroups": [""], "resources": ["services"], "verbs": ["get", "create", "patch"]}]}`
	_, err := roles.Patch(t.Context(), "ci-slipway-controller", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.must(err)
	w.eventually("the smaller Role is in effect", func() bool {
		_, err := kubernetes.NewForConfigOrDie(w.asController()).BatchV1().Jobs(w.namespace).List(t.Context(), metav1.ListOptions{})
		return apierrors.IsForbidden(err)
	})
	w.contains("the error", fmt.Sprint(client.Create(t.Context(), service, owners[2:])), "cannot set an ownerRef")
}

func plainJob(name string) *batchv1.Job {
	spec := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: image.BusyBox}}}
	return &batchv1.Job{Name: name, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: spec}}}
}

func TestRenewalsDoNotQueueBehindOtherCalls(t *testing.T) {
	w := newWorld(t)
	// The built-in role lacks one right that the chart grants.
	templates := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"podtemplates"}, Verbs: []string{"get"}}
	admin := "--kubeconfig=" + w.user(append(w.builtInRole("admin"), templates)...)
	w.helm("install", chart, admin, w.account(), w.controllerImage(), "--set=replicas=1")
	w.awaitController("msg=Started")
	w.narrowPriorityLevel()

	stop := w.fillControllersQueues()
	w.awaitRenewals(10)
	stop()

	// As after a rollback, the pod may no longer use the other name. It keeps its Lease, but then does starve.
	w.must(w.k8s.RbacV1().RoleBindings(w.namespace).Delete(t.Context(), "ci-slipway-leader-election", metav1.DeleteOptions{}))
	w.awaitController("renewals queue with other calls")
	w.awaitRenewals(3)
	stop = w.fillControllersQueues()
	w.awaitController("Cannot reach the Lease")
	stop()

	w.helm("upgrade", chart, admin, "--reuse-values", "--set=config.leader-election-service-account=,config.max-in-flight=7")
	w.awaitController("max-in-flight=7")
	if calls := w.buildkite.Calls(standin.StackDeregister); calls > 0 {
		t.Errorf("the rollout deregistered the stack %d times", calls)
	}
}

// narrowPriorityLevel treats the namespace's accounts as the built-in level for service accounts does, but with three seats.
func (w *world) narrowPriorityLevel() {
	file := strings.TrimPrefix(w.values(fmt.Sprintf(`
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: %[1]s}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 1
    borrowingLimitPercent: 0
    limitResponse: {type: Queue, queuing: {queues: 128, handSize: 6, queueLengthLimit: 50}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: %[1]s}
spec:
  priorityLevelConfiguration: {name: %[1]s}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: %[1]s, name: "*"}}]
      resourceRules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"]}]
`, w.namespace)), "--values=")
	w.run("", w.tool(tool.Kubectl), "--kubeconfig", w.cluster.Kubeconfig, "create", "-f", file)
	w.Cleanup(func() {
		ctx, flowControl := context.WithoutCancel(w.Context()), w.k8s.FlowcontrolV1()
		w.must(flowControl.FlowSchemas().Delete(ctx, w.namespace, metav1.DeleteOptions{}))
		w.must(flowControl.PriorityLevelConfigurations().Delete(ctx, w.namespace, metav1.DeleteOptions{}))
	})
	w.webhook("jobs", func([]byte) *admissionv1.AdmissionResponse {
		time.Sleep(250 * time.Millisecond) // a slow webhook, which keeps each call in its seat
		return denial("no")
	})
}

// fillControllersQueues keeps creating Jobs in the controller's name, and returns once the API server turns some away.
func (w *world) fillControllersQueues() (stop func()) {
	const callers = 6*50 + 10 // a few more than its queues hold
	ctx, cancel := context.WithCancel(w.Context())
	client := kubernetes.NewForConfigOrDie(w.asController()).BatchV1().RESTClient()
	var calling sync.WaitGroup
	var full atomic.Bool
	for range callers {
		calling.Go(func() {
			for ctx.Err() == nil {
				err := client.Post().Namespace(w.namespace).Resource("jobs").Body(plainJob("load")).MaxRetries(0).Do(ctx).Error()
				if apierrors.IsTooManyRequests(err) {
					full.Store(true)
					time.Sleep(time.Second) // as its Retry-After asks
				}
			}
		})
	}
	w.eventually("the controller's queues are full", full.Load)
	return func() {
		cancel()
		calling.Wait()
	}
}

func (w *world) awaitRenewals(count int) {
	w.Helper()
	seen := sets.New[string]()
	w.eventually(fmt.Sprintf("the Lease is renewed %d times", count), func() bool {
		leases, err := w.k8s.CoordinationV1().Leases(w.namespace).List(w.Context(), metav1.ListOptions{})
		w.must(err)
		return seen.Insert(leases.Items[0].ResourceVersion).Len() > count
	})
}
