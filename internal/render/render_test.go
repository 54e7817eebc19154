package render

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestStepWithNoPlugin(t *testing.T) {
	r := given{command: "make", tags: []string{"queue=ci", "arch=arm64"}}.render(t)
	r.hasContainers("container-0 agent checkout")
	r.hasEnv(
		"container-0", "BUILDKITE_COMMAND=make", "BUILDKITE_CONTAINER_ID=1", "BUILDKITE_BOOTSTRAP_PHASES=plugin,command",
		"BUILDKITE_SOCKETS_PATH=/workspace/sockets/container-0",
	)
	r.hasEnv("checkout", "BUILDKITE_CONTAINER_ID=0", "BUILDKITE_BOOTSTRAP_PHASES=plugin,checkout")
	r.hasEnv("agent", "BUILDKITE_AGENT_ACQUIRE_JOB="+testUUID, "BUILDKITE_CONTAINER_COUNT=2", "BUILDKITE_KUBERNETES_EXEC=true",
		"BUILDKITE_SHELL=/bin/sh -ec",
		"BUILDKITE_AGENT_TAGS=queue=ci,arch=arm64,k8s:agent-stack-version=v1", "BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR=")

	equal(t, "name", r.job.Name, "buildkite-"+testUUID)
	equal(t, "backoff limit", *r.job.Spec.BackoffLimit, 0)
	equal(t, "TTL before the outcome is reported", r.job.Spec.TTLSecondsAfterFinished, nil)
	equal(t, "restart policy", r.pod.RestartPolicy, corev1.RestartPolicyNever)
	equal(t, "after the gates", r.each(func(c *corev1.Container) string { return strings.Join(c.Args, " ") + ";" }),
		"/workspace/tini-static -- /workspace/buildkite-agent kubernetes-bootstrap; "+
			"buildkite-agent-entrypoint start; buildkite-agent-entrypoint kubernetes-bootstrap;")
	for _, c := range r.pod.Containers {
		equal(t, c.Name+" has the token", slices.ContainsFunc(c.Env, isNamed(TokenKey)), c.Name == "agent")
	}
}

func TestSeveralCommandsAndSidecars(t *testing.T) {
	r := given{command: "make", plugin: `
gitEnvFrom: [{secretRef: {name: git}}]
sidecars: [{image: redis}, {name: db, image: postgres}]
podSpec:
  initContainers: [{name: warm, image: busybox}]
  containers: [{image: golang, args: [ignored]}, {name: lint, image: golang, command: [make, touch], args: [a b]}]
podSpecPatch:
  containers: [{name: lint, workingDir: /tmp}]`}.render(t)
	r.hasContainers("copy-agent warm sidecar-0 db container-0 lint agent checkout")
	r.hasEnv("container-0", "BUILDKITE_COMMAND=make", "BUILDKITE_CONTAINER_ID=1")
	r.hasEnv("lint", "BUILDKITE_COMMAND=make\ntouch 'a b'", "BUILDKITE_CONTAINER_ID=2")
	r.hasEnv("agent", "BUILDKITE_CONTAINER_COUNT=3")
	for _, name := range []string{"checkout", "container-0", "lint", "db"} {
		r.hasEnvFrom(name, "git")
	}
	r.hasEnvFrom("agent")
	equal(t, "sidecar restart policy", *r.container("db").RestartPolicy, corev1.ContainerRestartPolicyAlways)
	equal(t, "mounts of the user's init container", r.container("warm").VolumeMounts, nil)
	equal(t, "sidecar annotation", r.job.Annotations["buildkite.com/sidecar-1"], "db")
}

func TestMetadata(t *testing.T) {
	r := given{
		config: "id: ours\ndefault-metadata: {labels: {team: a, tier: ci, " +
			"buildkite.com/job-uuid: other}, annotations: {slipway.ci/outcome: closed}}",
		plugin: `metadata: {labels: {team: b}, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}`,
		tags:   []string{"queue=ci", "not a key=x"},
		env:    map[string]string{"BUILDKITE_BRANCH": "main", "BUILDKITE_REPO": "https://user:secret@example.com/app.git"},
	}.render(t)
	equal(t, "labels", r.job.Labels, map[string]string{
		"team": "b", "tier": "ci", "buildkite.com/job-uuid": testUUID, "buildkite.com/controller-id": "ours", "tag.buildkite.com/queue": "ci",
		"slipway.ci/tenant": "default", "slipway.ci/pipeline": "", "slipway.ci/network-group": "none",
	})
	equal(t, "pod labels", r.job.Spec.Template.Labels, r.job.Labels)
	equal(t, "annotations", r.job.Annotations, map[string]string{
		"buildkite.com/build-url":                        "https://buildkite.com/acme/app/builds/1",
		"buildkite.com/job-url":                          "https://buildkite.com/acme/app/builds/1#" + testUUID,
		"buildkite.com/build-branch":                     "main",
		"buildkite.com/build-repo":                       "https://example.com/app.git",
		"buildkite.com/pipeline-slug":                    "",
		"buildkite.com/step-key":                         "",
		"buildkite.com/job-priority":                     "0",
		"cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
		"slipway.ci/attempt":                             "1", "slipway.ci/changed-by-step": `["container *"]`,
		"slipway.ci/metering":          `{"step":"unnamed e3b0c442"}`,
		"slipway.ci/declared-sidecars": "[]",
		"slipway.ci/queue":             "ci",
		"slipway.ci/scheduled-at":      "0001-01-01T00:00:00Z",
		"slipway.ci/tags":              `["queue=ci","not a key=x"]`,
		"slipway.ci/workers":           `["checkout","container-0"]`,
	})
}

