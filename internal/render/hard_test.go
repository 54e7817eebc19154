package render

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"

	"github.com/slipway-ci/slipway/internal/model/plugin"
)

// These are inputs that users of CI dispatchers have reported faults with.

func TestNumbersAndBooleansWhereStringsBelong(t *testing.T) {
	r := given{env: map[string]string{"BUILDKITE_PLUGINS": `[{"` + plugin.Source + `": {
		"metadata": {"labels": {"shard": 7}},
		"podSpecPatch": {"nodeSelector": {"generation": 5, "spot": true}, "containers": [{"name": "container-0",
			"env": [{"name": "A", "value": 12}, {"name": "B", "value": 2e+07},
				{"name": "C", "value": 1.10}, {"name": "D", "value": 12345678901234567890}]}]}}}]`}}.render(t)
	r.hasEnv("container-0", "A=12", "B=20000000", "C=1.10", "D=12345678901234567890")
	equal(t, "label", r.job.Labels["shard"], "7")
	equal(t, "selector", r.pod.NodeSelector, map[string]string{"generation": "5", "spot": "true"})
}

func TestDollarsInCommands(t *testing.T) {
	for command, want := range map[string]string{
		`printf 'a$$b' '$(HOME)' $X $`: `printf 'a$$$$b' '$$(HOME)' $$X $$`,
		`rm -rf /cache/$(SHARD)`:       `rm -rf /cache/$(SHARD)`,
		`$$(SHARD) $(SHARDS)`:          `$$$$(SHARD) $$(SHARDS)`,
		`$(BUILDKITE_CONTAINER_ID)`:    `$$(BUILDKITE_CONTAINER_ID)`,
	} {
		r := given{command: command, plugin: "podSpecPatch: {containers: [{name: container-0, env: [{name: SHARD, value: a}]}]}"}.render(t)
		r.hasEnv("container-0", "BUILDKITE_COMMAND="+want)
	}
}

func TestUserIsTheSameWhereverItIsSet(t *testing.T) {
	const user = "{securityContext: {runAsUser: 4321}}"
	want := given{plugin: "podSpec: " + user}.render(t)
	equal(t, "by the step's patch", given{plugin: "podSpecPatch: " + user}.render(t).job, want.job)
	delete(want.job.Annotations, kubejob.ChangedAnnotation) // which says who set it
	delete(want.job.Spec.Template.Annotations, kubejob.ChangedAnnotation)
	equal(t, "by the operator's patch", given{config: "pod-spec-patch: " + user}.render(t).job, want.job)
	for c := range (&draft{pod: *want.pod}).all() {
		equal(t, c.Name+" overrides the user", c.SecurityContext, nil)
	}
}

func TestUnusualImagesPassUnchanged(t *testing.T) {
	for _, image := range []string{"localhost:5000/a/b:V1.0-RC", "busybox@sha256:" + strings.Repeat("a", 64), "Registry.Example.com/a:b"} {
		r := given{config: "image: " + image, env: map[string]string{"BUILDKITE_IMAGE": image}}.render(t)
		equal(t, "images", r.each(func(c *corev1.Container) string { return c.Image }), image+" "+image+" "+image)
	}
}

func TestPullPolicies(t *testing.T) {
	digest := map[string]string{"BUILDKITE_IMAGE": "a@sha256:" + strings.Repeat("a", 64)}
	for _, tc := range []struct {
		given
		want string // of container-0, agent and checkout
	}{
		{given{}, "Always IfNotPresent IfNotPresent"},
		{given{env: digest}, "IfNotPresent Always IfNotPresent"},
		{given{env: digest, config: "default-image-pull-policy: Always"}, "Always Always IfNotPresent"},
		{given{plugin: "podSpec: {containers: [{name: build}]}", env: map[string]string{"BUILDKITE_IMAGE": "a"}}, "Always Always IfNotPresent"},
		{given{config: "{default-image-check-pull-policy: Always, default-image-pull-policy: IfNotPresent}"}, "Always IfNotPresent IfNotPresent"},
		{
			given{config: "{default-image-check-pull-policy: IfNotPresent, default-image-pull-policy: Never}"},
			"IfNotPresent IfNotPresent IfNotPresent",
		},
		{given{config: "default-image-pull-policy: Never"}, "Never Never Never"},
		{given{plugin: "podSpecPatch: {containers: [{name: container-0, imagePullPolicy: Never}]}"}, "Never Always IfNotPresent"},
	} {
		equal(t, tc.config+tc.plugin, tc.render(t).each(func(c *corev1.Container) string { return string(c.ImagePullPolicy) }), tc.want)
	}
}

func TestPatchesForContainersThatThePodLacks(t *testing.T) {
	r := given{
		config: `pod-spec-patch:
  initContainers: [{name: imagecheck-0, resources: {limits: {cpu: 1}}}]
  containers: [{name: checkout, image: git}, {name: container-0, env: [{name: A, value: b}]}, {name: sidecar-0, workingDir: /old-style}]`,
		plugin: "{checkout: {skip: true}, sidecars: [{image: redis}], podSpec: {containers: [{name: build, image: golang}]}}",
	}.render(t)
	r.hasContainers("copy-agent sidecar-0 build agent")
	r.hasEnv("agent", "BUILDKITE_CONTAINER_COUNT=1")
	r.hasEnv("build", "BUILDKITE_CONTAINER_ID=0")
	equal(t, "sidecar", r.container("sidecar-0").WorkingDir, "/old-style")
}

