package render

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/policy"
)

const ownRepositories = "own-repositories: [github.com/acme/*]\n"

func newPullRequestEnv(owner string) map[string]string {
	return map[string]string{
		"BUILDKITE_REPO":         "git@github.com:acme/web.git",
		"BUILDKITE_PULL_REQUEST": "1", "BUILDKITE_PULL_REQUEST_REPO": "https://github.com/" + owner + "/web.git",
	}
}

func setPipeline(name string) func(*Input) { return func(in *Input) { in.Job.Pipeline = name } }

func findConfigLines(text, key string) (lines []string) {
	for _, m := range regexp.MustCompile("`("+key+": [^`]*)`").FindAllStringSubmatch(text, -1) {
		lines = append(lines, m[1])
	}
	return lines
}

func TestForkNeedsAGrantToNameASecretAccountOrClaim(t *testing.T) {
	const config = anyKind + ownRepositories
	claim := func(spec string) string { return "ephemeral: {volumeClaimTemplate: {spec: {" + spec + "}}}" }
	attempts := append(waysToASecret("deploy", "key", `Secret "deploy" is forbidden`),
		attempt{"", "imagePullSecrets: [{name: deploy}]", `Secret "deploy" is forbidden`},
		attempt{"", "serviceAccountName: deployer", `service account "deployer" is forbidden`},
		attempt{"", "serviceAccount: deployer", `service account "deployer" is forbidden`},
		attempt{"", "resourceClaims: [{name: a, resourceClaimName: gpu}]", `claim "gpu" is forbidden`},
		mounted("persistentVolumeClaim: {claimName: data}", `claim "data" is forbidden`),
		mounted(claim("dataSource: {kind: PersistentVolumeClaim, name: data}"), `claim "data" is forbidden`),
		mounted(claim("dataSourceRef: {kind: VolumeSnapshot, name: data}"), `claim "data" is forbidden`),
		mounted(claim("volumeName: pv-1"), `claim "pv-1" is forbidden`),
		mounted("nfs: {server: files, path: /}", `type "nfs" is forbidden`),
		mounted("csi: {driver: secrets-store.csi.k8s.io}", `type "csi" is forbidden`),
	)
	fork, own := newPullRequestEnv("someone"), newPullRequestEnv("acme")
	for _, a := range attempts {
		for route, plugin := range routes(a.inContainer, a.inPod) {
			name := route + ", " + a.inContainer + " " + a.inPod
			refusal := verdict(t, given{config: config, plugin: plugin, env: fork}, setPipeline("web"))
			grants := findConfigLines(refusal, "policy")
			if !strings.HasPrefix(refusal, "refused: kubernetes") || !strings.Contains(refusal, a.want) || len(grants) != 1 {
				t.Fatalf("%s: got %q, expected %q and one grant", name, refusal, a.want)
			}
			equal(t, name+", not from a fork", verdict(t, given{config: config, plugin: plugin, env: own}), "")
			granted := given{config: config + grants[0], plugin: plugin, env: fork}
			equal(t, name+", with "+grants[0], verdict(t, granted, setPipeline("web")), "")
			equal(t, name+", in another pipeline", strings.HasPrefix(verdict(t, granted, setPipeline("api")), "refused"), true)
		}
	}
}

