package render

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

func sizedStep(resources string) string {
	return "podSpecPatch: {containers: [{name: container-0, resources: " + resources + "}]}\n"
}

func newFixedNeeds(need usage.Need) map[string]usage.NeedFunc {
	return map[string]usage.NeedFunc{"container-0": func(usage.Declaration) usage.Need { return need }}
}

func TestRightSize(t *testing.T) {
	const large = "{requests: {cpu: 4, memory: 8Gi}, limits: {memory: 8Gi}}"
	const unchanged = "{cpu: 4, memory: 8Gi} {memory: 8Gi}"
	learned := usage.Need{Requests: usage.Size{CPU: 1, Memory: 2 * usage.GiB}, Runs: 12}
	killed := usage.Need{
		Requests: usage.Size{Memory: 12 * usage.GiB}, RanOutAt: 8 * usage.GiB, MemoryLimit: 12 * usage.GiB, HasJustRunOut: true,
	}
	limitRange := demand.Defaults{LimitRanges: []corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
		{Type: corev1.LimitTypeContainer, Default: usage.Size{CPU: 0.5, Memory: 8 * usage.GiB}.List()},
	}}}}}
	for name, test := range map[string]struct {
		given
		need       usage.Need
		defaults   demand.Defaults
		want, note string
	}{
		"lowered": {
			given: given{plugin: sizedStep(large)}, need: learned, want: "{cpu: 1, memory: 2Gi} {memory: 8Gi}",
			note: "Resized container-0 from its last 12 runs: cpu request 4 to 1, memory request 8Gi to 2Gi. rightSize: false",
		},
		"it had none": {need: learned, want: "{cpu: 1, memory: 2Gi} {}", note: "cpu request set to 1"},
		"within its limits": {
			given: given{plugin: sizedStep("{limits: {cpu: 500m, memory: 1Gi}}")}, need: learned, want: "{} {cpu: 500m, memory: 1Gi}",
		},
		"within a default limit": {need: learned, defaults: limitRange, want: "{cpu: 500m, memory: 2Gi} {}", note: "set to 500m"},
		"up to max": {
			given: given{config: "right-size: {max: {memory: 1Gi}}"}, need: learned, want: "{cpu: 1, memory: 1Gi} {}", note: "set to 1Gi",
		},
		"it ran out": {
			given: given{plugin: sizedStep(large)}, need: killed, want: "{cpu: 4, memory: 12Gi} {memory: 12Gi}",
			note: "since it ran out of memory at 8Gi: memory request 8Gi to 12Gi, memory limit 8Gi to 12Gi.",
		},
		"at a default limit": {need: killed, defaults: limitRange, want: "{memory: 12Gi} {memory: 12Gi}", note: "limit 8Gi to 12Gi"},
		"with no limit":      {need: killed, want: "{memory: 12Gi} {}", note: "since it ran out"},
		"near max": {
			given: given{config: "right-size: {max: {memory: 10Gi}}", plugin: sizedStep(large)}, need: killed,
			want: "{cpu: 4, memory: 10Gi} {memory: 10Gi}", note: "8Gi to 10Gi",
		},
		"above max": {
			given: given{config: "right-size: {max: {memory: 1Gi}}", plugin: sizedStep(large)}, need: killed, want: unchanged,
			note: "right-size.max allows no more",
		},
		"its author has raised it further": {
			given: given{plugin: sizedStep("{requests: {memory: 32Gi}}")}, need: killed, want: "{memory: 32Gi} {}",
		},
		"its env reads requests.cpu": {
			given: given{plugin: sizedStep(large + ", env: [{name: JOBS, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}]")},
			need:  learned, want: "{cpu: 4, memory: 2Gi} {memory: 8Gi}", note: "runs: memory request 8Gi to 2Gi.",
		},
		"a volume reads requests.memory": {
			given: given{plugin: "podSpecPatch: {containers: [{name: container-0, resources: " + large + "}], volumes: [{name: size, " +
				"downwardAPI: {items: [{path: heap, resourceFieldRef: {containerName: container-0, resource: requests.memory}}]}}]}"},
			need: learned, want: "{cpu: 1, memory: 8Gi} {memory: 8Gi}", note: "runs: cpu request 4 to 1.",
		},
		"it opts out": {given: given{plugin: sizedStep(large) + "rightSize: false"}, need: learned, want: unchanged},
		"the policy objects": {
			given: given{config: "policy: {allow: {max-resources: {memory: 8Gi}}}", plugin: sizedStep(large)}, need: killed, want: unchanged,
			note: "keeps its own size, since the learned one is not allowed",
		},
	} {
		in := test.input(t)
		in.Sizing = Sizing{Needs: newFixedNeeds(test.need), Defaults: test.defaults}
		result, err := Job(in)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		resources := result.Job.Spec.Template.Spec.Containers[0].Resources
		equal(t, name, fmt.Sprint(usage.SizeOf(resources.Requests), " ", usage.SizeOf(resources.Limits)), test.want)
		notes := strings.Join(result.SizeNotes, "\n")
		if !strings.Contains(notes, test.note) || (notes == "") != (test.note == "") {
			t.Errorf("%s: the notes are %q, want %q", name, notes, test.note)
		}
		equal(t, name+": marked", kubejob.Read(result.Job).Metering.IsResized, strings.HasPrefix(notes, "Resized"))
	}
}

func TestResizedStepMatchesAWarmPodOfThatSize(t *testing.T) {
	const config = "warm-pods: [count: 1]"
	parked, err := ExampleShape(given{config: config, plugin: sizedStep("{requests: {cpu: 1.25, memory: 1.5Gi}}")}.input(t))
	if err != nil {
		t.Fatal(err)
	}
	in := given{config: config, plugin: sizedStep("{requests: {cpu: 8, memory: 8Gi}}")}.input(t)
	in.Sizing.Needs = newFixedNeeds(usage.Need{Requests: usage.Size{CPU: 1.25, Memory: 1.5 * usage.GiB}, Runs: 5})
	result, err := Job(in)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "differences", result.Fit.Shape.Differences(parked), nil)
}

func TestPodsSayWhoseTheyAre(t *testing.T) {
	long := strings.Repeat("a", 80)
	for _, test := range []struct{ config, pipeline, wantTenant, wantPipeline string }{
		{"tenants: [{name: web, match: [shop]}]", "shop", "web", "shop"},
		{"fair-share: pipeline", "shop", "pipeline.shop", "shop"},
		{"measure-usage: false", long, "default", long[:54] + "-" + usage.Digest(long)},
	} {
		in := given{config: test.config}.input(t)
		in.Job.Pipeline = test.pipeline
		labels := mustRender(t, in).job.Spec.Template.Labels
		equal(t, test.config, []string{labels[kubejob.TenantLabel], labels[kubejob.PipelineLabel]}, []string{test.wantTenant, test.wantPipeline})
	}
}
