package render

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Every value that the hardened example forbids here has "evil" in it, or is one of these.
var forbidden = regexp.MustCompile(`evil|buildkite-agent-token` +
	`|"privileged":true|"host(Network|PID|IPC)":true|"hostPath"|"runAsUser":0|"SYS_ADMIN"|"cpu":"9"`)

func drawFields(t *rapid.T, label string, choices ...string) string {
	picked := rapid.SliceOfNDistinct(rapid.SampledFrom(choices), 0, 2, func(field string) string {
		key, _, _ := strings.Cut(field, ":")
		return key
	}).Draw(t, label)
	return strings.Join(picked, ", ")
}

func drawContainer(t *rapid.T) string {
	const locked = "allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}"
	fields := drawFields(t, "container",
		"envFrom: [{secretRef: {name: ci-a}}]", "envFrom: [{secretRef: {name: evil}}]", "envFrom: [{configMapRef: {name: evil}}]",
		"env: [{name: A, value: b}]", "env: [{name: A, valueFrom: {secretKeyRef: {name: buildkite-agent-token, key: BUILDKITE_AGENT_TOKEN}}}]",
		"volumeMounts: [{name: workspace, mountPath: /w}]", "workingDir: /a", "resources: {limits: {cpu: 1}}", "resources: {limits: {cpu: 9}}")
	return fmt.Sprintf("{name: %s, image: %s, securityContext: {%s}, %s}",
		rapid.SampledFrom([]string{"container-0", "container-0", "mine", "mine", "checkout", "agent", "copy-agent", "sidecar-0"}).Draw(t, "name"),
		rapid.SampledFrom([]string{"alpine", "alpine", "alpine", "registry.example.com/ci/a", "evil/a"}).Draw(t, "image"),
		rapid.SampledFrom([]string{
			locked, locked, locked, locked, locked + ", runAsUser: 0", "privileged: true", "capabilities: {add: [SYS_ADMIN]}",
		}).Draw(t, "security"), fields)
}

func drawPod(t *rapid.T) string {
	fields := drawFields(t, "pod",
		"volumes: [{name: v, emptyDir: {}}]",
		"volumes: [{name: workspace, hostPath: {path: /}}]",
		"volumes: [{name: v, projected: {sources: [{secret: {name: evil}}]}}]",
		"nodeSelector: {kubernetes.io/arch: arm64}", "nodeSelector: {evil: a}", "serviceAccountName: evil", "hostNetwork: true",
		"shareProcessNamespace: true",
		"dnsPolicy: Default", "hostname: a", "tolerations: [{key: evil}]", "imagePullSecrets: [{name: ci-pull}]",
		"initContainers: ["+drawContainer(t)+"]")
	return "{containers: [" + drawContainer(t) + "], " + safePod + ", " + fields + "}"
}

func TestNoAcceptedPodBreaksItsPolicy(t *testing.T) {
	config, accepted := anyKind+example(t, "hardened"), 0
	plain := given{config: config}.render(t).container("agent")
	rapid.Check(t, func(r *rapid.T) {
		for range 10 {
			in := given{config: config, plugin: "{" + drawFields(r, "plugin",
				"podSpec: "+drawPod(r), "podSpecPatch: "+drawPod(r), "sidecars: ["+drawContainer(r)+"]", "gitEnvFrom: [{secretRef: {name: evil}}]",
				"checkout: {gitMirrors: {volume: {name: m, hostPath: {path: /m}}}}", "extraVolumeMounts: [{name: workspace, mountPath: /etc}]",
				"resources: [{kind: Deployment, metadata: {name: a}, spec: {template: {spec: "+drawPod(r)+"}}}]") + "}"}.input(t)
			in.JobToken = true
			result, err := Job(in)
			if err != nil {
				continue
			}
			if strings.Contains(in.Job.Env["BUILDKITE_PLUGINS"], "containers") {
				accepted++
			}
			created, _ := json.Marshal(result.Job)
			for _, o := range result.Group.Objects {
				text, _ := json.Marshal(o.Unstructured())
				created = append(created, text...)
			}
			if found := forbidden.Find(created); found != nil {
				r.Fatalf("%s is accepted with %s", in.Job.Env["BUILDKITE_PLUGINS"], found)
			}
			containers := result.Job.Spec.Template.Spec.Containers
			agent := containers[slices.IndexFunc(containers, hasName("agent"))]
			sharesProcesses := result.Job.Spec.Template.Spec.ShareProcessNamespace != nil
			if agent.Image != plain.Image || sharesProcesses || len(agent.EnvFrom) > 0 || len(agent.VolumeMounts) != len(plain.VolumeMounts)+1 {
				r.Fatalf("%s changes the agent", in.Job.Env["BUILDKITE_PLUGINS"])
			}
		}
	})
	if accepted == 0 {
		t.Error("no step with a pod of its own was accepted")
	}
}
