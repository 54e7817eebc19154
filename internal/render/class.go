package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/match"
)

// ClassOf is a job's resource class, or "".
func ClassOf(cfg *api.Config, job *api.Job) string {
	if name, asked := tagValue(job.Tags, "resource_class"); asked {
		return name
	}
	return cmp.Or(cfg.QueueNamed(job.Queue).DefaultResourceClassName, cfg.DefaultResourceClassName)
}

func (d *draft) className() string { return ClassOf(d.Config, d.Job) }

func (d *draft) applyClass(l layer) error {
	name := d.className()
	if name == "" {
		return nil
	}
	class, ok := d.Config.ResourceClasses[name]
	if !ok {
		return d.unknownClass(name)
	}
	if class.Only != nil && !d.Example && !match.Trusted(class.Only, d.Config, d.Job) {
		return forbiddenError{problem("agents.resource_class", "resource class %s is only for %s", name, describeSources(class.Only))}
	}

	for c := range d.commandContainers() {
		mergeResources(&c.Resources, class.Resource)
	}
	if class.PodResource != nil && d.pod.Resources == nil {
		d.pod.Resources = &corev1.ResourceRequirements{}
	}
	mergeResources(d.pod.Resources, class.PodResource)
	d.pod.NodeSelector = merged(d.pod.NodeSelector, class.NodeSelector)

	// A patch replaces tolerations whole, and a class would be useless without
	// its own. So they are set aside, and added once all patches are through.
	others := d.pod.Tolerations
	d.pod.Tolerations = nil
	err := d.patch(l, class.PodSpecPatch)
	d.pod.Tolerations, d.classTolerations = others, d.pod.Tolerations
	return err
}

func (d *draft) addClassTolerations() {
	for _, t := range d.classTolerations {
		if !slices.ContainsFunc(d.pod.Tolerations, func(other corev1.Toleration) bool { return t.MatchToleration(&other) }) {
			d.pod.Tolerations = append(d.pod.Tolerations, t)
		}
	}
}

func (d *draft) unknownClass(name string) error {
	const field = "agents.resource_class"
	if len(d.Config.ResourceClasses) == 0 {
		return notOffered(field, "there is no resource class %.80q, since this cluster defines none; remove the tag", name)
	}
	classes := slices.Sorted(maps.Keys(d.Config.ResourceClasses))
	return notOffered(field, "there is no resource class %.80q; choose from %s", name, strings.Join(classes, ", "))
}

func describeSources(sources []api.TrustedPattern) string {
	var parts []string
	for _, s := range sources {
		part := "pipeline " + s.Pipeline
		if s.Branch != "" {
			part = "branch " + s.Branch + " of " + part
		}
		if !s.Forks {
			part += ", without pull requests from forks"
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, "; "), "no pipeline")
}

func mergeResources(into, from *corev1.ResourceRequirements) {
	if from != nil {
		into.Requests = merged(into.Requests, from.Requests.DeepCopy())
		into.Limits = merged(into.Limits, from.Limits.DeepCopy())
	}
}

// tagValue returns the last value of a tag.
func tagValue(tags []string, key string) (string, bool) {
	for _, tag := range slices.Backward(tags) {
		if value, ok := strings.CutPrefix(tag, key+"="); ok {
			return value, true
		}
	}
	return "", false
}
