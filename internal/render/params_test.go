package render

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAgentConfig(t *testing.T) {
	r := given{config: `
additional-redacted-vars: [MY_*]
agent-config:
  endpoint: http://buildkite.test/v3
  no-pty: false
  experiment: [a, b]
  container-start-timeout: 10m
  plugin-validation: true
  hooksVolume: {name: hooks, configMap: {name: hooks}}
  plugins-path: /plugins
  pluginsVolume: {name: plugins, emptyDir: {}}
  additional-hooks-paths: [/baked]
  additional-hooks: [{path: /more, volume: {name: more, emptyDir: {}}}]
  signingJWKSVolume: {name: signing, secret: {secretName: keys}}
  verification-jwks-file: /keys/public.json
  verificationJWKSVolume: {name: verification, secret: {secretName: keys}}`}.render(t)
	r.hasEnv("agent",
		"BUILDKITE_AGENT_ENDPOINT=http://buildkite.test/v3", "BUILDKITE_NO_PTY=false", "BUILDKITE_NO_PLUGINS=", "BUILDKITE_AGENT_EXPERIMENT=a,b",
		"BUILDKITE_KUBERNETES_CONTAINER_START_TIMEOUT=10m0s", "BUILDKITE_NO_PLUGIN_VALIDATION=false",
		"BUILDKITE_HOOKS_PATH=/buildkite/hooks", "BUILDKITE_PLUGINS_PATH=/plugins", "BUILDKITE_ADDITIONAL_HOOKS_PATHS=/baked,/more",
		"BUILDKITE_AGENT_SIGNING_JWKS_FILE=/buildkite/signing-jwks/key", "BUILDKITE_AGENT_VERIFICATION_JWKS_FILE=/keys/public.json",
		"BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR=",
		"BUILDKITE_REDACTED_VARS=*_PASSWORD,*_SECRET,*_TOKEN,*_PRIVATE_KEY,*_SSH_KEY,"+
			"*_ACCESS_KEY,*_SECRET_KEY,*_CONNECTION_STRING,*_API_KEY,MY_*")
	r.hasEnv("container-0", "BUILDKITE_AGENT_ENDPOINT=")
	r.hasMounts("checkout", "hooks:/buildkite/hooks", "plugins:/plugins", "more:/more")
	r.hasMounts("container-0", "hooks:/buildkite/hooks", "plugins:/plugins", "more:/more", "signing:/buildkite/signing-jwks")
	r.hasMounts("agent", "hooks:/buildkite/hooks", "plugins:/plugins", "more:/more", "signing:/buildkite/signing-jwks", "verification:/keys")
}

func TestSignedJobsRunWhenThereIsNothingToVerifyWith(t *testing.T) {
	given{config: "agent-config: {no-pty: true}"}.render(t).hasEnv("agent", "BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR=warn")
	blocking := given{config: "agent-config: {verification-failure-behavior: block}"}.render(t)
	blocking.hasEnv("agent", "BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR=block")
}

func TestParamsOfOperatorAndStep(t *testing.T) {
	r := given{config: trustingSteps + `
default-checkout-params:
  skip: true
  cloneFlags: -v
  fetchFlags: --prune
  envFrom: [{secretRef: {name: ops}}]
  gitMirrors: {volume: {name: mirrors, emptyDir: {}}, lockTimeout: 30}
  gitCredentialsSecret: {secretName: creds}
default-command-params: {interposer: vector, extraVolumeMounts: [{name: a, mountPath: /cache}]}
default-sidecar-params: {envFrom: [{secretRef: {name: side}}]}`, plugin: `
checkout: {skip: false, cloneFlags: --depth=1, envFrom: [{secretRef: {name: own}}]}
commandParams: {interposer: legacy, extraVolumeMounts: [{name: b, mountPath: /cache}]}
gitEnvFrom: [{secretRef: {name: git}}]
extraVolumeMounts: [{name: b, mountPath: /all}]
sidecars: [{image: redis}]
podSpec:
  volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]
  containers: [{image: golang, command: [make, touch], args: [a b]}]`}.render(t)
	r.hasEnv(
		"agent", "BUILDKITE_GIT_CLONE_FLAGS=--depth=1", "BUILDKITE_GIT_FETCH_FLAGS=--prune",
		"BUILDKITE_GIT_MIRRORS_PATH=/buildkite/git-mirrors", "BUILDKITE_GIT_MIRRORS_LOCK_TIMEOUT=30",
	)
	r.hasEnv("container-0", "BUILDKITE_COMMAND=make touch a b")
	r.hasEnvFrom("checkout", "ops", "own", "git")
	r.hasEnvFrom("sidecar-0", "side", "git")
	r.hasMounts(
		"checkout", "b:/all", "mirrors:/buildkite/git-mirrors", "git-credentials-ro:/buildkite/git-credentials-ro",
		"git-credentials:/buildkite/git-credentials",
	)
	r.hasMounts("container-0", "b:/all", "a:/cache", "mirrors:/buildkite/git-mirrors")
	r.hasMounts("agent", "b:/all")
	r.hasMounts("sidecar-0", "b:/all")
}

