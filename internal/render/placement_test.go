package render

import "testing"

func TestPriorityClassFollowsPriority(t *testing.T) {
	const config = `priority-classes: [{name: urgent, min-priority: 10}, {name: normal, min-priority: 0}]`
	for _, tc := range []struct {
		priority     int
		plugin, want string
	}{{-1, "", ""}, {9, "", "normal"}, {10, "", "urgent"}, {10, "podSpecPatch: {priorityClassName: own}", "own"}} {
		in := given{config: config, plugin: tc.plugin, command: "true"}.input(t)
		in.Job.Priority = tc.priority
		equal(t, "the class", mustRender(t, in).pod.PriorityClassName, tc.want)
	}
}

func TestAWarmPodIsOnTheFirstFlavorThatSuitsIt(t *testing.T) {
	in := given{
		config:  `{warm-pods: [{}], flavors: [{name: arm, node-selector: {arch: arm}}, {name: spot, node-selector: {spot: "true"}}]}`,
		plugin:  `podSpecPatch: {nodeSelector: {arch: amd}}`,
		command: "true",
	}.input(t)
	shape, err := ExampleShape(in)
	job := shape.Parked(in.Config, "parked")
	if err != nil {
		t.Fatal(err)
	}
	cold, _ := Job(in)
	equal(t, "the selector", job.Spec.Template.Spec.NodeSelector, map[string]string{"arch": "amd", "spot": "true"})
	equal(t, "the job's fit", []string{cold.Fit.Shape.Flavor, cold.Fit.Shape.Digest}, []string{"spot", shape.Digest})
	equal(t, "the selector before admission", cold.Job.Spec.Template.Spec.NodeSelector, map[string]string{"arch": "amd"})
}
