package render

import (
	"regexp"
	"strings"
	"testing"
)

// waysToTheNode are refused by every route unless the config says otherwise.
var waysToTheNode = []attempt{
	{"securityContext: {privileged: true, allowPrivilegeEscalation: true}", "", "does not allow privileged"},
	{"securityContext: {capabilities: {add: [SYS_ADMIN]}}", "os: {name: windows}", "capabilities"},
	{"securityContext: {seccompProfile: {type: Unconfined}}", "", "seccompProfile"},
	{"ports: [{containerPort: 80, hostPort: 80}]", "", "hostPort"},
	{"", "hostPID: true", "host namespaces"},
	{"", "hostNetwork: true", "host namespaces"},
	mounted("hostPath: {path: /tmp/../etc}", "hostPath volumes"),
}

func TestEveryRouteToTheNodeIsClosedByDefault(t *testing.T) {
	for _, config := range []string{"", "policy: {allow: {secrets: []}}"} {
		tryEveryRoute(t, anyKind+config, waysToTheNode)
	}
}

func TestOneLineTrustsStepsAgain(t *testing.T) {
	for _, a := range append(waysToTheNode, attempt{"", "shareProcessNamespace: true", ""}) {
		for route, plugin := range routes(a.inContainer, a.inPod) {
			if got := verdict(t, given{config: anyKind + trustingSteps, plugin: plugin}, withClusterToken); got != "" {
				t.Errorf("%s, %s %s: %s", route, a.inContainer, a.inPod, got)
			}
		}
	}
	r := given{config: trustingSteps, plugin: extraMount}.render(t)
	r.hasEnv("agent", "BUILDKITE_HOOKS_PATH=/workspace/hooks")
	r.hasMounts("agent", "v:/etc")
}

const (
	extraMount     = "{extraVolumeMounts: [{name: v, mountPath: /etc}], podSpecPatch: {volumes: [{name: v, emptyDir: {}}]}}"
	agentImage     = "podSpecPatch: {containers: [{name: agent, image: mine}]}"
	privilegedStep = "podSpecPatch: {containers: [{name: container-0, securityContext: {privileged: true}}]}"
	hostPathStep   = "podSpecPatch: {volumes: [{name: v, hostPath: {path: /cache/go}}]}"
)

func withClusterToken(in *Input) { in.JobToken = false }

func TestWarnModeChangesNothingButTheVerdict(t *testing.T) {
	for _, plugin := range []string{extraMount, agentImage, privilegedStep, hostPathStep, "warm: false"} {
		warned := given{config: "policy: {mode: warn}", plugin: plugin}.render(t).job
		trusted := given{config: trustingSteps, plugin: plugin}.render(t).job
		equal(t, plugin, warned, trusted)
		for _, jobToken := range []bool{true, false} {
			token := func(in *Input) { in.JobToken = jobToken }
			refusal := verdict(t, given{plugin: plugin}, token)
			warning := verdict(t, given{config: "policy: {mode: warn}", plugin: plugin}, token)
			equal(t, plugin, warning, strings.Replace(refusal, "refused", "warned", 1))
		}
	}
}

func TestTheLinesInARefusalAllowTheStep(t *testing.T) {
	const everything = `podSpecPatch: {hostPID: true, volumes: [{name: a, hostPath: {path: /a}}, {name: b, hostPath: {path: "/b: c"}}],
  containers: [{name: agent, image: mine}]}`
	for _, env := range []map[string]string{nil, newPullRequestEnv("acme")} {
		for _, plugin := range []string{agentImage, privilegedStep, hostPathStep, everything} {
			judged := func(config, pipeline string) string {
				return verdict(t, given{config: ownRepositories + config, plugin: plugin, env: env}, withClusterToken, setPipeline(pipeline))
			}
			lines := regexp.MustCompile("`(policy: [^`]*)`").FindAllStringSubmatch(judged("", "web"), -1)
			if len(lines) != 2 {
				t.Fatalf("%s: want a line for the pipeline and one for all, got %q", plugin, judged("", "web"))
			}
			forWeb, forAll := lines[0][1], lines[1][1]
			equal(t, forWeb, judged(forWeb, "web"), "")
			equal(t, forWeb+" refuses another pipeline", strings.HasPrefix(judged(forWeb, "api"), "refused"), true)
			equal(t, forAll, judged(forAll, "api"), "")
			// Neither makes anything stricter for the rest.
			equal(t, "another step under "+forWeb, verdict(t, given{config: forWeb, plugin: agentImage}), "")
			equal(t, "another step under "+forAll, verdict(t, given{config: forAll, plugin: agentImage}), "")
		}
	}
}

