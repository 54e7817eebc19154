package render

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

const withCaches = "caches: {git: true, trusted-branches: [release/*]}\nown-repositories: [github.com/acme/*]\n"

func TestCacheIsReadAsPeopleWriteIt(t *testing.T) {
	for _, written := range []string{
		"[node_modules, ~/.npm]",
		"{paths: [./node_modules/, $HOME/.npm]}",
		`[" ~/.npm ", node_modules, node_modules/.cache, "${HOME}//.npm"]`,
		"node_modules, ~/.npm",
	} {
		result, err := Job(given{config: withCaches, plugin: "cache: " + written}.input(t))
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		equal(t, written, result.Cache.Name, "node_modules, ~/.npm")
		rendered{T: t, pod: &result.Job.Spec.Template.Spec}.hasEnv("container-0", gate.CachePathsVar+"=node_modules,~/.npm")
	}
}

func TestMistakesInACache(t *testing.T) {
	const claim = "slipway-cache-0123456789abcdef0123456789abcdef-vabcdefg"
	const clone = "{spec: {dataSource: {name: " + claim + "}}}"
	withVolume := func(volume string) string { return "{cache: [a], podSpecPatch: {volumes: [{" + volume + "}]}}" }
	for plugin, want := range map[string]string{
		"cache: [../up]":                         "kubernetes.cache.paths[0]: \"../up\" leads out of its directory",
		"cache: [a, '**/node_modules']":          "kubernetes.cache.paths[1]: \"**/node_modules\" has a pattern",
		"cache: ['~/']":                          "is the whole home directory",
		"cache: [/usr]":                          "is needed to run the container",
		"cache: [/workspace/build/x]":            "write it relative to the checkout",
		"cache: true":                            "is no path",
		"cache: {paths: [a], size: 10}":          "kubernetes.cache.size: expected a size with its unit",
		"cache: {sidecars: {docker: [/layers]}}": `the pod has no sidecar "docker"`,

		withVolume("name: slipway-cache, emptyDir: {}"):                          "belongs to Slipway",
		withVolume("name: a, persistentVolumeClaim: {claimName: " + claim + "}"): "no step may name it",
		withVolume("name: a, ephemeral: {volumeClaimTemplate: " + clone + "}"):   "no step may name it",
	} {
		_, err := Job(given{config: withCaches + trustingSteps, plugin: plugin}.input(t))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q", plugin, err, want)
		}
	}
}

func TestLevelOfTrust(t *testing.T) {
	pullRequest := func(repo string) map[string]string {
		return map[string]string{"BUILDKITE_PULL_REQUEST": "7", "BUILDKITE_PULL_REQUEST_REPO": repo}
	}
	for _, test := range []struct {
		branch string
		env    map[string]string
		want   match.Trust
	}{
		{"trunk", nil, match.TrustedBranches},
		{"release/1", nil, match.TrustedBranches},
		{"trunk", map[string]string{"BUILDKITE_SOURCE": "trigger_job"}, match.Triggered},
		{"main", nil, match.OtherBranches},
		{"trunk", map[string]string{"BUILDKITE_TAG": "trunk"}, match.Tags},
		{"trunk", pullRequest("https://github.com/acme/app.git"), match.OtherBranches},
		{"trunk", pullRequest("https://github.com/stranger/app.git"), match.Untrusted},
	} {
		in := given{config: withCaches, plugin: "cache: [a]", env: test.env}.input(t)
		in.Job.Branch, in.Job.Env["BUILDKITE_PIPELINE_DEFAULT_BRANCH"] = test.branch, "trunk"
		result, err := Job(in)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, test.branch, result.Cache.Trust, test.want)
	}
}

func TestWhoWantsAVolume(t *testing.T) {
	for _, test := range []struct {
		given
		want bool
	}{
		{given{config: withCaches}, true},
		{given{config: "caches: {}"}, false},
		{given{config: withCaches, plugin: "checkout: {skip: true}"}, false},
		{given{config: withCaches, plugin: "checkout: {gitMirrors: {volume: {name: own, emptyDir: {}}}}"}, false},
		{given{config: withCaches, plugin: "{checkout: {skip: true}, cache: [/a]}"}, true},
	} {
		result, err := Job(test.input(t))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, test.config+test.plugin, result.Cache != nil, test.want)
	}
}

func TestPodHasNothingOfACacheUnlessTheClusterKeepsThem(t *testing.T) {
	equal(t, "the pod", given{plugin: "cache: [/a, b]"}.render(t).pod.Volumes, given{}.render(t).pod.Volumes)
}

func TestVolumeIsNotWalkedAndNoCommandSeesItsRoot(t *testing.T) {
	in := given{config: withCaches + "pod-spec-patch: {securityContext: {runAsUser: 7}}", plugin: "cache: [/a, b]"}.input(t)
	result, err := Job(in)
	if err != nil {
		t.Fatal(err)
	}
	WithCacheVolume(result.Job, in.Config, result.Cache, kubejob.CacheLease{Claim: "claim"}, "")
	r := rendered{T: t, pod: &result.Job.Spec.Template.Spec}
	equal(t, "the policy", r.pod.SecurityContext.FSGroupChangePolicy, new(corev1.FSGroupChangeOnRootMismatch))
	roots := r.each(func(c *corev1.Container) string {
		for _, m := range c.VolumeMounts {
			if m.Name == kubejob.CacheVolume && m.SubPath == "" {
				return c.Name
			}
		}
		return ""
	})
	equal(t, "containers with the root", strings.Fields(roots), []string{kubejob.AgentContainer, kubejob.CheckoutContainer})
}