func TestForkDefaults(t *testing.T) {
	const (
		secret    = "gitEnvFrom: [{secretRef: {name: ci-a}}]"
		withClaim = "allowed-resources: [PersistentVolumeClaim, Secret]\n"
		sharedPVC = "workspace-volume: {name: workspace, persistentVolumeClaim: {claimName: all}}\nworkspace-mount-sub-path-expr: $(POD_NAME)"
		mirrors   = "default-checkout-params: {gitMirrors: {volume: {name: m, persistentVolumeClaim: {claimName: mirrors}}}}"
	)
	for name, tc := range map[string]struct{ config, plugin, expected string }{
		"policy.allow is not a grant": {"policy: {allow: {secrets: [ci-*]}}", secret, "refused"},
		"a grant without forks":       {"policy: {grants: [{name: a, to: ['*'], allow: {secrets: [ci-*]}}]}", secret, "refused"},
		"warn mode":                   {"policy: {mode: warn}", secret, "warned"},
		"the config's own Secret":     {"default-command-params: {envFrom: [{secretRef: {name: a}}]}", "warm: false", ""},
		"the config's own account":    {"pod-spec-patch: {serviceAccountName: ci}", "warm: false", ""},
		"an empty ephemeral volume":   {"", "podSpecPatch: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {}}}}]}", ""},
		"its own objects": {withClaim, `
resources: [{kind: PersistentVolumeClaim, metadata: {name: data}}, {kind: Secret, metadata: {name: s}}]
podSpecPatch: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}, {name: w, secret: {secretName: s}}]}`, ""},
		"its own clone of a claim": {withClaim, `
resources: [{kind: PersistentVolumeClaim, metadata: {name: a}, spec: {dataSource: {kind: PersistentVolumeClaim, name: b}}}]`, "refused"},
		"its directory of a shared workspace": {sharedPVC, "sidecars: [{image: alpine}]", ""},
		"the root of a shared workspace":      {sharedPVC, "extraVolumeMounts: [{name: workspace, mountPath: /all}]", "refused"},
		"the config's mirrors":                {mirrors, "warm: false", ""},
		"those mirrors, writable":             {mirrors, "commandParams: {extraVolumeMounts: [{name: m, mountPath: /m}]}", "refused"},
	} {
		got := verdict(t, given{config: ownRepositories + tc.config, plugin: tc.plugin, env: newPullRequestEnv("someone")})
		if outcome, _, _ := strings.Cut(got, ":"); outcome != tc.expected {
			t.Errorf("%s: got %q, expected %q", name, got, tc.expected)
		}
	}
}

func TestRefusalGivesTheLineForOwnRepositories(t *testing.T) {
	const secret = "gitEnvFrom: [{secretRef: {name: deploy}}]"
	for name, tc := range map[string]struct {
		config, owner string
		expected      []string
	}{
		"unset":            {"", "acme", []string{`own-repositories: ["github.com/acme/*"]`}},
		"unset, in a fork": {"", "someone", []string{`own-repositories: ["github.com/acme/*"]`}},
		"incomplete":       {"own-repositories: [a.b/c]", "acme", []string{`own-repositories: ["a.b/c", "github.com/YOUR-ORG/*"]`}},
		"set, in a fork":   {ownRepositories, "someone", nil},
	} {
		lines := findConfigLines(verdict(t, given{config: tc.config, plugin: secret, env: newPullRequestEnv(tc.owner)}), "own-repositories")
		equal(t, name, lines, tc.expected)
		for _, line := range lines {
			line = strings.Replace(line, "YOUR-ORG", "acme", 1)
			equal(t, line, verdict(t, given{config: line, plugin: secret, env: newPullRequestEnv("acme")}), "")
		}
	}
}

func TestRefusalSuggestsNoGrantThatIsUselessOrTooWide(t *testing.T) {
	for _, plugin := range []string{
		"gitEnvFrom: [{secretRef: {name: sh.helm.release.v1.slipway.v1}}]",
		"podSpecPatch: {serviceAccountName: slipway-controller}",
		"podSpecPatch: {volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {selector: {}}}}}]}",
	} {
		refusal := verdict(t, given{config: ownRepositories, plugin: plugin, env: newPullRequestEnv("someone")})
		equal(t, refusal, strings.HasPrefix(refusal, "refused") && !strings.Contains(refusal, "grants"), true)
	}
}

