package render

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestClassCarriesAPatch(t *testing.T) {
	r := given{tags: []string{"resource_class=gpu"}, plugin: "podSpecPatch: {tolerations: [{key: step}]}", config: `
pod-spec-patch: {tolerations: [{key: operator}]}
resource-classes:
  gpu:
    podSpecPatch:
      runtimeClassName: nvidia
      tolerations: [{key: gpu}]
      volumes: [{name: shm, emptyDir: {medium: Memory}}]
      initContainers: [{name: exporter, image: dcgm, restartPolicy: Always}]
      containers: [{name: container-0, volumeMounts: [{name: shm, mountPath: /dev/shm}]}]`}.render(t)
	r.hasContainers("copy-agent exporter container-0 agent checkout")
	r.hasMounts("container-0", "shm:/dev/shm")
	equal(t, "runtime class", *r.pod.RuntimeClassName, "nvidia")
	equal(t, "tolerations", r.pod.Tolerations, []corev1.Toleration{{Key: "step"}, {Key: "gpu"}})
}

func TestWhichClassApplies(t *testing.T) {
	const classes = `
default-resource-class-name: all
resource-classes: {all: {nodeSelector: {c: all}}, queue: {nodeSelector: {c: queue}}, asked: {nodeSelector: {c: asked}}}
`
	const queues = "queues: [{name: ci, default-resource-class-name: queue}]"
	for want, g := range map[string]given{
		"all":   {config: classes + "queues: [ci, {name: other, default-resource-class-name: queue}]"},
		"queue": {config: classes + queues},
		"asked": {config: classes + queues, tags: []string{"resource_class=asked"}},
	} {
		equal(t, "class", g.render(t).pod.NodeSelector["c"], want)
	}
}

func TestCommandContainerDefaults(t *testing.T) {
	const config = `
default-command-container:
  image: toolbox
  env: [{name: A, value: default}, {name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}]
  envFrom: [{secretRef: {name: operator}}]
  resources: {requests: {cpu: 1, memory: 1Gi}}`
	r := given{config: config, plugin: `
podSpec:
  containers:
  - {name: build, image: golang, env: [{name: B, value: own}], envFrom: [{secretRef: {name: step}}], resources: {requests: {cpu: 4}}}
  - {name: test}`}.render(t)
	r.hasEnv("build", "A=default", "B=own")
	r.hasEnv("agent", "A=")
	r.hasEnvFrom("build", "operator", "step")
	equal(t, "image and requests", r.each(func(c *corev1.Container) string {
		return c.Image[:4] + ":" + c.Resources.Requests.Cpu().String() + ":" + c.Resources.Requests.Memory().String()
	}), "gola:4:1Gi tool:1:1Gi ghcr:0:0 ghcr:0:0")
	equal(t, "image with no plugin", given{config: config}.render(t).container("container-0").Image, "toolbox")
}

func TestCheckConfig(t *testing.T) {
	for config, want := range map[string]string{
		"image: a b":                                                                            "image: ",
		"default-metadata: {labels: {a: b c}}":                                                  "default-metadata.labels.a",
		"default-command-container: {command: [x]}":                                             "each step's own",
		"pod-spec-patch: {containers: [{image: x}]}":                                            "pod-spec-patch.containers[0].name",
		"pod-spec-patch: {containers: [{name: x, image: UPPER}]}":                               "pod-spec-patch.containers[0].image",
		"pod-spec-patch: {containers: [{name: container-3, args: [x]}]}":                        "every step's command",
		"resource-classes: {a: {podSpecPatch: {containers: [{name: checkout, command: [x]}]}}}": "resource-classes.a.podSpecPatch.containers[0]",

		"pod-spec-patch: {containers: [{name: agent, args: [start]}, {name: cache-proxy, image: a, args: [x]}, {name: steps-own}]}": "",
		"default-command-params: {extraVolumeMounts: [{name: from-the-step, mountPath: /a}]}":                                       "",
	} {
		got := CheckConfig(given{config: config}.input(t).Config).Error()
		if !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s gave %q, want %q", config, got, want)
		}
	}
}
