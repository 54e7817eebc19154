package render

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/render/gate"
)

func (g given) fit(t *testing.T) *Fit {
	t.Helper()
	g.config += "\nwarm-pods: [count: 1]"
	result, err := Job(g.input(t))
	if err != nil {
		t.Fatal(err)
	}
	return result.Fit
}

func TestShapeIsThePodWithoutItsJob(t *testing.T) {
	const own = "{podSpec: {containers: [{image: go, env: [{name: A, value: secret}]}]}, "
	for name, test := range map[string]struct {
		a, b given
		want []string
	}{
		"another command": {a: given{command: "a"}, b: given{command: "b"}},
		"a container's too": {
			a: given{plugin: "podSpec: {containers: [{image: go, command: [a]}]}"},
			b: given{plugin: "podSpec: {containers: [{image: go}]}"},
		},
		"tags, env, deadline": {b: given{
			tags: []string{"os=linux"},
			env:  map[string]string{"BUILDKITE_BRANCH": "x", "BUILDKITE_TIMEOUT": "999"},
		}},
		"an image": {
			b:    given{env: map[string]string{"BUILDKITE_IMAGE": "go"}},
			want: []string{"spec.containers[agent].command", "spec.containers[agent].imagePullPolicy", "spec.containers[container-0].image"},
		},
		"a label": {b: given{plugin: "metadata: {labels: {team: a}}"}, want: []string{"metadata.labels"}},
		"an annotation": {
			given{plugin: "metadata: {annotations: {inject: a}}"},
			given{plugin: "metadata: {annotations: {inject: b}}"},
			[]string{"metadata.annotations.inject"},
		},
		"a variable": {
			given{plugin: own + "}"},
			given{plugin: strings.Replace(own, "secret", "other", 1) + "}"},
			[]string{"spec.containers[container-0].env[A].value"},
		},
		"the token's Secret": {
			b:    given{config: "agent-token-secret: other"},
			want: []string{"spec.containers[agent].env[BUILDKITE_AGENT_TOKEN].valueFrom.secretKeyRef.name"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := test.a.fit(t).Shape, test.b.fit(t).Shape
			equal(t, "differences", a.Differences(b), test.want)
			equal(t, "digests are equal", a.Digest == b.Digest, test.want == nil)
		})
	}
}

func TestStepsThatGoCold(t *testing.T) {
	field := func(path string) string {
		return `sidecars: [{name: s, image: a, env: [{name: A, valueFrom: {fieldRef: {fieldPath: "` + path + `"}}}]}]`
	}
	mounts := func(volume string) string {
		return "podSpec: {volumes: [{name: v, " + volume + "}], initContainers: [{name: i, image: a, volumeMounts: [{name: v, mountPath: /v}]}]}"
	}
	const claim = "workspace-volume: {persistentVolumeClaim: {claimName: c}}"
	for _, test := range []struct {
		given
		obstacle string
	}{
		{given{plugin: "warm: false"}, "warm: false"},
		{given{plugin: "warm: true"}, ""},
		{given{plugin: field("metadata.labels['buildkite.com/job-uuid']")}, "container s reads"},
		{given{plugin: field("metadata.labels['team']")}, ""},
		{given{plugin: field("status.podIP")}, ""},
		{given{plugin: field("metadata.name")}, "container s reads"},
		{given{plugin: field("metadata.labels['job-name']")}, "container s reads"},
		{given{plugin: field("metadata.name"), config: "workspace-mount-sub-path-expr: $(A)"}, ""},
		{given{plugin: "podSpecPatch: {securityContext: {runAsUser: 1000}}"}, ""},
		{given{plugin: mounts("downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.annotations}}]}")}, "container i reads"},
		{
			given{plugin: mounts("projected: {sources: [downwardAPI: {items: [{path: p, fieldRef: {fieldPath: metadata.labels}}]}]}")},
			"container i reads",
		},
		{given{plugin: mounts("hostPath: {path: /cache}"), config: trustingSteps}, "init container i mounts v"},
		{given{plugin: mounts("configMap: {name: c}")}, ""},
		{given{config: claim}, "init container copy-agent mounts workspace"},
		{given{config: claim + "\nworkspace-mount-sub-path-expr: $(POD)"}, ""},
		{given{plugin: "podSpecPatch: {activeDeadlineSeconds: 60}"}, "activeDeadlineSeconds"},
		{given{command: "echo $(A)", plugin: "podSpec: {containers: [{image: a, env: [{name: A, value: b}]}]}"}, "expand"},
		{given{command: "echo $(B) $$", plugin: "podSpec: {containers: [{image: a, env: [{name: A, value: b}]}]}"}, ""},
		{given{command: "echo $$", config: "expand-commands: true"}, "expand"},
		{given{command: "echo $A", config: "expand-commands: true"}, ""},
	} {
		if got := test.fit(t).Obstacle; !strings.Contains(got, test.obstacle) || (got == "") != (test.obstacle == "") {
			t.Errorf("%+v: the obstacle is %q, want %q", test.given, got, test.obstacle)
		}
	}
}