func TestInterposers(t *testing.T) {
	commands := map[string]string{
		"":          "make\ntouch 'a b'",
		"buildkite": "make\ntouch 'a b'",
		"vector":    "make touch 'a b'",
		"legacy":    "make touch a b",
	}
	for interposer, want := range commands {
		equal(t, interposer, interpose(interposer, []string{"make", "touch"}, []string{"a b"}), want)
	}
}

func TestLaterLayersWin(t *testing.T) {
	r := given{
		config: `
default-resource-class-name: small
resource-classes:
  small: {resource: {requests: {cpu: 1, memory: 1Gi}}, podResource: {limits: {cpu: 4}}, nodeSelector: {size: small, pool: class}}
pod-spec-patch:
  nodeSelector: {pool: operator, disk: operator}
  containers: [{name: container-0, image: operator}]`,
		env: map[string]string{"BUILDKITE_IMAGE": "step"},
		plugin: `
podSpec:
  nodeSelector: {size: step, zone: step}
  containers: [{image: own, resources: {requests: {cpu: 8, ephemeral-storage: 1Gi}}}, {image: own}]
podSpecPatch:
  nodeSelector: {disk: patch}
  containers: [{name: container-1, image: patch, command: [patched]}]`,
	}.render(t)
	equal(t, "selector", r.pod.NodeSelector, map[string]string{"size": "small", "zone": "step", "pool": "operator", "disk": "patch"})
	equal(t, "images", []string{r.container("container-0").Image, r.container("container-1").Image}, []string{"step", "patch"})
	r.hasEnv("container-1", "BUILDKITE_COMMAND=patched")
	requests := r.container("container-0").Resources.Requests
	amounts := []string{requests.Cpu().String(), requests.Memory().String(), requests.StorageEphemeral().String()}
	equal(t, "requests", amounts, []string{"1", "1Gi", "1Gi"})
	equal(t, "pod limit", r.pod.Resources.Limits.Cpu().String(), "4")
	equal(t, "agent's resources", r.container("agent").Resources, corev1.ResourceRequirements{})
}

func TestUsersOwnMirrorMountStaysWritable(t *testing.T) {
	r := given{config: `
default-checkout-params: {gitMirrors: {volume: {name: m, emptyDir: {}}}}
pod-spec-patch: {containers: [{name: container-0, volumeMounts: [{name: m, mountPath: /buildkite/git-mirrors}]}]}`}.render(t)
	r.hasMounts("container-0", "m:/buildkite/git-mirrors")
	equal(t, "read-only", r.container("container-0").VolumeMounts[0].ReadOnly, false)
}

func TestCheckoutAccount(t *testing.T) {
	const ownImage = "pod-spec-patch: {containers: [{name: checkout, image: my/agent, securityContext: {runAsUser: 2000}}]}"
	given{config: ownImage}.render(t).hasMounts("checkout")
	const ownHome = "pod-spec-patch: {securityContext: {runAsUser: 7}, containers: [{name: checkout, env: [{name: HOME, value: /home/ci}]}]}"
	r := given{config: ownHome}.render(t)
	equal(t, "passwd", r.job.Annotations["slipway.ci/passwd"], "root:x:0:0::/root:/bin/sh\nbuildkite-agent:x:7:0::/home/ci:/bin/sh\n")
}
