package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/objects"
	"github.com/slipway-ci/slipway/internal/testenv/sandbox/simnode"
)

const (
	withResources = "allowed-resources: [ConfigMap, Service, Deployment]\n"

	siteManifest = "{kind: ConfigMap, metadata: {name: site}, data: {page: ours}}"
	webManifest  = "{kind: Service, metadata: {name: web}, spec: {clusterIP: None, selector: {app: web}}}"
)

// owning is the plugin of a step with these objects.
func owning(manifests ...string) string {
	return "resources: [" + strings.Join(manifests, ", ") + "]\n"
}

// simulatedDeployment has pods of one core each, on the world's simulated nodes.
func (w *world) simulatedDeployment(replicas int) string {
	return fmt.Sprintf(`{kind: Deployment, metadata: {name: web}, spec: {replicas: %d, template: {spec: {
  nodeSelector: {%[2]s: %[3]s}, tolerations: [{key: %[2]s, value: %[3]s}],
  containers: [{name: web, image: web, resources: {requests: {cpu: 1}}}]}}}}`, replicas, simnode.PoolKey, w.namespace)
}

// ownedBy lists a job's objects and all that they made, by resource.
func (w *world) ownedBy(uuid string) map[string][]metav1.PartialObjectMetadata {
	client, err := metadata.NewForConfig(w.cluster.Config)
	w.must(err)
	owned := map[string][]metav1.PartialObjectMetadata{}
	groups := map[string]string{"configmaps": "", "services": "", "pods": "", "deployments": "apps", "replicasets": "apps"}
	for resource, group := range groups {
		list, err := client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}).Namespace(w.namespace).
			List(w.Context(), metav1.ListOptions{LabelSelector: kubejob.OwnedByLabel + "=" + uuid + ",!" + kubejob.UUIDLabel})
		w.must(err)
		if len(list.Items) > 0 {
			owned[resource] = list.Items
		}
	}
	return owned
}

func (w *world) awaitNothingOwnedBy(uuid string) {
	w.Helper()
	w.eventually("the job's objects are gone", func() bool { return len(w.ownedBy(uuid)) == 0 })
}

func TestResourcesServeTheirStepAndGoWithIt(t *testing.T) {
	w := newWorld(t)
	w.start(withResources)
	wait, open := w.latch()
	step := w.exampleStep("resources")
	step.Command += "\n" + wait
	uuid := w.queue(step)
	w.shows(uuid, "hello from the job's own server")

	owned, job := w.ownedBy(uuid), w.jobsOf(uuid)[0]
	kinds := map[string]bool{"configmaps": true, "services": true, "deployments": true, "replicasets": false, "pods": false}
	for resource, isTheJobs := range kinds {
		if len(owned[resource]) != 1 {
			t.Fatalf("%d %s have the job's owned-by label and no job-uuid, want 1", len(owned[resource]), resource)
		}
		if owners := owned[resource][0].OwnerReferences; isTheJobs && (len(owners) != 1 || owners[0].UID != job.UID) {
			t.Errorf("the owners of its %s are %v, want its Job", resource, owners)
		}
	}
	open()
	w.passesOnce(uuid)
	w.awaitNothingOwnedBy(uuid)
}

func TestResourcesWithAnImageThatCannotBePulled(t *testing.T) {
	w := newWorld(t)
	w.start(impatient + withResources)
	const db = `{kind: Deployment, metadata: {name: db}, spec: {template: {spec: {containers: [{name: db, image: "example.com/never:1"}]}}}}`
	uuid := w.step("true", owning(db))
	w.failsFor(uuid, "ImagePull", "Pod db-", "of the step's resources", "example.com/never:1")
	w.awaitNothingOwnedBy(uuid)
}

func TestResourcesAreCreatedAllOrNone(t *testing.T) {
	w := newPausedWorld(t)
	w.start(w.addNodes(simnode.Options{}) + withResources)
	const badService = "{kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 70000}]}}"
	uuid := w.step("true", owning(siteManifest, w.simulatedDeployment(1), badService))
	w.failsFor(uuid, "Rejected", "Service/web-", "70000")
	w.awaitNothingOwnedBy(uuid)
}