func TestAgentIsGuardedWhereItHasSomethingToTake(t *testing.T) {
	patchAgent := func(fields string) string {
		return "pod-spec-patch: {containers: [{name: agent, " + fields + "}], volumes: [{name: node, hostPath: {path: /}}]}"
	}
	for config, privilege := range map[string]string{
		patchAgent("env: [{name: BUILDKITE_AGENT_TOKEN, value: t}]"):               "has the cluster's token",
		patchAgent("envFrom: [{secretRef: {name: buildkite-agent-token}}]"):        "has the cluster's token",
		"agent-config: {verification-jwks-file: /keys}":                            "verifies signatures",
		"agent-config: {signing-aws-kms-key: k}":                                   "verifies signatures",
		"agent-config: {signing-gcp-kms-key: k}":                                   "verifies signatures",
		"agent-config: {verification-failure-behavior: block}":                     "verifies signatures",
		patchAgent("env: [{name: BUILDKITE_AGENT_SIGNING_AWS_KMS_KEY, value: k}]"): "verifies signatures",
		patchAgent("securityContext: {privileged: true}"):                          "can reach the node",
		patchAgent("volumeMounts: [{name: node, mountPath: /node}]"):               "can reach the node",
	} {
		for _, plugin := range []string{
			agentImage,
			"podSpecPatch: {containers: [{name: agent, env: [{name: BUILDKITE_AGENT_ENDPOINT, value: 'http://mine'}]}]}",
			"podSpecPatch: {initContainers: [{name: copy-agent, image: mine}]}",
			"podSpecPatch: {initContainers: [{name: copy-agent, $patch: delete}]}",
			"podSpecPatch: {shareProcessNamespace: true}",
		} {
			if got := verdict(t, given{config: config, plugin: plugin}); !strings.Contains(got, "the agent "+privilege+", so") {
				t.Errorf("%s, %s: got %q", config, plugin, got)
			}
		}
		const resized = "podSpecPatch: {containers: [{name: agent, resources: {limits: {memory: 1Gi}}}]}"
		equal(t, config+", resized", verdict(t, given{config: config, plugin: resized}), "")

		in := given{config: config, plugin: extraMount}.input(t)
		in.JobToken = true
		r := mustRender(t, in)
		r.hasEnv("agent", "BUILDKITE_HOOKS_PATH=/buildkite/hooks")
		equal(t, config+": the agent has the step's mount", mountsVolume(r, "agent", "v"), false)
	}
}

func mountsVolume(r rendered, container, volume string) bool {
	for _, m := range r.container(container).VolumeMounts {
		if m.Name == volume {
			return true
		}
	}
	return false
}

func TestOperatorsLayersStayTrustedByDefault(t *testing.T) {
	const config = `
default-checkout-params: {gitMirrors: {volume: {name: mirrors, hostPath: {path: /mirrors}}}}
default-resource-class-name: docker
resource-classes:
  release: {podSpecPatch: {containers: [{name: container-0, volumeMounts: [{name: deploy, mountPath: /d}]}]}}
  docker:
    podSpecPatch:
      initContainers: [{name: dind, image: docker, restartPolicy: Always, securityContext: {privileged: true},
        volumeMounts: [{name: lib, mountPath: /l}]}]
      volumes: [{name: lib, hostPath: {path: /var/lib/docker}}]
pod-spec-patch:
  hostNetwork: true
  volumes: [{name: offered, hostPath: {path: /cache}}, {name: part, hostPath: {path: /}},
    {name: keys, hostPath: {path: /k}}, {name: deploy, hostPath: {path: /d}}]
  containers:
    - {name: container-0, volumeMounts: [{name: part, mountPath: /p, subPath: tools}]}
    - {name: checkout, volumeMounts: [{name: keys, mountPath: /keys}]}`
	mount := func(fields string) string {
		return "commandParams: {extraVolumeMounts: [{mountPath: /m, " + fields + "}]}"
	}
	for plugin, allowed := range map[string]bool{
		"podSpec: {containers: [{image: alpine}]}":                                           true,
		"podSpecPatch: {initContainers: [{name: dind, resources: {limits: {memory: 8Gi}}}]}": true,
		mount("name: offered"):                                             true,
		mount("name: part, subPath: tools"):                                true,
		mount("name: part"):                                                false,
		mount("name: deploy"):                                              false,
		"podSpecPatch: {shareProcessNamespace: true}":                      false,
		"{checkout: {skip: true}, " + mount("name: keys") + "}":            false,
		mount("name: lib"):                                                 false,
		"podSpecPatch: {initContainers: [{name: dind, command: [sh]}]}":    false,
		"podSpecPatch: {volumes: [{name: offered, hostPath: {path: /}}]}":  false,
		"checkout: {gitMirrors: {volume: {name: m, hostPath: {path: /}}}}": false,
	} {
		if got := verdict(t, given{config: config, plugin: plugin}); (got == "") != allowed || strings.HasPrefix(got, "invalid") {
			t.Errorf("%s: got %q, want allowed: %t", plugin, got, allowed)
		}
	}
}