// A parked pod and its ticket have to add up to the pod that the job would have had.
func TestParkedPodWithItsTicketIsTheColdPod(t *testing.T) {
	g := given{
		command: "make 'it'",
		tags:    []string{"queue=ci"},
		plugin:  `podSpec: {containers: [{image: a}, {image: b, command: [own]}, {image: c, env: [{name: BUILDKITE_COMMAND, value: set}]}]}`,
	}
	shape, err := ExampleShape(g.input(t))
	parked := shape.Parked(g.input(t).Config, "warm")
	if err != nil {
		t.Fatal(err)
	}
	pod, ticket, cold := parked.Spec.Template.Spec, g.fit(t).Ticket, g.render(t)
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == ticketVolume })
	files := map[string][]byte{}
	for i := range pod.Containers {
		c, file := &pod.Containers[i], gate.WorkerFile(slices.Index(kubejob.Read(parked).Workers, pod.Containers[i].Name))
		if c.Name == kubejob.AgentContainer {
			c.VolumeMounts, file = c.VolumeMounts[:len(c.VolumeMounts)-1], gate.AgentFile
		}
		for _, e := range cold.container(c.Name).Env[len(c.Env):] {
			c.Env, files[file] = append(c.Env, e), append(files[file], gate.Export(e.Name, e.Value)...)
		}
	}
	equal(t, "pod", &pod, cold.pod)
	equal(t, "ticket", ticket, files)
}

func TestOnlyAHarmlessShapeOfATrustedJobIsLearned(t *testing.T) {
	const config = "warm-budget: {pods: 1}\n"
	const patch = "podSpecPatch: {containers: [{name: container-0, %s}]}"
	const operatorsInit = "pod-spec-patch: {initContainers: [{name: fetch, image: fetcher}]}"
	fork := map[string]string{"BUILDKITE_PULL_REQUEST": "1", "BUILDKITE_PULL_REQUEST_REPO": "https://example.com/fork.git"}
	withVolume := func(source string) given {
		return given{config: config + trustingSteps, plugin: "podSpecPatch: {volumes: [{name: v, " + source + "}]}"}
	}
	for name, test := range map[string]struct {
		given
		want bool
	}{
		"a plain step":            {given{config: config}, true},
		"a sidecar":               {given{config: config, plugin: "sidecars: [{image: 'redis:8'}]"}, true},
		"the operator's init":     {given{config: config + operatorsInit, plugin: "sidecars: [{image: 'redis:8'}]"}, true},
		"a branch's tag":          {given{config: config, env: map[string]string{"BUILDKITE_IMAGE": "app:main"}}, true},
		"a GPU":                   {given{config: config, plugin: fmt.Sprintf(patch, "resources: {limits: {nvidia.com/gpu: 1}}")}, false},
		"a patched size":          {given{config: config, plugin: fmt.Sprintf(patch, "resources: {limits: {cpu: 1}}")}, true},
		"a patched hook":          {given{config: config, plugin: fmt.Sprintf(patch, "lifecycle: {postStart: {sleep: {seconds: 1}}}")}, false},
		"a fork":                  {given{config: config, env: fork}, false},
		"its own init":            {given{config: config, plugin: "podSpecPatch: {initContainers: [{name: i, image: 'i:1'}]}"}, false},
		"its own init in podSpec": {given{config: config, plugin: "podSpec: {initContainers: [{name: i, image: 'i:1'}]}"}, false},
		"the operator's, patched": {
			given{config: config + operatorsInit, plugin: "podSpecPatch: {initContainers: [{name: fetch, args: [x]}]}"}, false,
		},
		"an unlisted registry": {given{config: config, plugin: "podSpec: {containers: [{image: 'registry:5000/app:1'}]}"}, false},
		"no listed registry":   {given{config: config + "warm-registries: []", plugin: "sidecars: [{image: 'redis:8'}]"}, false},
		"a digest":             {given{config: config, plugin: "sidecars: [{image: 'registry:5000/app" + testDigest + "'}]"}, true},
		"the operator's image": {given{config: config + "image: registry:5000/agent"}, true},
		"a stated Always": {
			given{config: config, plugin: "podSpec: {containers: [{image: 'app:main', imagePullPolicy: Always}]}"}, true,
		},
		"a claim":               {withVolume("persistentVolumeClaim: {claimName: c}"), false},
		"a host path":           {withVolume("hostPath: {path: /data}"), false},
		"a CSI volume":          {withVolume("csi: {driver: secrets}"), false},
		"an image volume":       {withVolume("image: {reference: 'data:1'}"), false},
		"a pinned image volume": {withVolume("image: {reference: 'data" + testDigest + "'}"), true},
		"a projected Secret":    {withVolume("projected: {sources: [secret: {name: s}]}"), true},
		"a trust bundle":        {withVolume("projected: {sources: [clusterTrustBundle: {name: b, path: p}]}"), false},
		"an empty ephemeral":    {withVolume("ephemeral: {volumeClaimTemplate: {spec: {}}}"), true},
		"a cloned ephemeral":    {withVolume("ephemeral: {volumeClaimTemplate: {spec: {dataSource: {kind: VolumeSnapshot, name: s}}}}"), false},
		"a host port": {
			given{config: config + trustingSteps, plugin: fmt.Sprintf(patch, "ports: [{containerPort: 1, hostPort: 1}]")}, false,
		},
	} {
		result, err := Job(test.input(t))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if obstacle := result.Fit.LearningObstacle; (obstacle == "") != test.want {
			t.Errorf("%s: the obstacle is %q; expected it to be learnable: %t", name, obstacle, test.want)
		}
	}
}

