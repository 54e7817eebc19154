package charts

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/app/config"
)

const (
	deployment = "Deployment home/ci-slipway"
	configMap  = "ConfigMap home/ci-slipway-config"
	secret     = "Secret home/ci-slipway-secrets"
	role       = "Role home/ci-slipway-controller"
	budget     = "PodDisruptionBudget home/ci-slipway"

	pod        = ".spec.template.spec"
	controller = pod + ".containers[0]"
)

func TestObjects(t *testing.T) {
	for name, test := range map[string]struct {
		values string
		more   []string // beside the Deployment, its ConfigMap and its ServiceAccount
	}{
		"default":         {"", []string{budget, secret, role, "RoleBinding home/ci-slipway"}},
		"unknown values":  {"{global: {a: 1}, somethingElse: true}", []string{budget, secret, role, "RoleBinding home/ci-slipway"}},
		"existing Secret": {"{agentToken: null, agentStackSecret: mine}", []string{budget, role, "RoleBinding home/ci-slipway"}},
		"Jobs elsewhere": {"config: {namespace: jobs}",
			[]string{budget, secret, "Secret jobs/ci-slipway-secrets", "Role jobs/ci-slipway-controller", "RoleBinding jobs/ci-slipway"}},
		"monitoring": {"monitoring: {namespace: watch, podMonitor: {deploy: true}, deployGrafanaDashboard: true}",
			[]string{budget, secret, role, "RoleBinding home/ci-slipway", "PodMonitor watch/ci-slipway-podmonitor",
				"ConfigMap watch/ci-slipway-grafana-dashboard"}},
		"one replica": {"replicas: 1", []string{secret, role, "RoleBinding home/ci-slipway"}},
		"no election": {"config: {leader-election: false}", []string{secret, role, "RoleBinding home/ci-slipway"}},
		"no budget":   {"podDisruptionBudget: {deploy: false}", []string{secret, role, "RoleBinding home/ci-slipway"}},
		"no account for the election": {`config: {leader-election-service-account: ""}`,
			[]string{budget, secret, role, "RoleBinding home/ci-slipway"}},
		"no defaults": {"{podDisruptionBudget: null, config: null, monitoring: null, proxy: null, privateCA: null, " +
			"labels: null, nodeSelector: null, controllerEnv: null, resources: null}",
			[]string{budget, secret, role, "RoleBinding home/ci-slipway"}},
	} {
		t.Run(name, func(t *testing.T) {
			want := slices.Concat(test.more, []string{deployment, configMap, "ServiceAccount home/ci-slipway-controller"})
			if name == "Jobs elsewhere" {
				want = append(want, "NetworkPolicy jobs/ci-slipway-jobs-ingress", "NetworkPolicy jobs/ci-slipway-forks-egress")
			} else {
				want = append(want, ingressPolicy, egressPolicy)
			}
			switch name {
			case "no election", "no account for the election":
			case "Jobs elsewhere":
				want = append(want, "Role jobs/ci-slipway-leader-election", "RoleBinding jobs/ci-slipway-leader-election")
			default:
				want = append(want, "Role home/ci-slipway-leader-election", "RoleBinding home/ci-slipway-leader-election")
			}
			slices.Sort(want)
			if diff := cmp.Diff(want, slices.Sorted(maps.Keys(release{values: test.values}.render(t)))); diff != "" {
				t.Errorf("objects (-want +got):\n%s", diff)
			}
		})
	}
}

func TestFullName(t *testing.T) {
	for want, r := range map[string]release{
		"my-slipway-1":          {name: "my-slipway-1"},
		"ci-agent-stack-k8s":    {values: "nameOverride: agent-stack-k8s"},
		"agent-stack-k8s":       {name: "agent-stack-k8s", values: "nameOverride: agent-stack-k8s"},
		"123":                   {values: `{nameOverride: ignored, fullnameOverride: "123"}`},
		strings.Repeat("a", 62): {values: "fullnameOverride: " + strings.Repeat("a", 62) + "-cut"},
	} {
		if got := r.render(t).at(t, "Deployment home/"+want, ".spec.selector"); got != `{"matchLabels":{"app":"`+want+`"}}` {
			t.Errorf("%+v: the selector is %s, want only app: %s", r, got, want)
		}
	}
}

