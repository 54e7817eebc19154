package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/plugin"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// CheckConfig finds what would fail every job that it applies to. It cannot ask
// that a pod render, since a patch may name containers and volumes of the steps'.
func CheckConfig(cfg *api.Config) decode.Problems {
	var problems decode.Problems
	checkImage(&problems, "image", cfg.Image)
	checkMetadata(&problems, "default-metadata", cfg.DefaultMetadata)

	d := newDraft(Input{Config: cfg, Job: &api.Job{}}, &plugin.Kubernetes{Checkout: api.CheckoutParams{Skip: new(false)}})
	if err := d.scaffold(layer{}); err != nil {
		problems.Addf("default-command-container", "%v", err)
	}
	problems = append(problems, d.clashes...)
	if c := d.commandDefaults(); c != nil {
		if c.Name != "" || c.Command != nil || c.Args != nil {
			problems.Addf("default-command-container", "name, command and args are each step's own; remove them")
		}
		checkImage(&problems, "default-command-container.image", c.Image)
		addFaults(&problems, "default-command-container.resources", "it", requirementFaults(&c.Resources))
	}
	if v := cfg.WorkspaceVolume; v != nil {
		checkPodQuantities(&problems, &corev1.PodSpec{Volumes: []corev1.Volume{*v}}, func(string) string { return "workspace-volume" })
	}
	d.checkPatch(&problems, "pod-spec-patch", cfg.PodSpecPatch)
	for _, name := range slices.Sorted(maps.Keys(cfg.ResourceClasses)) {
		class := cfg.ResourceClasses[name]
		d.checkPatch(&problems, classField(name), class.PodSpecPatch)
		addFaults(&problems, "resource-classes."+name+".resource", "it", requirementFaults(class.Resource))
		addFaults(&problems, "resource-classes."+name+".podResource", "it", requirementFaults(class.PodResource))
	}
	checkPolicy(&problems, cfg)
	return problems
}

func (d *draft) checkPatch(problems *decode.Problems, field string, patch json.RawMessage) {
	patch = withoutBlanks(patch)
	var lists struct{ InitContainers, Containers []containerPatch }
	_ = json.Unmarshal(patch, &lists) // there may be none, and its shape was checked when it was read
	var pod corev1.PodSpec
	_ = json.Unmarshal(patch, &pod)
	checkPodQuantities(problems, &pod, func(string) string { return field })
	check := func(list string, entries []containerPatch) {
		for i, entry := range entries {
			at := fmt.Sprintf("%s.%s[%d]", field, list, i)
			checkImage(problems, at+".image", entry.Image)
			if strings.HasPrefix(entry.Name, "container-") && generatedName.MatchString(entry.Name) {
				entry.Name = "container-0" // which stands for them all here
			}
			*problems = append(*problems, d.checkEntry(operator, at, entry)...)
		}
	}
	check("initContainers", lists.InitContainers)
	check("containers", lists.Containers)
}
