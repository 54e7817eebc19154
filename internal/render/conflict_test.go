package render

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestLayersThatConflict(t *testing.T) {
	const class = "default-resource-class-name: c\nresource-classes:\n  c: "
	for want, g := range map[string]given{
		"kubernetes.podSpec.containers[0]: container container-0 requests 2 cpu with a limit of 1": {
			config: class + "{resource: {limits: {cpu: 1}}}", plugin: "podSpec: {containers: [{image: a, resources: {requests: {cpu: 2}}}]}",
		},
		"requests 1 example.com/gpu with a limit of 2": {
			config: class + "{resource: {limits: {example.com/gpu: 2}}}",
			plugin: "podSpec: {containers: [{image: a, resources: {requests: {example.com/gpu: 1}}}]}",
		},
		"the pod has less cpu than its containers request together": {
			config: class + "{podResource: {limits: {cpu: 1}}, resource: {requests: {cpu: 1}}}",
			plugin: "podSpec: {containers: [{image: a}, {image: b}]}",
		},
		"kubernetes.podSpecPatch.containers[0]: container container-0 is privileged": {
			config: "default-command-container: {securityContext: {allowPrivilegeEscalation: false}}",
			plugin: "podSpecPatch: {containers: [{name: container-0, securityContext: {privileged: true}}]}",
		},
		"kubernetes.checkout.gitMirrors.volume.name: the volume needs a name": {plugin: "checkout: {gitMirrors: {volume: {emptyDir: {}}}}"},
	} {
		if _, err := Job(g.input(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q in it", err, want)
		}
	}
}

func TestPatchReplacesAnAlternative(t *testing.T) {
	r := given{plugin: `
sidecars: [{name: db, image: a, startupProbe: {exec: {command: [a]}, periodSeconds: 2}}]
podSpec: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: p}}}
podSpecPatch:
  securityContext: {seccompProfile: {type: RuntimeDefault}}
  containers: [{name: db, startupProbe: {grpc: {port: 1}}}]`}.render(t)
	probe := &corev1.Probe{PeriodSeconds: 2, GRPC: &corev1.GRPCAction{Port: 1}}
	equal(t, "probe", r.container("db").StartupProbe, probe)
	equal(t, "seccomp", r.pod.SecurityContext.SeccompProfile, &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
}

func TestDirectivesInAnAddedContainerAreNotData(t *testing.T) {
	const plugin = `podSpecPatch: {containers: [{name: extra, image: a, env: [{name: A, $patch: delete}, {name: B, value: b}]}]}`
	r := given{plugin: plugin}.render(t)
	equal(t, "env", r.container("extra").Env, []corev1.EnvVar{envVar("B", "b")})
}