func TestValuesReachTheirFields(t *testing.T) {
	const (
		podMonitor       = "PodMonitor home/ci-slipway-podmonitor"
		defaultResources = "jobs pods events namespaces podtemplates secrets pods networkpolicies leases serviceaccounts pods/log secrets"
		secretRule       = `.rules[?(@.resources[0]=="secrets")].resourceNames`
	)
	type field struct{ object, path, want string }
	for values, fields := range map[string][]field{
		"": {
			{role, ".rules[*].resources[*]", defaultResources},
			{deployment, controller + ".env[*].name", "AGENT_TOKEN_FILE BUILDKITE_TOKEN_FILE CONFIG STATUS_HOST"},
			{deployment, ".spec['replicas','strategy']", `2 {"rollingUpdate":{"maxSurge":1,"maxUnavailable":0},"type":"RollingUpdate"}`},
			{deployment, controller + "['livenessProbe','readinessProbe'].httpGet",
				`{"path":"/healthz","port":8081} {"path":"/readyz","port":8081}`},
			{deployment, pod + ".topologySpreadConstraints[*].topologyKey", "kubernetes.io/hostname topology.kubernetes.io/zone"},
			{budget, ".spec.selector", `{"matchLabels":{"app":"ci-slipway"}}`},
			{deployment, controller + ".ports", `[{"containerPort":9216,"name":"metrics"},{"containerPort":8082,"name":"status"}]`},
			{deployment, pod + ".enableServiceLinks", "false"},
		},
		"config: {prohibit-kubernetes-plugin: true, prometheus-port: 0, status-port: 0, restrict-fork-egress: false, " +
			"leader-election: false, measure-usage: false, failure-log-lines: 0, source: graphql}": {
			{role, ".rules[*].resources[*]", "jobs pods events namespaces"},
			{deployment, controller + ".ports", ""},
		},
		"config: {warm-pods: [count: 1], failure-log-lines: 0, enable-job-acquisition-tokens: false}": {
			{role, `.rules[?(@.resources[0]=="secrets")].verbs`, `["create","delete"]`},
			{role, `.rules[?(@.resources[0]=="pods")].verbs[*]`, "list watch create delete patch"},
			{role, `.rules[?(@.resources[0]=="configmaps")]['resources','verbs']`,
				`["configmaps","persistentvolumeclaims","pods","secrets","serviceaccounts"] ["get"]`},
		},
		"config: {gangs: true, failure-log-lines: 0}": {
			{role, `.rules[?(@.resources[0]=="secrets")].verbs[*]`, "create patch delete"},
			{role, `.rules[?(@.resources[0]=="services")].verbs[*]`, "get create patch delete"},
		},
		"config: {namespace: jobs}": {
			{"Role jobs/ci-slipway-controller", `.rules[?(@.verbs[0]=="impersonate")].resourceNames`, `["ci-slipway-leader-election"]`},
			{"RoleBinding jobs/ci-slipway-leader-election", ".subjects[0]['namespace','name']", "jobs ci-slipway-leader-election"},
		},
		`config: {leader-election: "no", health-port: 0}`: {
			{role, ".rules[*].resources[*]", "jobs pods events namespaces podtemplates secrets pods networkpolicies leases pods/log secrets"},
			{deployment, ".spec['replicas','strategy']", `1 {"type":"Recreate"}`},
			{deployment, controller + "['livenessProbe','readinessProbe']", ""},
		},
		"{replicas: 0, topologySpreadConstraints: [topologyKey: rack]}": {
			{deployment, ".spec.replicas", "0"},
			{deployment, pod + ".topologySpreadConstraints[*].topologyKey", "rack"},
		},
		"controllerEnv: [{name: BUILDKITE_AGENT_TOKEN, value: a}, {name: BUILDKITE_TOKEN, value: b}]": {
			{deployment, controller + ".env[*].name", "CONFIG STATUS_HOST BUILDKITE_AGENT_TOKEN BUILDKITE_TOKEN"},
		},
		"config: {agent-token-file: /a, buildkite-token-file: /b}": {{deployment, controller + ".env[*].name", "CONFIG STATUS_HOST"}},
		`config: {prohibit-kubernetes-plugin: "false", prometheus-port: "80"}`: {
			{role, ".rules[*].resources[*]", defaultResources},
			{deployment, controller + ".ports[0].containerPort", "80"},
		},
		"config: {failure-log-lines: 0, agent-token-secret: other}":                           {{role, secretRule, `["other"]`}},
		"config: {failure-log-lines: 0, agent-token-secret: other, agent-token-file: /token}": {{role, secretRule, ""}},
		"{agentStackSecret: mine, config: {failure-log-lines: 0}}": {
			{role, secretRule, ""}, {deployment, controller + ".envFrom[*].secretRef.name", "mine"},
		},
		"{agentStackSecret: mine, config: {failure-log-lines: 0, namespace: jobs}}": {
			{"Role jobs/ci-slipway-controller", secretRule, `["mine"]`},
		},
		`{agentToken: "a\n", graphqlToken: b, config: {namespace: jobs}}`: {
			{secret, ".data", `{"BUILDKITE_AGENT_TOKEN":"YQ==","BUILDKITE_TOKEN":"Yg=="}`},
			{"Secret jobs/ci-slipway-secrets", ".data", `{"BUILDKITE_AGENT_TOKEN":"YQ=="}`},
		},
		"{secretsMetadata: {name: no1, namespace: no2, labels: {a: b}}, serviceAccountMetadata: {annotations: {c: d}}}": {
			{secret, ".metadata.labels.a", "b"},
			{role, ".metadata.annotations.c", "d"},
			{"ServiceAccount home/ci-slipway-controller", ".metadata.annotations.c", "d"},
		},
		"{labels: {app: other, a: b}, annotations: {c: d}, nodeSelector: {e: f}, tolerations: [{key: g}], priorityClassName: h}": {
			{deployment, ".spec.template.metadata.labels", `{"a":"b","app":"ci-slipway","slipway.ci/release":"ci"}`},
			{deployment, ".spec.template.metadata.annotations.c", "d"},
			{deployment, pod + ".nodeSelector", `{"e":"f","kubernetes.io/os":"linux"}`},
			{deployment, pod + ".tolerations[0].key", "g"},
			{deployment, pod + ".priorityClassName", "h"},
		},
		"{affinity: {nodeAffinity: {}}, imagePullSecrets: [name: a], imagePullPolicy: Never, resources: {limits: {memory: 1073741824}}}": {
			{deployment, pod + ".affinity", `{"nodeAffinity":{}}`},
			{deployment, pod + ".imagePullSecrets[0].name", "a"},
			{deployment, controller + ".imagePullPolicy", "Never"},
			{deployment, controller + ".resources.limits.memory", "1073741824"},
		},
		"{extraVolumes: [name: a], extraVolumeMounts: [{name: a, mountPath: /a}], privateCA: {configMap: ca}}": {
			{deployment, pod + ".volumes[*].name", "config tokens private-ca a"},
			{deployment, controller + ".volumeMounts[*].name", "config tokens private-ca a"},
		},
		"{proxy: {url: a, noProxy: b}, controllerEnv: [{name: HTTP_PROXY, value: mine}]}": {
			{deployment, controller + ".env[*].name", "AGENT_TOKEN_FILE BUILDKITE_TOKEN_FILE CONFIG HTTPS_PROXY NO_PROXY STATUS_HOST HTTP_PROXY"},
			{deployment, controller + ".env[*].value", "/etc/tokens/agent /etc/tokens/api /etc/config.yaml a $(KUBERNETES_SERVICE_HOST),b mine"},
		},
		"monitoring: {podMonitor: {deploy: true, scrapeInterval: 5s, labels: {release: prometheus}}}": {
			{podMonitor, ".metadata.labels['app','release']", "ci-slipway prometheus"},
			{podMonitor, ".spec", `{"jobLabel":"app","namespaceSelector":{"matchNames":["home"]},` +
				`"podMetricsEndpoints":[{"interval":"5s","port":"metrics"}],"selector":{"matchLabels":{"app":"ci-slipway"}}}`},
		},
	} {
		rendered := release{values: values}.render(t)
		for _, f := range fields {
			if got := rendered.at(t, f.object, f.path); got != f.want {
				t.Errorf("with %s, %s has %s = %s, want %s", values, f.object, f.path, got, f.want)
			}
		}
	}
}