func TestPatchesDeleteOnlyWhenAsked(t *testing.T) {
	const config = "pod-spec-patch: {volumes: [{name: cache, emptyDir: {}}]}"
	hasCache := func(r rendered) bool { return (&draft{pod: *r.pod}).volume("cache") != nil }
	for patch, want := range map[string]bool{
		"{hostname: a}": true, "{containers: []}": true, "{containers: null, volumes: null}": true,
		"{volumes: [{name: cache, $patch: delete}]}": false,
	} {
		r := given{config: config, plugin: "podSpecPatch: " + patch}.render(t)
		r.hasContainers("container-0 agent checkout")
		equal(t, patch, hasCache(r), want)
	}
}

func TestPatchCanChangeASource(t *testing.T) {
	r := given{
		config: trustingSteps + "pod-spec-patch: {containers: [{name: container-0, env: [" +
			"{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}]}",
		plugin: "podSpecPatch: {volumes: [{name: workspace, hostPath: {path: /w}}], containers: [" +
			"{name: container-0, env: [{name: A, value: b}]}]}",
	}.render(t)
	hostPath := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/w"}}
	equal(t, "volume", (&draft{pod: *r.pod}).volume("workspace").VolumeSource, hostPath)
	equal(t, "variable", r.container("container-0").Env[0], envVar("A", "b"))
}

func TestTimersFollowTheGracePeriod(t *testing.T) {
	graces := map[string][4]string{"400": {"400", "390", "390s", "10s"}, "5": {"5", "0", "0s", "5s"}, "0": {"1", "0", "0s", "1s"}}
	for grace, want := range graces {
		given{config: "pod-spec-patch: {terminationGracePeriodSeconds: " + grace + "}"}.render(t).hasEnv("agent",
			"BUILDKITE_CANCEL_GRACE_PERIOD="+want[0], "BUILDKITE_SIGNAL_GRACE_PERIOD_SECONDS="+want[1],
			"BUILDKITE_CANCEL_SIGNAL_TIMEOUT="+want[2], "BUILDKITE_CANCEL_CLEANUP_TIMEOUT="+want[3])
	}
}

func TestDeadline(t *testing.T) {
	for _, tc := range []struct {
		timeout, plugin string
		want            int64
	}{{"540", "", 570 * 60}, {"10", "", 21600}, {"false", "", 21600}, {"540", "jobActiveDeadlineSeconds: 60", 60}} {
		r := given{plugin: tc.plugin, env: map[string]string{"BUILDKITE_TIMEOUT": tc.timeout}}.render(t)
		equal(t, tc.timeout+" "+tc.plugin, *r.job.Spec.ActiveDeadlineSeconds, tc.want)
	}
}

func TestCommandAtLinuxsLimit(t *testing.T) {
	longest := strings.Repeat("x", maxEnvBytes-len("BUILDKITE_COMMAND=")-1)
	given{command: longest}.render(t)
	if _, err := Job(given{command: longest + "x"}.input(t)); err == nil || !strings.Contains(err.Error(), "128 KiB") {
		t.Errorf("got %v, want an error that names the limit", err)
	}
}

func TestWorkspaceThatArrivesOwnedByRoot(t *testing.T) {
	for _, tc := range []struct {
		volume, security string
		asRoot           bool
	}{
		{"hostPath: {path: /w}", "", true},
		{"persistentVolumeClaim: {claimName: w}", "", true},
		{"persistentVolumeClaim: {claimName: w}", "runAsNonRoot: true", false},
		{"ephemeral: {}", "", false},
	} {
		plugin := "podSpec: {securityContext: {runAsUser: 1000, " + tc.security + "}}"
		r := given{config: "workspace-volume: {name: w, " + tc.volume + "}", plugin: plugin}.render(t)
		copier := r.container("copy-agent")
		asRoot := (&draft{pod: *r.pod}).identity(copier).uid == 0 && slices.Contains(copier.Command, "1000:0")
		equal(t, tc.volume+" is set up as root", asRoot, tc.asRoot)
		equal(t, tc.volume+" has an fsGroup", r.pod.SecurityContext.FSGroup != nil, !tc.asRoot)
	}
}

func TestGateRunsInTheConfiguredShell(t *testing.T) {
	for shell, want := range map[string]string{
		"/bin/bash -ec":       "/bin/bash bash bash",
		"/usr/bin/env ash -c": "/usr/bin/env /bin/sh /bin/sh",
		"python3 -c":          "/bin/sh /bin/sh /bin/sh",
	} {
		r := given{config: "agent-config: {shell: " + shell + "}"}.render(t)
		equal(t, shell, r.each(func(c *corev1.Container) string { return c.Command[0] }), want)
	}
}

func TestSwitchesForOldBehaviour(t *testing.T) {
	r := given{config: "{expand-commands: true, agent-entrypoint: [/init, --]}", command: "echo $$ $(HOME)"}.render(t)
	r.hasEnv("container-0", "BUILDKITE_COMMAND=echo $$ $(HOME)")
	equal(t, "agent", r.container("agent").Args, []string{"/init", "--", "start"})
}
