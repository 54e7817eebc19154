package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

const allowAll = "gangs: true\nallowed-resources: [ConfigMap, Secret, PersistentVolumeClaim, Service, Deployment, StatefulSet, JobSet]\n"

var secondOfThree = map[string]string{"BUILDKITE_STEP_ID": "step", "BUILDKITE_PARALLEL_JOB": "1", "BUILDKITE_PARALLEL_JOB_COUNT": "3"}

func (g given) result(t *testing.T) Result {
	t.Helper()
	result, err := Job(g.input(t))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestGangMember(t *testing.T) {
	r := given{config: allowAll, plugin: "{gang: true, gangTopology: {key: zone, exclusive: true}}", env: secondOfThree}.render(t)
	gang := r.job.Labels[kubejob.GangLabel]
	equal(t, "its name", r.pod.Hostname+"."+r.pod.Subdomain, gang+"-1."+gang)
	hosts := fmt.Sprintf("SLIPWAY_GANG_HOSTS=%[1]s-0.%[1]s,%[1]s-1.%[1]s,%[1]s-2.%[1]s", gang)
	r.hasEnv("container-0", "SLIPWAY_GANG_RANK=1", "SLIPWAY_GANG_SIZE=3", hosts)
	together := r.pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	apart := r.pod.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	domain := []string{together.TopologyKey, apart.TopologyKey, together.LabelSelector.MatchExpressions[0].Values[0]}
	equal(t, "its domain", domain, []string{"zone", "zone", gang})

	in := given{config: allowAll, plugin: "gang: true", env: secondOfThree}.input(t)
	in.Job.Pipeline = "another"
	if mustRender(t, in).job.Labels[kubejob.GangLabel] == gang {
		t.Error("another pipeline's step has joined the gang")
	}
}

func TestObjectsAreTheJobsOwn(t *testing.T) {
	g := given{config: allowAll + "pod-spec-patch: {volumes: [{name: operators, configMap: {name: settings}}]}", plugin: `
podSpecPatch: {volumes: [{name: steps, configMap: {name: settings}}, {name: others, configMap: {name: shared}}]}
resources:
  - {kind: ConfigMap, metadata: {name: settings}}
  - {kind: Secret, metadata: {name: buildkite-agent-token}, data: {key: dmFsdWU=}}
  - {kind: Service, metadata: {name: db}, spec: {selector: {app: db}}}
  - kind: StatefulSet
    metadata: {name: db}
    spec:
      serviceName: db
      replicas: 2
      template:
        spec:
          containers: [{name: db, image: db, envFrom: [{secretRef: {name: buildkite-agent-token}}]}]
          topologySpreadConstraints: [{labelSelector: {matchLabels: {spread: db}}}]`}
	result := g.result(t)
	suffix := strings.TrimPrefix(result.Group.Objects[0].Meta().GetName(), "settings")

	r := g.render(t)
	volumes := map[string]string{}
	for _, v := range r.pod.Volumes {
		if v.ConfigMap != nil {
			volumes[v.Name] = v.ConfigMap.Name
		}
	}
	equal(t, "the volumes", volumes, map[string]string{"operators": "settings", "steps": "settings" + suffix, "others": "shared"})
	r.hasEnv("container-0", "SLIPWAY_SERVICE_DB=db"+suffix, "SLIPWAY_SECRET_BUILDKITE_AGENT_TOKEN=buildkite-agent-token-slipway"+suffix)
	if agent, _ := yaml.Marshal(r.container("agent").Env); strings.Contains(string(agent), suffix) {
		t.Errorf("the agent has one of the step's objects:\n%s", agent)
	}

	for i, want := range map[int][]string{
		1: {"key: dmFsdWU="},
		2: {"selector:\n    app: db\n    slipway.ci/owned-by: " + testUUID},
		3: {
			"serviceName: db" + suffix, "name: buildkite-agent-token-slipway" + suffix, "whenDeleted: Delete",
			testUUID + "\n            spread: db", "matchLabels:\n      app: db\n      slipway.ci/owned-by: " + testUUID,
		},
	} {
		text, _ := yaml.Marshal(result.Group.Objects[i].Copy().Unstructured())
		for _, part := range want {
			if !strings.Contains(string(text), part) || strings.Contains(string(text), kubejob.UUIDLabel) {
				t.Errorf("an object lacks %q, or has the UUID label:\n%s", part, text)
			}
		}
	}

	in := g.input(t)
	in.Attempt = 2
	if again, _ := Job(in); strings.HasSuffix(again.Group.Objects[0].Meta().GetName(), suffix) {
		t.Error("a second attempt has the names of the first")
	}
}

func TestGroupThatIsRefused(t *testing.T) {
	const pod = `{spec: {containers: [{name: c, image: i}]}}`
	for _, tc := range []struct {
		config, plugin, want string
		local                bool
	}{
		{"", "gang: true", "kubernetes.gang: this cluster does not run gangs", true},
		{allowAll, "gangTopology: zone", "kubernetes.gangTopology: only a gang", false},
		{allowAll, "{gang: true, gangTopology: a b}", "kubernetes.gangTopology.key", false},
		{"", "resources: [{kind: Secret, metadata: {name: a}}]", "resources[0].kind: this cluster does not allow a Secret", true},
		{
			"allowed-resources: [StatefulSet]",
			"resources: [{kind: StatefulSet, metadata: {name: a}, spec: {volumeClaimTemplates: [{}]}}]",
			"does not allow a PersistentVolumeClaim",
			true,
		},
		{allowAll, "resources: [{kind: PodGroup}]", "resources[0].kind: expected one of ConfigMap", false},
		{allowAll, "resources: [{kind: Secret, apiVersion: v2}]", "resources[0].apiVersion: expected v1", false},
		{allowAll, "resources: [{kind: Secret}]", "resources[0].metadata.name", false},
		{allowAll, "resources: [{kind: Secret, metadata: {name: a}}, {kind: Secret, metadata: {name: a}}]", "listed twice", false},
		{allowAll, "resources: [{kind: Secret, metadata: {name: a}, stringdate: {}}]", `the nearest valid key is "stringData"`, false},
		{allowAll, "resources: [{kind: Secret, metadata: {name: a}, data: {a: not base64}}]", "resources[0].data.a", false},
		{allowAll, "resources: [{kind: Secret, metadata: {name: a, namespace: kube-system}}]", "resources[0].metadata.namespace", false},
		{allowAll, "resources: [{kind: Secret, metadata: {name: a, finalizers: [a/b]}}]", "might outlive the job", false},
		{allowAll, "resources: [{kind: Secret, metadata: {name: a}, type: kubernetes.io/service-account-token}]", "resources[0].type", false},
		{
			allowAll,
			"resources: [{kind: Service, metadata: {name: a}, spec: {type: LoadBalancer, selector: {a: b}}}]",
			"resources[0].spec.type",
			false,
		},
		{
			allowAll,
			"resources: [{kind: Service, metadata: {name: a}, spec: {externalIPs: [192.0.2.1], selector: {a: b}}}]",
			"others' traffic",
			false,
		},
		{
			allowAll,
			"resources: [{kind: Deployment, metadata: {name: a}, spec: {template: {metadata: {labels: {buildkite.com/job-uuid: x}}}}}]",
			"Slipway sets this",
			false,
		},
		{
			allowAll,
			"resources: [{kind: Deployment, metadata: {name: a}, spec: {replicas: 2000000000, template: " + pod + "}}]",
			"can have 1000 pods",
			false,
		},
		{allowAll, "resources: [{kind: JobSet, metadata: {name: a}, spec: {managedBy: me}}]", "resources[0].spec.managedBy: unknown key", false},
		{
			allowAll,
			"resources: [{kind: JobSet, metadata: {name: a}, spec: {replicatedJobs: [{name: " + strings.Repeat("w", 50) + "}]}}]",
			"cannot be a pod's name",
			false,
		},
	} {
		_, err := Job(given{config: tc.config, plugin: tc.plugin, env: secondOfThree}.input(t))
		if err == nil || !strings.Contains(err.Error(), tc.want) || errors.Is(err, ErrNotOffered) != tc.local {
			t.Errorf("%s: got %v, want %q, and only on this cluster: %t", tc.plugin, err, tc.want, tc.local)
		}
	}
}

func TestBatchQueues(t *testing.T) {
	const config = `
warm-pods: [{}]
resource-classes: {gpu: {}}
tenants: [{name: ml, match: [{tags: [team=ml]}]}]
kueue: {queues: [{name: gpus, resource-class: gpu}], priority-classes: [{name: normal, min-priority: 0}]}
volcano: {queues: [{name: learning, tenant: ml}]}`
	for tags, want := range map[string]string{
		"a=b":                        "queue , class , scheduler , suspended false, lingers false, warm true",
		"team=ml":                    "queue , class , scheduler volcano, suspended false, lingers false, warm false",
		"team=ml resource_class=gpu": "queue gpus, class normal, scheduler , suspended true, lingers true, warm false",
	} {
		result := given{config: config, tags: strings.Fields(tags)}.result(t)
		job, pod := result.Job, result.Job.Spec.Template
		lingers := slices.Contains(pod.Spec.Containers[0].Command, "linger")
		got := fmt.Sprintf("queue %s, class %s, scheduler %s, suspended %t, lingers %t, warm %t",
			job.Labels[kubejob.KueueLabel], job.Labels[kueuePriorityLabel],
			pod.Spec.SchedulerName, job.Spec.Suspend != nil, lingers, result.Fit.Obstacle == "")
		equal(t, tags, got, want)
		equal(t, "the pod's queue", pod.Labels[kubejob.KueueLabel], "")
	}
}

func TestObjectPodOmitsFalseDoNotDisrupt(t *testing.T) {
	for value, expected := range map[string]string{"false": "", "true": "true"} {
		g := given{config: allowAll, plugin: fmt.Sprintf(`resources: [{kind: Deployment, metadata: {name: db}, spec: {template: {
  metadata: {annotations: {%s: %q}}, spec: {containers: [{name: db, image: db}]}}}}]`, kubejob.DoNotDisruptAnnotation, value)}
		equal(t, "do-not-disrupt", g.result(t).Group.Objects[0].Pods()[0].Template.Annotations[kubejob.DoNotDisruptAnnotation], expected)
	}
}