func TestAFeatureGetsOnlyThePermissionsThatItUses(t *testing.T) {
	const (
		always         = "jobs pods events namespaces"
		clusterRole    = "ClusterRole /home:ci-slipway-controller"
		clusterBinding = "ClusterRoleBinding /home:ci-slipway-controller"
	)
	for settings, want := range map[string]struct{ inNamespace, inCluster string }{
		"tenants: [{name: a, weight: 2, quota: {}}]":     {"", ""},
		"flavors: [name: a]":                             {" limitranges", ""},
		"gangs: false, kueue: {}, volcano: null":         {"", ""},
		"gangs: true":                                    {" pods services networkpolicies", ""},
		"gangs: true, isolate-ingress: false":            {" pods services", ""},
		"restrict-fork-egress: true":                     {" pods networkpolicies", ""},
		"allowed-resources: [Secret, JobSet]":            {" pods networkpolicies jobsets secrets", ""},
		"kueue: {queues: [a]}":                           {" workloads", ""},
		"volcano: {queues: [a]}":                         {" podgroups", ""},
		"caches: {}":                                     {" persistentvolumeclaims", ""},
		"measure-usage: true":                            {" leases", ""},
		"measure-usage: true, right-size: {mode: apply}": {" limitranges leases", ""},
		"caches: null":                                   {"", ""},
		"capacity: quotas":                               {" limitranges resourcequotas", ""},
		"tenants: [name: a, {name: b, quota: {cpu: 1}}]": {" limitranges", "runtimeclasses"},
		"flavors: [{name: a, quota: {cpu: 1}}]":          {" limitranges", "runtimeclasses"},
		"capacity-gate: {}":                              {"", ""},
		"capacity-gate: {cpu: 2, memory: 4Gi}":           {" limitranges", "runtimeclasses nodes pods"},
		"capacity-gate: {node-selector: {pool: ci}}":     {" limitranges", "runtimeclasses nodes pods"},
		"capacity: nodes": {" limitranges resourcequotas persistentvolumeclaims",
			"runtimeclasses nodes pods persistentvolumes"},
	} {
		// Helm would split a temporary file's path at a comma.
		t.Run(strings.ReplaceAll(settings, ",", ""), func(t *testing.T) {
			if !strings.Contains(settings, "measure-usage") {
				settings += ", measure-usage: false"
			}
			rendered := release{values: "networkPolicy: {egress: false}\n" +
				"config: {namespace: jobs, prohibit-kubernetes-plugin: true, leader-election: false, status-port: 0, " +
				"failure-log-lines: 0, enable-job-acquisition-tokens: false, " + settings + "}"}.render(t)
			if got := rendered.at(t, "Role jobs/ci-slipway-controller", ".rules[*].resources[*]"); got != always+want.inNamespace {
				t.Errorf("the Role has %q, want %q", got, always+want.inNamespace)
			}
			if want.inCluster == "" {
				if rendered[clusterRole] != nil || rendered[clusterBinding] != nil {
					t.Error("there is a ClusterRole or a binding for one")
				}
				return
			}
			if got := rendered.at(t, clusterRole, ".rules[*].resources[*]"); got != want.inCluster {
				t.Errorf("the ClusterRole has %q, want %q", got, want.inCluster)
			}
			bound := rendered.at(t, clusterBinding, ".roleRef.name") + " " + rendered.at(t, clusterBinding, ".subjects[0]['namespace','name']")
			if bound != "home:ci-slipway-controller home ci-slipway-controller" {
				t.Errorf("the binding joins %s", bound)
			}
		})
	}
}

