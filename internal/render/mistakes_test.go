package render

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestBlanksInAPatchChangeNothing(t *testing.T) {
	const (
		full = `{serviceAccountName: ci, runtimeClassName: gvisor, tolerations: [{key: a}], imagePullSecrets: [{name: pull}],
  containers: [{name: container-0, image: golang, envFrom: [{secretRef: {name: s}}], env: [{name: A, value: b}]}]}`
		blank = `{serviceAccountName: "", runtimeClassName: "", tolerations: [], imagePullSecrets: [], initContainers: [],
  containers: [{name: container-0, image: "", envFrom: [], env: [{name: A, value: ""}]}, {name: agent, image: "", command: [], args: []}]}`
	)
	equal(t, "under the step's patch", given{config: "pod-spec-patch: " + full, plugin: "podSpecPatch: " + blank}.render(t).pod,
		given{config: "pod-spec-patch: " + full}.render(t).pod)
	equal(t, "under the operator's", given{config: "pod-spec-patch: " + blank, plugin: "podSpec: " + full}.render(t).pod,
		given{plugin: "podSpec: " + full}.render(t).pod)
	if err := CheckConfig(given{config: "pod-spec-patch: " + blank}.input(t).Config).Err(); err != nil {
		t.Error(err)
	}

	r := given{config: "pod-spec-patch: " + full, plugin: `podSpecPatch: {tolerations: [{$patch: replace}], nodeSelector: {spot: ""},
  imagePullSecrets: [{name: pull, $patch: delete}], containers: [{name: container-0, envFrom: [{$patch: replace}]}]}`}.render(t)
	equal(t, "tolerations", r.pod.Tolerations, nil)
	equal(t, "pull secrets", r.pod.ImagePullSecrets, nil)
	equal(t, "a label's empty value", r.pod.NodeSelector, map[string]string{"spot": ""})
	r.hasEnvFrom("container-0")
}

func TestQuantitiesThatCannotBeMeant(t *testing.T) {
	for resources, want := range map[string]string{
		"limits: {memory: 512m}":              "write 512Mi",
		"requests: {memory: 512m}":            "write 512Mi",
		"limits: {memory: 0.5}":               "write 500Mi",
		"limits: {memory: 4}":                 "write 4Mi or 4Gi",
		"limits: {memory: 2048}":              "write 2048Mi",
		"limits: {ephemeral-storage: 100m}":   "write 100Mi",
		"requests: {cpu: 500M}":               "write 500m",
		"requests: {cpu: 2000}":               "write 2000m",
		"limits: {ephemeral-storage: 1M}":     "",
		"requests: {cpu: 2Gi}":                "or 2 for cores",
		"limits: {memory: 1.1Gi, cpu: 500m}":  "",
		"limits: {memory: 512M, cpu: 1000}":   "",
		"requests: {memory: 0, cpu: 0}":       "",
		"requests: {memory: 100Ki}":           "",
		"limits: {nvidia.com/gpu: 1, cpu: 1}": "",
	} {
		for route, plugin := range routes("resources: {"+resources+"}", "") {
			got := verdict(t, given{config: anyKind, plugin: plugin})
			if !strings.Contains(got, want) || strings.HasPrefix(got, "invalid: kubernetes") != (want != "") {
				t.Errorf("%s, %s: got %q, want %q", route, resources, got, want)
			}
		}
		for _, config := range []string{
			"resource-classes: {a: {resource: {" + resources + "}}}",
			"resource-classes: {a: {podResource: {" + resources + "}}}",
			"default-command-container: {resources: {" + resources + "}}",
			"pod-spec-patch: {containers: [{name: agent, resources: {" + resources + "}}]}",
		} {
			if got := CheckConfig(given{config: config}.input(t).Config).Error(); !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("%s: got %q, want %q", config, got, want)
			}
		}
	}
	for _, plugin := range []string{
		"podSpecPatch: {volumes: [{name: v, emptyDir: {sizeLimit: 512m}}]}",
		"podSpecPatch: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 512m}}}}}}]}",
		"podSpecPatch: {resources: {limits: {memory: 512m}}}",
		"resources: [{kind: PersistentVolumeClaim, metadata: {name: a}, spec: {resources: {requests: {storage: 512m}}}}]",
	} {
		if got := verdict(t, given{config: "allowed-resources: [PersistentVolumeClaim]", plugin: plugin}); !strings.Contains(got, "write 512Mi") {
			t.Errorf("%s: got %q", plugin, got)
		}
	}
}

