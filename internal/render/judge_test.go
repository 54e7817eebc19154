package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const (
	safeContainer = "image: alpine, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}"
	safePod       = "automountServiceAccountToken: false, securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}"
	anyKind       = "allowed-resources: [ConfigMap, Secret, Deployment, StatefulSet, JobSet]\n"
)

func example(t *testing.T, name string) string {
	config, err := os.ReadFile("../../examples/" + name + "/config.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(config)
}

// verdict is "" for a step that runs without remark. A podTemplate is taken from the plugin's key "template".
func verdict(t *testing.T, g given, adjust ...func(*Input)) string {
	t.Helper()
	var spec *corev1.PodSpec
	if text, ok := strings.CutPrefix(g.plugin, "template: "); ok {
		if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		g.plugin = "podTemplate: t"
	}
	in := g.input(t)
	in.JobToken, in.Template = true, func(string) (*corev1.PodSpec, error) { return spec, nil }
	for _, change := range adjust {
		change(&in)
	}
	result, err := Job(in)
	switch {
	case errors.Is(err, ErrForbidden):
		return "refused: " + err.Error()
	case err != nil:
		return "invalid: " + err.Error()
	case len(result.Warnings) > 0:
		return "warned: " + result.Warnings.Error()
	}
	return ""
}

// routes returns a plugin for each way of getting some fields into a container, and some into its pod.
func routes(inContainer, inPod string) map[string]string {
	container := "{name: mine, " + safeContainer + "}"
	if inContainer != "" {
		merged := map[string]any{}
		_ = yaml.Unmarshal([]byte(container), &merged)
		var more map[string]any
		_ = yaml.Unmarshal([]byte("{"+inContainer+"}"), &more)
		maps.Copy(merged, more)
		text, _ := json.Marshal(merged)
		container = string(text)
	}
	plain := "{name: other, " + safeContainer + "}"
	pod := "{" + safePod + ", containers: [" + container + "], " + inPod + "}"
	return map[string]string{
		"podSpec":        "podSpec: " + pod,
		"podTemplate":    "template: " + pod,
		"patch":          "podSpecPatch: {containers: [" + strings.Replace(container, "mine", "container-0", 1) + "], " + inPod + "}",
		"patch's own":    "podSpecPatch: {containers: [" + container + "], " + inPod + "}",
		"checkout":       "podSpecPatch: {containers: [" + strings.Replace(container, "mine", "checkout", 1) + "], " + inPod + "}",
		"init container": "podSpec: {containers: [" + plain + "], initContainers: [" + container + "], " + inPod + "}",
		"sidecar":        "{sidecars: [" + container + "], podSpecPatch: {" + inPod + "}}",
		"Deployment":     "resources: [{kind: Deployment, metadata: {name: a}, spec: {template: {spec: " + pod + "}}}]",
		"StatefulSet":    "resources: [{kind: StatefulSet, metadata: {name: a}, spec: {template: {spec: " + pod + "}}}]",
		"JobSet": "resources: [{kind: JobSet, metadata: {name: a}, spec: {replicatedJobs: [" +
			"{name: w, template: {spec: {template: {spec: " + pod + "}}}}]}}]",
	}
}

type attempt struct{ inContainer, inPod, want string }

func mounted(source, want string) attempt {
	return attempt{"volumeMounts: [{name: v, mountPath: /v}]", "volumes: [{name: v, " + source + "}]", want}
}

func waysToASecret(name, key, want string) []attempt {
	return []attempt{
		{fmt.Sprintf("env: [{name: A, valueFrom: {secretKeyRef: {name: %s, key: %s}}}]", name, key), "", want},
		{fmt.Sprintf("envFrom: [{prefix: A, secretRef: {name: %s}}]", name), "", want},
		mounted(fmt.Sprintf("secret: {secretName: %s}", name), want),
		mounted(fmt.Sprintf("secret: {secretName: %s, items: [{key: %s, path: a}]}", name, key), want),
		mounted(fmt.Sprintf("projected: {sources: [{secret: {name: %s}}]}", name), want),
		mounted(fmt.Sprintf("csi: {driver: d, nodePublishSecretRef: {name: %s}}", name), want),
		mounted(fmt.Sprintf("azureFile: {shareName: s, secretName: %s}", name), want),
	}
}

func tryEveryRoute(t *testing.T, config string, attempts []attempt) {
	for route, plugin := range routes("", "") {
		if got := verdict(t, given{config: config, plugin: plugin}); got != "" {
			t.Errorf("%s, with nothing in it: %s", route, got)
		}
	}
	for _, a := range attempts {
		for route, plugin := range routes(a.inContainer, a.inPod) {
			got := verdict(t, given{config: config, plugin: plugin})
			if !strings.HasPrefix(got, "refused: kubernetes") || !strings.Contains(got, a.want) {
				t.Errorf("%s, %s %s: got %q, want %q", route, a.inContainer, a.inPod, got, a.want)
			}
		}
	}
}

func TestEveryRouteIsClosedWithNoPolicy(t *testing.T) {
	tryEveryRoute(t, anyKind+"token-secrets: [more]\ncontroller-service-account: controller", slices.Concat(
		waysToASecret("buildkite-agent-token", "BUILDKITE_AGENT_TOKEN", "holds Slipway's tokens"),
		waysToASecret("more", "BUILDKITE_TOKEN", "holds Slipway's tokens"),
		waysToASecret("buildkite-1234-slipway-ticket", "token", "another job's"),
		waysToASecret("db-slipway-0123456789", "password", "another job's"),
		[]attempt{{"", "serviceAccountName: controller", "the controller's own"}, {"", "serviceAccount: controller", "the controller's own"}},
	))
}

func TestEveryRouteIsClosedByThePolicy(t *testing.T) {
	const configMap = `does not allow ConfigMap "prod"; its config-maps are ci-*`
	tryEveryRoute(t, anyKind+example(t, "hardened"), append(waysToASecret("prod", "key", `policy.allow does not allow Secret "prod"; `+
		`its secrets are ci-*`),
		attempt{"", "imagePullSecrets: [{name: prod}]", `does not allow Secret "prod"`},
		attempt{"env: [{name: A, valueFrom: {configMapKeyRef: {name: prod, key: a}}}]", "", configMap},
		attempt{"envFrom: [{configMapRef: {name: prod}}]", "", configMap},
		mounted("configMap: {name: prod}", configMap),
		mounted("projected: {sources: [{configMap: {name: prod}}]}", configMap),
		attempt{
			"image: evil/alpine",
			"",
			`does not allow image "docker.io/evil/alpine:latest"; its images are docker.io/library/*, registry.example.com/ci/*`,
		},
		attempt{"image: registry.example.com.evil.example/ci/a", "", "does not allow image"},
		mounted("image: {reference: evil/data}", "does not allow image"),
		mounted("hostPath: {path: /tmp/../etc}", `does not allow host path "/etc"; its host-paths list none`),
		mounted("persistentVolumeClaim: {claimName: prod}", `a volume of type "persistentVolumeClaim"`),
		attempt{"", "serviceAccountName: deployer", `service account "deployer"`},
		attempt{
			"securityContext: {privileged: true, allowPrivilegeEscalation: true}",
			"",
			"pod-security restricted, which does not allow privileged",
		},
		attempt{"securityContext: {capabilities: {add: [SYS_ADMIN]}}", "os: {name: windows}", "capabilities"},
		attempt{"securityContext: {runAsUser: 0}", "", "runAsUser=0"},
		attempt{"ports: [{containerPort: 80, hostPort: 80}]", "", "hostPort"},
		mounted("projected: {sources: [{serviceAccountToken: {path: t}}]}", `type "serviceAccountToken"`),
		mounted("ephemeral: {volumeClaimTemplate: {spec: {volumeName: prod}}}", `type "persistentVolumeClaim"`),
		attempt{"", "hostPID: true", "hostPID must be as the cluster's config has it"},
		attempt{"", "hostNetwork: true", "host namespaces"},
		attempt{"", "nodeSelector: {pool: prod}", `node selector "pool=prod"`},
		attempt{"", "nodeName: n1", `node selector "kubernetes.io/hostname=n1"`},
		attempt{
			"",
			"affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [" +
				"{weight: 1, preference: {matchExpressions: [{key: pool, operator: Exists}]}}]}}",
			`"pool=*"`,
		},
		attempt{"", "tolerations: [{operator: Exists}]", `a toleration of "*"`},
		attempt{"", "priorityClassName: system-node-critical", `PriorityClass "system-node-critical"`},
		attempt{"resources: {limits: {cpu: 9}}", "", "9 of cpu for one job; its max-resources has 8"},
		attempt{"", "resources: {requests: {memory: 17Gi}}", "17Gi of memory"},
	))
}

func TestVerdicts(t *testing.T) {
	const (
		wholesale = "gitEnvFrom: [{secretRef: {name: buildkite-agent-token}}]"
		digest    = "@sha256:0000000000000000000000000000000000000000000000000000000000000000"
		signed    = "policy: {mode: enforce}\nagent-config: {verificationJWKSVolume: {name: keys, secret: {secretName: keys}}}"
		operators = `
policy: {allow: {secrets: [], host-paths: [], images: [docker.io/library/alpine], pod-security: baseline, node-selectors: []}}
default-checkout-params: {envFrom: [{secretRef: {name: git}}]}
pod-spec-patch:
  runtimeClassName: gvisor
  nodeSelector: {pool: ci}
  volumes: [{name: cache, hostPath: {path: /cache}}]
  containers:
    - {name: container-0, volumeMounts: [{name: cache, mountPath: /cache, readOnly: true}],
       securityContext: {capabilities: {add: [NET_ADMIN]}}}
    - {name: vault, image: hashicorp/vault, envFrom: [{secretRef: {name: vault}}], securityContext: {privileged: true}}`
	)
	hardened := example(t, "hardened")
	for name, tc := range map[string]struct {
		given
		want string
	}{
		"the tokens' Secret, whole": {
			given{plugin: wholesale},
			"refused: kubernetes.gitEnvFrom[0].secretRef.name: Secret buildkite-agent-token holds",
		},
		"while migrating": {
			given{config: "warn-on-shared-token-secret: true", plugin: wholesale},
			"warned: kubernetes.gitEnvFrom[0]",
		},
		"which is no leave to mount": {
			given{config: "warn-on-shared-token-secret: true", plugin: "checkout: {gitCredentialsSecret: {secretName: buildkite-agent-token}}"},
			"refused",
		},
		"another key of it": {
			given{plugin: "sidecars: [{image: a, env: [{name: A, valueFrom: {secretKeyRef: {name: buildkite-agent-token, key: SSH_KEY}}}]}]"},
			"",
		},
		"the operator's use of it": {
			given{config: "default-command-params: {envFrom: [{secretRef: {name: buildkite-agent-token}}]}", plugin: "warm: false"},
			"",
		},
		"its own Secret": {
			given{config: anyKind + hardened, plugin: "{resources: [{kind: Secret, metadata: {name: a}}], gitEnvFrom: [{secretRef: {name: a}}]}"},
			"",
		},
		"the ticket's volume": {
			given{plugin: "extraVolumeMounts: [{name: slipway-ticket, mountPath: /t}]"},
			"invalid: kubernetes.extraVolumeMounts[0].name",
		},
		"a volume of that name": {
			given{plugin: "podSpecPatch: {volumes: [{name: slipway-ticket, emptyDir: {}}]}"},
			"invalid: kubernetes: the volume name",
		},
		"a label of Slipway's": {
			given{plugin: "metadata: {labels: {buildkite.com/job-uuid: a}}"},
			"refused: kubernetes.metadata.labels.buildkite.com/job-uuid",
		},
		"what it is charged": {
			given{plugin: "metadata: {annotations: {slipway.ci/demand: '[]'}}"},
			"refused: kubernetes.metadata.annotations.slipway.ci/demand",
		},
		"its tenant": {
			given{plugin: "metadata: {annotations: {buildkite.com/pipeline-slug: a}}"},
			"refused: kubernetes.metadata.annotations",
		},
		"the agent, with no policy": {given{plugin: "podSpecPatch: {containers: [{name: agent, image: mine}]}"}, ""},
		"the agent, with one": {
			given{config: signed, plugin: "podSpecPatch: {containers: [{name: agent, image: mine}]}"},
			"refused: kubernetes.podSpecPatch.containers[0]: the agent verifies signatures",
		},
		"its binary": {
			given{config: signed, plugin: "podSpecPatch: {initContainers: [{name: copy-agent, image: mine}]}"},
			"refused: kubernetes.podSpecPatch.initContainers[0]",
		},
		"its signature check": {
			given{
				config: signed,
				plugin: "podSpecPatch: {containers: [{name: agent, env: [" +
					"{name: BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR, value: warn}]}]}",
			},
			"refused",
		},
		"its keys": {
			given{config: signed, plugin: "podSpecPatch: {volumes: [{name: keys, secret: {secretName: mine}}]}"},
			"refused",
		},
		"its processes": {
			given{config: signed, plugin: "podSpecPatch: {shareProcessNamespace: true}"},
			"refused: kubernetes.podSpecPatch.shareProcessNamespace",
		},
		"the step's image": {
			given{config: hardened, env: map[string]string{"BUILDKITE_IMAGE": "evil/a"}},
			"refused: image: policy.allow does not allow",
		},
		"a tag beside a digest": {
			given{
				config: "policy: {allow: {images: ['docker.io/library/alpine:3*']}}",
				env:    map[string]string{"BUILDKITE_IMAGE": "alpine:3" + digest},
			},
			"refused",
		},
		"a host in a path": {
			given{config: "policy: {allow: {images: ['*.example.com/*']}}", env: map[string]string{"BUILDKITE_IMAGE": "evil.io/a.example.com/b"}},
			"refused",
		},
		"no digest": {
			given{config: "policy: {allow: {require-digests: true}}", env: map[string]string{"BUILDKITE_IMAGE": "alpine"}},
			"refused: image: policy.allow has require-digests",
		},
		"a digest": {
			given{config: "policy: {allow: {require-digests: true}}", env: map[string]string{"BUILDKITE_IMAGE": "alpine" + digest}},
			"",
		},
		"a deadline": {
			given{config: hardened, plugin: "jobActiveDeadlineSeconds: 7201"},
			"refused: kubernetes.jobActiveDeadlineSeconds",
		},
		"a timeout": {
			given{config: hardened, env: map[string]string{"BUILDKITE_TIMEOUT": "121"}},
			"refused: timeout_in_minutes",
		},
		"a directory's neighbour": {
			given{config: "policy: {allow: {host-paths: [/cache]}}", plugin: "podSpecPatch: {volumes: [{name: v, hostPath: {path: /cache2}}]}"},
			"refused",
		},
		"a directory's child": {
			given{config: "policy: {allow: {host-paths: [/cache]}}", plugin: "podSpecPatch: {volumes: [{name: v, hostPath: {path: /cache/go}}]}"},
			"",
		},
		"warn mode": {
			given{config: "policy: {mode: warn, allow: {plugin-keys: []}}", plugin: "warm: false"},
			"warned: kubernetes.warm: policy.allow does not allow",
		},
		"which spares no token":      {given{config: "policy: {mode: warn}", plugin: wholesale}, "refused"},
		"all that the operator adds": {given{config: operators, plugin: "podSpec: {containers: [{image: alpine}]}"}, ""},
		"the checkout's Secret": {
			given{config: operators, plugin: "commandParams: {envFrom: [{secretRef: {name: git}}]}"},
			"refused: kubernetes.commandParams.envFrom[0]",
		},
		"its cache, to write": {
			given{config: operators, plugin: "commandParams: {extraVolumeMounts: [{name: cache, mountPath: /rw}]}"},
			"refused",
		},
		"its cache, from elsewhere": {
			given{config: operators, plugin: "podSpecPatch: {volumes: [{name: cache, hostPath: {path: /}}]}"},
			"refused",
		},
		"one more capability": {
			given{
				config: operators,
				plugin: "podSpecPatch: {containers: [{name: container-0, securityContext: {capabilities: {add: [NET_ADMIN, SYS_ADMIN]}}}]}",
			},
			"refused",
		},
		"its container, changed": {
			given{config: operators, plugin: "podSpecPatch: {containers: [{name: vault, command: [sh]}]}"},
			"refused",
		},
		"its container, as a command": {given{config: operators, plugin: "podSpec: {containers: [{name: vault}]}"}, "refused"},
		"its container, removed": {
			given{config: operators, plugin: "podSpecPatch: {containers: [{name: vault, $patch: delete}]}"},
			"refused",
		},
		"its sandbox, for an object": {
			given{config: anyKind + operators, plugin: routes("", "nodeSelector: {pool: ci}")["Deployment"]},
			"refused: kubernetes.resources[0].spec.template: under a policy, runtimeClassName",
		},
		"its nodes, for an object": {
			given{config: anyKind + operators, plugin: routes("", "runtimeClassName: gvisor")["Deployment"]},
			"refused",
		},
		"an object that keeps both": {
			given{config: anyKind + operators, plugin: routes("", "runtimeClassName: gvisor, nodeSelector: {pool: ci}")["Deployment"]},
			"",
		},
		"the checkout's, as a mirror": {
			given{
				config: hardened + "default-checkout-params: {gitCredentialsSecret: {secretName: git}}",
				plugin: "checkout: {gitMirrors: {volume: {name: git-credentials-ro, secret: {secretName: git}}}}",
			},
			"refused",
		},
		"the agent's keys, to write": {
			given{
				config: "policy: {mode: enforce}\nagent-config: {verificationJWKSVolume: {name: keys, emptyDir: {}}}",
				plugin: "sidecars: [{image: a, volumeMounts: [{name: keys, mountPath: /k}]}]",
			},
			"refused",
		},
		"a workspace with contents": {
			given{config: hardened, plugin: "podSpecPatch: {volumes: [{name: workspace, configMap: {name: ci-a}}]}"},
			"refused",
		},
		"a workspace with a size": {
			given{config: hardened, plugin: "podSpecPatch: {volumes: [{name: workspace, emptyDir: {sizeLimit: 1Gi}}]}"},
			"",
		},
		"a limit, removed": {
			given{
				config: "policy: {allow: {max-resources: {cpu: 2}}}\ndefault-command-container: {resources: {limits: {cpu: 1}}}",
				plugin: "podSpecPatch: {containers: [{name: container-0, resources: {limits: {cpu: 0}}}]}",
			},
			"refused",
		},
		"the field, not its look-alike": {
			given{
				config: "policy: {allow: {secrets: []}}",
				plugin: "sidecars: [{image: a, env: [{name: a, value: a}], envFrom: [" +
					"{secretRef: {name: db}}]}, {image: a, env: [{name: A, value: db}]}]",
			},
			"refused: kubernetes.sidecars[0].envFrom[0].secretRef.name",
		},
		"a field of the pod": {
			given{config: hardened, plugin: "podSpecPatch: {hostNetwork: true}"},
			"refused: kubernetes.podSpecPatch.hostNetwork",
		},
		"its sandbox": {
			given{config: operators, plugin: "podSpecPatch: {runtimeClassName: runc}"},
			"refused: kubernetes.podSpecPatch.runtimeClassName",
		},
		"its nodes": {given{config: operators, plugin: "podSpecPatch: {nodeSelector: {pool: null}}"}, "refused"},
	} {
		if got := verdict(t, tc.given); !strings.HasPrefix(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestOnlyWhatAnAuthorCannotChooseGrants(t *testing.T) {
	pullRequest := func(repo string) map[string]string {
		return map[string]string{"BUILDKITE_PULL_REQUEST": "1", "BUILDKITE_PULL_REQUEST_REPO": repo, "BUILDKITE_REPO": repo}
	}
	deployer := given{config: example(t, "hardened"), plugin: "podSpec: {serviceAccountName: deployer, containers: [{image: alpine}]}"}
	docker := given{config: example(t, "docker"), tags: []string{"resource_class=docker"}}
	secret := given{config: example(t, "hardened"), plugin: "podSpec: {containers: [{image: alpine, envFrom: [{secretRef: {name: ci-a}}]}]}"}
	for name, tc := range map[string]struct {
		given
		pipeline, branch string
		env              map[string]string
		want             string
	}{
		"its branch":     {deployer, "deploy-web", "main", nil, ""},
		"another branch": {deployer, "deploy-web", "topic", nil, "policy.allow does not allow"},
		"another pipeline": {
			deployer, "web", "main", map[string]string{"BUILDKITE_PIPELINE_SLUG": "deploy-web"}, "policy.allow does not allow",
		},
		"a tag of that name": {deployer, "deploy-web", "main", map[string]string{"BUILDKITE_TAG": "main"}, "policy.allow does not allow"},
		"a fork's main": {
			deployer, "deploy-web", "main", pullRequest("https://github.com/evil/web.git"), "policy.allow does not allow",
		},
		"a pull request of ours":  {secret, "web", "topic", pullRequest("git@github.com:Acme/web.git"), ""},
		"a fork's":                {secret, "web", "topic", pullRequest("https://github.com/acme-evil/web"), "restriction forks does not allow"},
		"one that names no repo":  {secret, "web", "topic", pullRequest(""), "restriction forks does not allow"},
		"a class's pipeline":      {docker, "images", "topic", nil, ""},
		"a class, from elsewhere": {docker, "web", "main", nil, "resource class docker is only for pipeline images"},
		"a class, from a fork":    {docker, "images", "main", pullRequest("https://github.com/evil/images"), "without pull requests from forks"},
	} {
		tc.given.env = tc.env
		got := verdict(t, tc.given, func(in *Input) { in.Job.Pipeline, in.Job.Branch = tc.pipeline, tc.branch })
		if !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestUnderAPolicyTheAgentSeesNothingThatAStepWrites(t *testing.T) {
	const plugin = "{extraVolumeMounts: [{name: v, mountPath: /etc}], podSpecPatch: {volumes: [{name: v, emptyDir: {}}]}}"
	r := given{config: "policy: {mode: enforce}", plugin: plugin}.render(t)
	r.hasMounts("agent")
	r.hasEnv("agent", "BUILDKITE_HOOKS_PATH=/buildkite/hooks")
	r.hasMounts("container-0", "v:/etc")
}

func TestAPolicyThatCannotWork(t *testing.T) {
	for config, want := range map[string]string{
		"policy: {allow: {pod-security: restricted}}":                                          "pod-spec-patch",
		"{policy: {mode: enforce}, agent-config: {additional-hooks-paths: [/workspace/more]}}": "move it out of /workspace",
	} {
		if err := CheckConfig(given{config: config}.input(t).Config).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", config, err)
		}
	}
}