func TestControllerReadsTheConfigAsWritten(t *testing.T) {
	for values, change := range map[string]func(*api.Config){
		"":                   func(*api.Config) {},
		"config: {id: null}": func(*api.Config) {},
		`config: {id: "", max-in-flight: 0, enable-completion-watcher: false, prometheus-port: 0}`: func(c *api.Config) {
			c.ID, c.MaxInFlight, c.EnableCompletionWatcher, c.PrometheusPort = "", 0, false, 0
		},
		"config: {work-queue-limit: 20000000, job-ttl: 86400000000000}": func(c *api.Config) {
			c.WorkQueueLimit, c.JobTTL = 20000000, 24*time.Hour
		},
		`config: {queue: "1e3", default-metadata: {annotations: {a: "{{ .Release.Name }}\n---\nb: c\n", d: "on"}}}`: func(c *api.Config) {
			c.Queue, c.DefaultMetadata.Annotations = "1e3", map[string]string{"a": "{{ .Release.Name }}\n---\nb: c\n", "d": "on"}
		},
	} {
		want := api.DefaultConfig()
		want.ID, want.Namespace, want.AgentTokenSecret, want.PrometheusPort = "ci-slipway", "home", "ci-slipway-secrets", 9216
		want.StatusPort, want.LeaderElectionServiceAccount = 8082, "ci-slipway-leader-election"
		want.HealthPort, want.TokenSecrets, want.ControllerServiceAccount = 8081, []string{"ci-slipway-secrets"}, "ci-slipway-controller"
		want.TokenConfigMaps, want.RestrictForkEgress = []string{"ci-slipway-config"}, true
		change(&want)
		got, warnings, err := config.Load(writeFile(t, release{values: values}.render(t).at(t, configMap, `.data.config\.yaml`)))
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" || len(warnings) > 0 {
			t.Errorf("with %s: warnings %q, config (-want +got):\n%s", values, warnings, diff)
		}
	}
}