const testDigest = "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

func TestImagesToVerify(t *testing.T) {
	const always = "podSpecPatch: {containers: [{name: container-0, imagePullPolicy: Always}]}"
	stepImage := map[string]string{"BUILDKITE_IMAGE": "go"}
	for name, test := range map[string]struct {
		given
		expected []TaggedImage
	}{
		"the config's":         {},
		"the config's, Always": {given{config: "image: agent", plugin: always}, []TaggedImage{{"agent", "container-0", true}}},
		"the step's":           {given{env: stepImage}, []TaggedImage{{"go", "container-0", false}}},
		"Always in the config": {
			given{config: "default-command-container: {imagePullPolicy: Always}", env: stepImage}, []TaggedImage{{"go", "container-0", false}},
		},
		"unnamed containers": {
			given{plugin: "{podSpec: {containers: [{image: a, imagePullPolicy: Always}]}, sidecars: [{image: b, imagePullPolicy: Always}]}"},
			[]TaggedImage{{"b", "sidecar-0", true}, {"a", "container-0", true}},
		},
		"a digest": {given{plugin: "sidecars: [{image: 'b" + testDigest + "', imagePullPolicy: Always}]"}, nil},
	} {
		if actual := test.fit(t).Images; !slices.Equal(actual, test.expected) {
			t.Errorf("%s: got %v, expected %v", name, actual, test.expected)
		}
	}
}

func TestTheAgentIsCopiedOnlyIfSomeContainerLacksIt(t *testing.T) {
	const overBin = "podSpecPatch: {volumes: [{name: v, emptyDir: {}}], " +
		"containers: [{name: container-0, volumeMounts: [{name: v, mountPath: /usr/local}]}]}"
	for want, all := range map[string][]given{
		"link": {{}},
		"copy": {{env: map[string]string{"BUILDKITE_IMAGE": "go"}}, {plugin: overBin}},
	} {
		for _, g := range all {
			result, err := Job(g.input(t))
			if err != nil {
				t.Fatal(err)
			}
			containers := result.Job.Spec.Template.Spec.Containers
			if agent := containers[slices.IndexFunc(containers, hasName("agent"))]; !slices.Contains(agent.Command, want) {
				t.Errorf("%+v: the agent's container does not %s its binaries", g, want)
			}
		}
	}
}

func TestAShapeRequestsItsLimitsUnlessItSaysOtherwise(t *testing.T) {
	shape := given{plugin: "podSpec: {containers: [{image: 'go:1', resources: {limits: {cpu: 16}}}]}"}.fit(t).Shape
	equal(t, "millicores", shape.Requests["cpu"], int64(16_000))
}

func TestIdleWarmPodHasNoDoNotDisruptAnnotation(t *testing.T) {
	for _, annotations := range []string{"", kubejob.DoNotDisruptAnnotation + ": true", kubejob.DoNotDisruptAnnotation + ": false"} {
		g := given{config: "default-metadata: {annotations: {" + annotations + "}}"}
		job := g.fit(t).Shape.Parked(g.input(t).Config, "warm")
		for _, actual := range []map[string]string{job.Annotations, job.Spec.Template.Annotations} {
			_, isSet := actual[kubejob.DoNotDisruptAnnotation]
			equal(t, "do-not-disrupt is set, given "+annotations, isSet, false)
			equal(t, "safe-to-evict", actual[kubejob.SafeToEvictAnnotation], "true")
		}
	}
}