func TestCopyAgentIsKeptWhereItCouldMatter(t *testing.T) {
	for name, g := range map[string]given{
		"switch":         {config: "always-copy-agent: true"},
		"volume":         {config: "workspace-volume: {name: work, emptyDir: {medium: Memory}}"},
		"patched volume": {plugin: "podSpecPatch: {volumes: [{name: workspace, emptyDir: {sizeLimit: 1Gi}}]}"},
		"patch":          {config: "pod-spec-patch: {initContainers: [{name: copy-agent, resources: {limits: {cpu: 1}}}]}"},
		"hook":           {plugin: "podSpecPatch: {containers: [{name: container-0, lifecycle: {postStart: {exec: {command: [x]}}}}]}"},
		"plain sidecar":  {plugin: "podSpecPatch: {containers: [{name: proxy, image: envoy}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			r := g.render(t)
			copies := func(c *corev1.Container) bool { return strings.Contains(strings.Join(c.Command, " "), "cp -f") }
			equal(t, "copy-agent copies", copies(r.container("copy-agent")), true)
			equal(t, "agent copies", copies(r.container("agent")), false)
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, tc := range []struct {
		given
		want string
	}{
		{
			given{plugin: "podSpec: {containers: [{image: a, env: [{name: A, value: [1]}]}]}"},
			"kubernetes.podSpec.containers[0].env[0].value: expected a single value, found a list",
		},
		{given{plugin: "podSpec: {containers: [{name: x}]}"}, "kubernetes.podSpec.containers[x].image: container x has no image"},
		{given{plugin: "podSpec: {containers: [{name: agent, image: a}]}"}, `"agent" belongs to Slipway`},
		{given{plugin: "sidecars: [{image: 'Not An Image'}]"}, "kubernetes.sidecars[0].image"},
		{given{plugin: "podSpecPatch: {containers: [{image: a}]}"}, "kubernetes.podSpecPatch.containers[0].name"},
		{given{plugin: "podSpecPatch: {containers: [{name: agent, args: [stop]}]}"}, "allow-pod-spec-patch-unsafe-command-modification"},
		{given{plugin: "podSpecPatch: {containers: [{name: agent, $patch: delete}]}"}, "needs its agent container"},
		{given{plugin: "extraVolumeMounts: [{name: cache, mountPath: /cache}]"}, `mounts the volume "cache"`},
		{given{plugin: "metadata: {labels: {branch: a/b}}"}, "kubernetes.metadata.labels.branch"},
		{
			given{plugin: "podSpec: {volumes: [{name: v, emptyDir: {}}]}", config: "agent-config: {hooksVolume: {name: v, configMap: {name: h}}}"},
			`two different volumes are named "v"`,
		},
		{given{plugin: "podSpec: {containers: [{image: a, env: [{value: x}]}]}"}, "env entry with no name"},
		{given{plugin: "podSpec: {tolerations: [{operator: Any}]}"}, "tolerations[0].operator: expected one of Equal, Exists"},
		{given{plugin: "podTemplate: big"}, `no PodTemplate "big"`},
		{given{plugin: "{}", config: "prohibit-kubernetes-plugin: true"}, "prohibits the plugin"},
		{given{env: map[string]string{"BUILDKITE_PLUGINS": "[{"}}, "BUILDKITE_PLUGINS cannot be read"},
		{given{env: map[string]string{"BUILDKITE_IMAGE": "UPPER"}}, `image: "UPPER" is not an image reference`},
		{given{tags: []string{"resource_class=huge"}}, "defines none"},
		{given{tags: []string{"resource_class=huge"}, config: "resource-classes: {small: , large: {}}"}, "choose from large, small"},
	} {
		if _, err := Job(tc.input(t)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v gave %v, want an error with %q", tc.given, err, tc.want)
		}
	}
}

func TestAttemptsHaveNamesThatFit(t *testing.T) {
	prefix := strings.Repeat("p", 27)
	first := given{config: "job-prefix: " + prefix}.render(t).job
	equal(t, "first", first.Name, prefix+testUUID)
	equal(t, "second", ForAttempt(first, prefix, 2, kubejob.History{}).Name, prefix[2:]+testUUID+"-2")
}

func TestOneDisruptionMarkMeansBoth(t *testing.T) {
	const safe, keep = "cluster-autoscaler.kubernetes.io/safe-to-evict", "karpenter.sh/do-not-disrupt"
	for _, tc := range []struct{ operator, step, want string }{
		{"", "", "false true"},
		{safe + ": true", "", "true "},
		{"", keep + ": false", "true "},
		{safe + ": true", keep + ": true", "false true"},
		{keep + ": true", safe + ": true", "true "},
		{safe + ": false, " + keep + ": false", "", "false "},
		{"", keep + ": 30m", "false 30m"},
		{"", safe + ": true, " + keep + ": true", "true true"},
	} {
		g := given{config: "default-metadata: {annotations: {" + tc.operator + "}}", plugin: "metadata: {annotations: {" + tc.step + "}}"}
		got := g.render(t).job.Spec.Template.Annotations
		equal(t, tc.operator+" "+tc.step, got[safe]+" "+got[keep], tc.want)
	}
}