func TestForkGetsNoGitCredentialsThroughOtherContainers(t *testing.T) {
	const envFrom, mount = "envFrom: [{secretRef: {name: git}}]", "volumeMounts: [{name: key, mountPath: /key}]"
	fork := newPullRequestEnv("someone")
	patchBoth := func(fields, volume string) string {
		return "pod-spec-patch: {containers: [{name: checkout, " + fields + "}, {name: agent, " + fields + "}], " +
			"volumes: [{name: key, " + volume + "}]}"
	}
	for _, volume := range []string{"secret: {secretName: git}", "csi: {driver: secrets-store.csi.k8s.io}"} {
		r := given{config: patchBoth(mount, volume), env: fork}.render(t)
		r.hasMounts("checkout")
		r.hasMounts("agent")
	}
	r := given{config: patchBoth("env: [{name: KEY, valueFrom: {secretKeyRef: {name: git, key: a}}}]", "emptyDir: {}"), env: fork}.render(t)
	equal(t, "the agent has KEY", slices.ContainsFunc(r.container("agent").Env, isNamed("KEY")), false)

	for config, plugin := range map[string]string{
		patchBoth(envFrom, "emptyDir: {}"):                                         "",
		"pod-spec-patch: {containers: [{name: proxy, image: a, " + envFrom + "}]}": "podSpecPatch: {shareProcessNamespace: true}",
	} {
		got := verdict(t, given{config: config, plugin: plugin, env: fork})
		equal(t, config+": "+got, strings.HasPrefix(got, "refused"), true)
		equal(t, config+", not from a fork", verdict(t, given{config: config, plugin: plugin}), "")
	}
}

func TestRefusalNeverSuggestsGivingAForkItsNode(t *testing.T) {
	for _, plugin := range []string{agentImage, privilegedStep, hostPathStep} {
		refusal := verdict(t, given{plugin: plugin, env: newPullRequestEnv("someone")}, withClusterToken, setPipeline("web"))
		equal(t, refusal, findConfigLines(refusal, "policy"), nil)
		equal(t, refusal, strings.HasPrefix(refusal, "refused"), true)

		for _, line := range findConfigLines(verdict(t, given{plugin: plugin}, withClusterToken, setPipeline("web")), "policy") {
			got := verdict(t, given{config: line, plugin: plugin, env: newPullRequestEnv("someone")}, withClusterToken, setPipeline("web"))
			equal(t, "a fork under "+line, strings.HasPrefix(got, "refused"), true)
		}
	}
}