func TestAPatchForAContainerThatIsNotThereIsNoticed(t *testing.T) {
	for entry, want := range map[string]string{
		"container-0": "kubernetes.podSpecPatch.containers[0]: the pod has no container container-0, so this changes nothing; " +
			"name one of its own: db, build",
		"sidecar-0": "kubernetes.podSpecPatch.containers[0]: the pod has no container sidecar-0, so this changes nothing; " +
			"name one of its own: db, build",
		"build":        "",
		"checkout":     "",
		"imagecheck-0": "",
	} {
		result, err := Job(given{plugin: `{checkout: {skip: true}, sidecars: [{name: db, image: a}],
			podSpec: {containers: [{name: build, image: a}]},
  podSpecPatch: {containers: [{name: ` + entry + `, resources: {limits: {cpu: 1}}}]}}`}.input(t))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, entry, result.Notices.Error(), want)
	}
}

func TestAnyMeansOfVerifyingKeepsTheAgentBlocking(t *testing.T) {
	const options = "agent-config: {no-pty: true}\n"
	patch := func(fields string) string {
		return options + "pod-spec-patch: {volumes: [{name: v, emptyDir: {}}], containers: [{name: agent, " + fields + "}]}"
	}
	for _, config := range []string{
		"agent-config: {signing-aws-kms-key: k}",
		"agent-config: {signing-gcp-kms-key: k}",
		patch("env: [{name: BUILDKITE_AGENT_SIGNING_AWS_KMS_KEY, value: k}]"),
		patch("env: [{name: BUILDKITE_AGENT_SIGNING_GCP_KMS_KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}]"),
		patch("env: [{name: BUILDKITE_AGENT_VERIFICATION_JWKS_FILE, value: /keys}]"),
		patch("envFrom: [{configMapRef: {name: options}}]"),
		patch("volumeMounts: [{name: v, mountPath: /buildkite/buildkite-agent.cfg, subPath: cfg}]"),
		options + "image: registry.example.com/our-agent:1",
	} {
		t.Run(config, func(t *testing.T) {
			given{config: config}.render(t).hasEnv("agent", "BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR=")
		})
	}
	given{config: "agent-config: {signing-aws-kms-key: a, signing-gcp-kms-key: g}"}.render(t).
		hasEnv("agent", "BUILDKITE_AGENT_SIGNING_AWS_KMS_KEY=a", "BUILDKITE_AGENT_SIGNING_GCP_KMS_KEY=g")
}

func TestEitherSpellingOfTracingReachesBothAgents(t *testing.T) {
	for _, options := range []string{
		"{tracing-backend: opentelemetry, tracing-service-name: ci}",
		"{opentelemetry-tracing: true, telemetry-service-name: ci}",
	} {
		given{config: "agent-config: " + options}.render(t).hasEnv("agent",
			"BUILDKITE_TRACING_BACKEND=opentelemetry", "BUILDKITE_TRACING_SERVICE_NAME=ci",
			"BUILDKITE_OPENTELEMETRY_TRACING=true", "BUILDKITE_TELEMETRY_SERVICE_NAME=ci")
	}
	datadog := given{config: "agent-config: {tracing-backend: datadog}"}.render(t)
	datadog.hasEnv("agent", "BUILDKITE_TRACING_BACKEND=datadog", "BUILDKITE_OPENTELEMETRY_TRACING=")
	untraced := given{config: "agent-config: {opentelemetry-tracing: false}"}.render(t)
	untraced.hasEnv("agent", "BUILDKITE_TRACING_BACKEND=", "BUILDKITE_OPENTELEMETRY_TRACING=")
}

func TestNoUIDIsChosenWhereTheNamespaceAssignsThem(t *testing.T) {
	r := given{config: `
namespace-assigns-uids: true
pod-spec-patch: {securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}}`}.render(t)
	equal(t, "what each container has", r.each(func(c *corev1.Container) string {
		if c.SecurityContext.RunAsUser != nil || *c.SecurityContext.AllowPrivilegeEscalation {
			return "a uid or privileges"
		}
		return "restricted"
	}), "restricted restricted restricted")
	r.hasEnv("checkout", "HOME=/workspace")
}