func TestHooksThatAStepCouldReplaceStopTheStart(t *testing.T) {
	const guarded = "enable-job-acquisition-tokens: false\n"
	for _, hooks := range []string{
		"agent-config: {hooks-path: /workspace/h}\n",
		"default-command-params: {extraVolumeMounts: [{name: workspace, mountPath: /workspace/hooks}]}\n",
		"pod-spec-patch: {containers: [{name: agent, env: [{name: BUILDKITE_HOOKS_PATH, value: /workspace/h}]}]}\n",
		"resource-classes: {a: {podSpecPatch: {containers: [{name: agent, env: [{name: BUILDKITE_HOOKS_PATH, value: /workspace/h}]}]}}}\n",
		"pod-spec-patch: {initContainers: [{name: hooks, image: a, command: [cp, -r, /hooks, /workspace/hooks]}]}\n",
	} {
		for config, fails := range map[string]bool{
			guarded + hooks:                          true,
			hooks:                                    false,
			guarded + hooks + "policy: {mode: warn}": false,
			guarded + hooks + "policy: {allow: {agent-changes: true}}": false,
		} {
			if err := CheckConfig(given{config: config}.input(t).Config).Err(); (err != nil) != fails {
				t.Errorf("%s: got %v", config, err)
			}
		}
	}
}

func TestAWorkspaceOnTheNodeIsTrustedOnlyAtItsSubPath(t *testing.T) {
	const (
		podName = "env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"
		config  = "workspace-volume: {name: ws, hostPath: {path: /ws}}\nworkspace-mount-sub-path-expr: $(POD)\n" +
			"pod-spec-patch: {containers: [{name: agent, " + podName + "}, {name: container-0, " + podName + "}]}"
	)
	for plugin, allowed := range map[string]bool{
		"sidecars: [{image: a, " + podName + "}]":                           true,
		"sidecars: [{image: a, env: [{name: POD, value: another-pod}]}]":    false,
		"commandParams: {extraVolumeMounts: [{name: ws, mountPath: /all}]}": false,
	} {
		if got := verdict(t, given{config: config, plugin: plugin}); (got == "") != allowed {
			t.Errorf("%s: got %q, want allowed: %t", plugin, got, allowed)
		}
	}
}

func TestAStepsOptionsCannotQuoteTheAgentsEnv(t *testing.T) {
	given{plugin: `checkout: {cleanFlags: "$(BUILDKITE_AGENT_TOKEN)", gitMirrors: {path: "/$(A)"}}`}.render(t).
		hasEnv("agent", "BUILDKITE_GIT_CLEAN_FLAGS=$$(BUILDKITE_AGENT_TOKEN)", "BUILDKITE_GIT_MIRRORS_PATH=/$$(A)")
}

func TestAStepIsToldOfHooksThatAreNotLookedFor(t *testing.T) {
	const plugin = "{extraVolumeMounts: [{name: v, mountPath: /workspace/hooks}], podSpec: {volumes: [{name: v}]}}"
	result, err := Job(given{plugin: plugin}.input(t))
	if err != nil || !strings.Contains(result.Notices.Error(), "mount them at /buildkite/hooks") {
		t.Errorf("got %v, with the notices %q", err, result.Notices)
	}
}