// listStepSecrets names the Secrets in each container that runs a step's code.
func listStepSecrets(r rendered) (names []string) {
	for _, c := range slices.Concat(r.pod.InitContainers, r.pod.Containers) {
		if generatedName.MatchString(c.Name) {
			names = append(names, policy.ListSecrets(&c, r.pod.Volumes)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func TestForkGetsNoGitCredentials(t *testing.T) {
	const (
		envFrom = "envFrom: [{secretRef: {name: git}}]"
		mount   = "[{name: key, mountPath: /key}]"
		volume  = "volumes: [{name: key, secret: {secretName: git}}]"
		grant   = "\npolicy: {grants: [{name: a, to: [{pipeline: '*', forks: true}], allow: {secrets: [git]}}]}"
	)
	for _, config := range []string{
		"default-checkout-params: {gitCredentialsSecret: {secretName: git}}",
		"default-checkout-params: {" + envFrom + "}",
		"default-checkout-params: {sameContainer: true, " + envFrom + "}",
		"default-checkout-params: {extraVolumeMounts: " + mount + "}\npod-spec-patch: {" + volume + "}",
		"pod-spec-patch: {containers: [{name: checkout, " + envFrom + "}]}",
		"pod-spec-patch: {Containers: [{Name: checkout, EnvFrom: [{SecretRef: {Name: git}}]}]}",
		"pod-spec-patch: {containers: [{name: checkout, image: mine, " + envFrom + "}, {name: container-0, " + envFrom + "}]}",
		"pod-spec-patch: {containers: [{name: checkout, env: [{name: KEY, valueFrom: {secretKeyRef: {name: git, key: a}}}]}]}",
		"pod-spec-patch: {containers: [{name: checkout, volumeMounts: " + mount + "}], " + volume + "}",
		"default-resource-class-name: a\nresource-classes: {a: {podSpecPatch: {containers: [{name: checkout, " + envFrom + "}]}}}",
		"default-checkout-params: {" + envFrom + "}\ndefault-command-container: {" + envFrom + "}\ndefault-sidecar-params: {" + envFrom + "}",
	} {
		for _, plugin := range []string{"", "{checkout: {sameContainer: true}, sidecars: [{image: alpine}]}"} {
			fork := given{config: ownRepositories + config, plugin: plugin, env: newPullRequestEnv("someone")}
			in := fork.input(t)
			equal(t, config, listStepSecrets(mustRender(t, in)), nil)
			result, _ := Job(in)
			equal(t, config+": the warning has a grant", len(findConfigLines(result.Cautions.Error(), "policy")), 1)
			in.Job.Env = newPullRequestEnv("acme") // with the same config, which rendering must not have changed
			equal(t, config+", not from a fork", listStepSecrets(mustRender(t, in)), []string{"git"})

			for _, more := range []string{grant, "\npolicy: {mode: warn}"} {
				allowed := given{config: fork.config + more, plugin: plugin, env: fork.env}
				equal(t, allowed.config, listStepSecrets(allowed.render(t)), []string{"git"})
			}
		}
		for _, plugin := range []string{"checkout: {" + envFrom + "}", "checkout: {gitCredentialsSecret: {secretName: git}}"} {
			_, err := Job(given{config: ownRepositories + config, plugin: plugin, env: newPullRequestEnv("someone")}.input(t))
			equal(t, config+": "+plugin+" is forbidden", errors.Is(err, ErrForbidden), true)
		}
	}
}

func TestForkKeepsHooksAndTheOperatorsContainers(t *testing.T) {
	r := given{env: newPullRequestEnv("someone"), config: `
agent-config: {hooksVolume: {name: hooks, secret: {secretName: hooks}}}
default-checkout-params: {envFrom: [{secretRef: {name: git}}, {configMapRef: {name: hosts}}]}
pod-spec-patch: {containers: [{name: proxy, image: proxy, envFrom: [{secretRef: {name: git}}]}]}`}.render(t)
	equal(t, "Secrets", listStepSecrets(r), []string{"hooks"})
	equal(t, "ConfigMap", r.container("checkout").EnvFrom[0].ConfigMapRef.Name, "hosts")
	r.hasEnvFrom("proxy", "git")
}

func TestNetworkLabels(t *testing.T) {
	const egress = "restrict-fork-egress: true\n" + ownRepositories
	fork, own := newPullRequestEnv("someone"), newPullRequestEnv("acme")
	for name, tc := range map[string]struct {
		given
		group, egress string
	}{
		"a job alone":  {given{}, "none", ""},
		"with objects": {given{config: anyKind, plugin: "resources: [{kind: ConfigMap, metadata: {name: a}}]"}, testUUID, ""},
		"ingress off":  {given{config: "isolate-ingress: false"}, "", ""},
		"a fork":       {given{config: egress, env: fork}, "none", "no-metadata"},
		"not a fork":   {given{config: egress, env: own}, "none", ""},
		"egress off":   {given{config: ownRepositories, env: fork}, "none", ""},
		"in warn mode": {given{config: egress + "policy: {mode: warn}", env: fork}, "none", ""},
	} {
		job := tc.render(t).job
		labels := job.Spec.Template.Labels
		equal(t, name, []string{labels[kubejob.NetworkGroupLabel], labels[kubejob.EgressLabel]}, []string{tc.group, tc.egress})
		equal(t, name+": the Job's label", job.Labels[kubejob.EgressLabel], "")
	}
}

func TestForkWithRestrictedEgressGetsNoWarmPod(t *testing.T) {
	result, err := Job(given{config: "restrict-fork-egress: true\nwarm-pods: [count: 1]", env: newPullRequestEnv("someone")}.input(t))
	if err != nil || !strings.Contains(result.Fit.Obstacle, "egress policy") {
		t.Errorf("got %+v and error %v, expected the egress policy as the obstacle", result.Fit, err)
	}
}
