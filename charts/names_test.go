package charts

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/app/config"
)

func TestAValueUnderAWrongNameIsRefused(t *testing.T) {
	for values, want := range map[string]string{
		"replicaCount: 3":                           "no value replicaCount: write replicas,",
		"replcias: 3":                               "write replicas,",
		"nodeselector: {a: b}":                      "write nodeSelector,",
		"imagePullSecret: [name: a]":                "write imagePullSecrets,",
		"queue: ci":                                 "write config.queue,",
		"tags: [a=b]":                               "write config.tags,",
		"maxInFlight: 0":                            "write config.max-in-flight,",
		"pod-spec-patch: {hostname: a}":             "write config.pod-spec-patch,",
		"monitoring: {podMonitor: {enabled: true}}": "write monitoring.podMonitor.deploy,",
		"monitoring: {alertRule: {deploy: true}}":   "write monitoring.alertRules,",
		"config: {pod-pending-timeout: 900}":        "a duration with a unit",
	} {
		if out, err := (release{values: values}).template(t); err == nil || !strings.Contains(out, want) {
			t.Errorf("with %s: error %v, want one with %q:\n%.500s", values, err, want, out)
		}
	}
}

func TestValuesThatAreNoMistakePass(t *testing.T) {
	release{values: `
{x-image: a, _resources: {}, common: {}, global: {}, enabled: true, tags: {subchart: true}, replicaCount: null, "(": a}`}.render(t)

	// Every value of agent-stack-k8s.
	release{values: `
agentToken: a
graphqlToken: b
agentStackSecret: c
nameOverride: agent-stack-k8s
fullnameOverride: d
config: {prometheus-port: 9216, reservation-expiry-seconds: 900, enable-completion-watcher: true, pod-pending-timeout: 15m}
resources: {requests: {cpu: 100m}}
nodeSelector: {a: b}
tolerations: [key: a]
labels: {a: b}
annotations: {a: b}
controllerEnv: [{name: A, value: b}]
secretsMetadata: {labels: {a: b}}
serviceAccountMetadata: {labels: {a: b}}
monitoring: {namespace: a, deployGrafanaDashboard: true, podMonitor: {deploy: true, scrapeInterval: 5s}}`}.render(t)
}

func TestReleasedValuesAreReadWhole(t *testing.T) {
	for _, path := range []string{"testdata/854bea9.yaml", "testdata/854bea9-own-secret.yaml"} {
		file, err := os.ReadFile(path)
		must(t, err)
		var values any
		must(t, yaml.Unmarshal(file, &values))
		out, err := release{values: string(file)}.template(t)
		if err != nil {
			t.Fatalf("%s: %v\n%s", path, err, out)
		}
		for _, text := range textsOf(values) {
			if !strings.Contains(out, text) && !strings.Contains(out, base64.StdEncoding.EncodeToString([]byte(text))) {
				t.Errorf("%s: %q is in no object", path, text)
			}
		}
	}
}

func TestReleasedSwitchesAndNumbersAreRead(t *testing.T) {
	const path, name = "testdata/854bea9.yaml", "ci-frozen-name"
	file, err := os.ReadFile(path)
	must(t, err)
	rendered := release{values: string(file)}.render(t)
	if got := rendered.at(t, "Deployment home/"+name, ".spec.replicas"); got != "3" {
		t.Errorf("there are %s replicas, want 3", got)
	}
	if rendered["PodDisruptionBudget home/"+name] != nil || rendered["ConfigMap frozen-monitoring/"+name+"-grafana-dashboard"] == nil {
		t.Error("there is a disruption budget, or no dashboard")
	}
	for _, path := range []string{path, writeFile(t, rendered.at(t, "ConfigMap home/"+name+"-config", `.data.config\.yaml`))} {
		if cfg, _, err := config.Load(path); err != nil || cfg.MaxInFlight != 47 || cfg.Queue != "frozen-queue" {
			t.Errorf("%s gives a cap of %d, queue %q and error %v", path, cfg.MaxInFlight, cfg.Queue, err)
		}
	}
}

// textsOf lists the strings in some values, at any depth.
func textsOf(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			texts = append(texts, textsOf(item)...)
		}
	case map[string]any:
		for _, item := range value {
			texts = append(texts, textsOf(item)...)
		}
	}
	return texts
}
