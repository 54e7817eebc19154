package render

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// author says who controls a layer.
type author int

const (
	operator author = iota
	step
)

// layer is one user's change to the pod.
type layer struct {
	field  string // where its author wrote it
	author author
	apply  func(layer) error
}

// layers lists the changes in order: the later one wins.
func (d *draft) layers() []layer {
	return []layer{
		{d.startField(), step, d.start},
		{"image", operator, d.scaffold},
		{classField(d.className()), operator, d.applyClass},
		{"pod-spec-patch", operator, d.patchWith(d.Config.PodSpecPatch)},
		{"image", step, d.applyStepImage},
		{"kubernetes.podSpecPatch", step, d.patchWith(d.plugin.PodSpecPatch)},
	}
}

func (d *draft) usesTemplate() bool {
	return d.plugin.PodSpec == nil && d.plugin.PodTemplate != ""
}

func (d *draft) startField() string {
	if d.usesTemplate() {
		return "kubernetes.podTemplate"
	}
	return "kubernetes.podSpec"
}

func (d *draft) start(l layer) error {
	spec := d.plugin.PodSpec
	if d.usesTemplate() {
		var err error
		spec, err = d.template(l.field)
		if err != nil {
			return err
		}
		d.annotations["buildkite.com/pod-template-name"] = d.plugin.PodTemplate
	}
	if spec != nil {
		d.pod = *spec.DeepCopy()
	}
	d.nameCommands()
	d.stepsSpec = *d.pod.DeepCopy()
	return d.checkCopies()
}

func (d *draft) template(field string) (spec *corev1.PodSpec, err error) {
	if d.Template != nil {
		spec, err = d.Template(d.plugin.PodTemplate)
	}
	switch {
	case err != nil:
		return nil, problem(field, "%v", err)
	case spec == nil:
		return nil, notOffered(
			field,
			"there is no PodTemplate %.80q in namespace %q; create it or correct the name",
			d.plugin.PodTemplate,
			d.Config.Namespace,
		)
	}
	return spec, nil
}

func (d *draft) applyStepImage(layer) error {
	if image := strings.TrimSpace(d.Job.Env["BUILDKITE_IMAGE"]); image != "" {
		for c := range d.commandContainers() {
			c.Image = image
		}
	}
	return nil
}

func classField(name string) string { return "resource-classes." + name + ".podSpecPatch" }