func TestResourcesLeaveAnExistingObjectAlone(t *testing.T) {
	w := newPausedWorld(t)
	config, configMaps := w.addNodes(simnode.Options{})+withResources, w.k8s.CoreV1().ConfigMaps(w.namespace)
	uuid := w.step("true", owning(siteManifest))
	firstAttempt, problems := objects.Read([]json.RawMessage{[]byte(`{"kind": "ConfigMap", "metadata": {"name": "site"}}`)},
		&api.Config{AllowedResources: []string{"ConfigMap"}}, uuid, 1)
	w.must(problems.Err())
	sameName := &corev1.ConfigMap{Name: firstAttempt.Objects[0].Meta().GetName()}
	theirs, err := configMaps.Create(t.Context(), sameName, metav1.CreateOptions{})
	w.must(err)

	w.start(config)
	w.shows(uuid, "an object of that name exists already")
	w.finish(uuid)
	w.awaitNothingOwnedBy(uuid)
	after, err := configMaps.Get(t.Context(), theirs.Name, metav1.GetOptions{})
	w.must(err)
	if after.ResourceVersion != theirs.ResourceVersion {
		t.Errorf("the ConfigMap was changed: %v", after)
	}
}

func TestResourcesGoAfterACrashHalfwayThroughCreatingThem(t *testing.T) {
	w := newPausedWorld(t)
	config, tap := w.addNodes(simnode.Options{})+withResources, w.tap()
	tap.refuse(func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/services")
	})
	first := tap.start(config)
	uuid := w.step("true", owning(siteManifest, webManifest))
	w.eventually("the first object exists", func() bool { return len(w.ownedBy(uuid)["configmaps"]) == 1 })
	first.kill()
	orphan := w.ownedBy(uuid)["configmaps"][0]

	w.start(config)
	w.awaitAllRunning(uuid)
	if owned := w.ownedBy(uuid); len(owned["services"]) != 1 || len(owned["configmaps"]) != 1 || owned["configmaps"][0].UID == orphan.UID {
		t.Errorf("the job runs with %v, want one new object of each kind", owned)
	}
	w.finish(uuid)
	w.awaitNothingOwnedBy(uuid)
}

func TestResourcesAreChargedToTheTenant(t *testing.T) {
	w := newPausedWorld(t)
	awaitMetrics := w.startMeasured(w.addNodes(simnode.Options{}) + withResources + "tenants: [{name: web, match: [web], quota: {cpu: 3}}]")
	w.failsWithoutAJob(w.stepIn("web", needsCores(1)+owning(w.simulatedDeployment(3))), "4 of cpu", "tenant web")

	owner := w.runningIn("web", needsCores(1)+owning(w.simulatedDeployment(2)))
	next := w.stepIn("web", needsCores(1))
	w.waitsInBuildkite(next, "Waiting for quota: tenant web")
	awaitMetrics(`slipway_tenant_usage{resource="cpu",tenant="web"} 3`, `slipway_tenant_usage{resource="jobs",tenant="web"} 1`)
	w.finish(owner, next)
}

func TestResourcesOfAKindThatIsNotOffered(t *testing.T) {
	w := newPausedWorld(t)
	w.start(w.addNodes(simnode.Options{}) + "allowed-resources: [JobSet]")
	w.failsWithoutAJob(w.step("true", owning(siteManifest)), "ConfigMap", "allowed-resources")

	if _, err := w.k8s.Discovery().ServerResourcesForGroupVersion("jobset.x-k8s.io/v1alpha2"); err == nil {
		t.Skip("this cluster has JobSet's CRD")
	}
	fleet := w.step("true", owning(`{kind: JobSet, metadata: {name: fleet}, spec: {replicatedJobs: [
  {name: workers, template: {spec: {template: {spec: {containers: [{name: worker, image: worker}]}}}}}]}}`))
	w.failsFor(fleet, "NotOffered", "JobSet/fleet-", "does not have its CRD")
}

func TestResourcesAndGangsUnderTheChartsRole(t *testing.T) {
	w := newWorld(t)
	w.helm("install", chart, w.account(), w.controllerImage(), w.values("replicas: 1\nconfig: {gangs: true, "+withResources+"}"))
	members, owner := w.queueGang(2, "checkout: {skip: true}"), w.queue(w.exampleStep("resources"))
	w.passesOnce(append(members, owner)...)
	w.awaitNothingOwnedBy(owner)
}