func TestOnlyAChangeRollsThePod(t *testing.T) {
	template := func(values string) string {
		return release{values: values}.render(t).at(t, deployment, ".spec.template")
	}
	before := template("")
	for values, want := range map[string]bool{"": false, "agentToken: new": false, "graphqlToken: new": true, "config: {debug: true}": true} {
		if rolls := template(values) != before; rolls != want {
			t.Errorf("with %q, the pod rolls: %t, want %t", values, rolls, want)
		}
	}
}

func TestDashboardReplacesTheOldOne(t *testing.T) {
	const key = "ConfigMap home/ci-slipway-grafana-dashboard"
	rendered := release{values: "monitoring: {deployGrafanaDashboard: true}"}.render(t)
	var dashboard struct{ UID string }
	must(t, json.Unmarshal([]byte(rendered.at(t, key, `.data.agent-stack-k8s\.json`)), &dashboard))
	got := []string{dashboard.UID, rendered.at(t, key, ".metadata.labels.grafana_dashboard"),
		rendered.at(t, key, `.metadata.labels.app\.kubernetes\.io/name`)}
	if want := []string{"a0e606b4-cd86-455a-9be5-80d1653b982c", "1", "grafana"}; !slices.Equal(got, want) {
		t.Errorf("the uid and labels are %q, want %q", got, want)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for values, want := range map[string]string{
		`image: ""`: "--set image=",
		"image: mirror.example.com/buildkite/agent-stack-k8s/controller:0.47.0": "the controller of agent-stack-k8s",
		"image: {repository: a}":                          "/image",
		`agentToken: ""`:                                  "or set agentStackSecret",
		`config: {namespace: ""}`:                         "config.namespace is empty",
		"{replicas: 2, config: {leader-election: false}}": "need config.leader-election",
		"monitoring: {alertRules: {deploy: true}}":        "set monitoring.podMonitor.deploy",
		"labels: {a: 1}":                                  "/labels/a",
		"proxy: {https: a}":                               "/proxy",
		"{config: {prometheus-port: 0}, monitoring: {podMonitor: {deploy: true}}}": "set config.prometheus-port",
	} {
		if out, err := (release{values: values}).template(t); err == nil || !strings.Contains(out, want) {
			t.Errorf("with %s: error %v, want one with %q:\n%s", values, err, want, out)
		}
	}
}
