package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ci/slipway/internal/render/policy"
)

// containerField is the last place where the step writes about a container.
func (d *draft) containerField(name string) string {
	found := "kubernetes"
	for field, c := range d.written() {
		if c.Name == name && name != "" {
			found = field
		}
	}
	return found
}

// mountField is the last place where the step mounts a volume.
func (d *draft) mountField(volume string) string {
	found := "the controller's config"
	search := func(field string, mounts []corev1.VolumeMount) {
		for i, m := range mounts {
			if m.Name == volume {
				found = fmt.Sprintf("%s[%d].name", field, i)
			}
		}
	}
	search("kubernetes.extraVolumeMounts", d.plugin.ExtraVolumeMounts)
	search("kubernetes.checkout.extraVolumeMounts", d.plugin.Checkout.ExtraVolumeMounts)
	search("kubernetes.commandParams.extraVolumeMounts", d.plugin.CommandParams.ExtraVolumeMounts)
	search("kubernetes.sidecarParams.extraVolumeMounts", d.plugin.SidecarParams.ExtraVolumeMounts)
	for field, c := range d.written() {
		search(field+".volumeMounts", c.VolumeMounts)
	}
	return found
}

func (d *draft) decodedPatch() *corev1.PodSpec {
	if d.stepPatch == nil {
		d.stepPatch = &corev1.PodSpec{}
		_ = json.Unmarshal(d.plugin.PodSpecPatch, d.stepPatch) // there may be none, and its shape was checked when it was read
	}
	return d.stepPatch
}

// written yields the containers of the step's plugin, each with its field, in the order of the layers.
func (d *draft) written() iter.Seq2[string, corev1.Container] {
	patch := d.decodedPatch()
	spec := cmp.Or(d.plugin.PodSpec, &corev1.PodSpec{})
	lists := []struct {
		field, defaultName string
		containers         []corev1.Container
	}{
		{"podSpec.initContainers", "", spec.InitContainers},
		{"podSpec.containers", "container", spec.Containers},
		{"sidecars", "sidecar", d.plugin.Sidecars},
		{"podSpecPatch.initContainers", "", patch.InitContainers},
		{"podSpecPatch.containers", "", patch.Containers},
	}
	return func(yield func(string, corev1.Container) bool) {
		for _, list := range lists {
			for i, c := range list.containers {
				if c.Name == "" && list.defaultName != "" {
					c.Name = fmt.Sprintf("%s-%d", list.defaultName, i)
				}
				if !yield(fmt.Sprintf("kubernetes.%s[%d]", list.field, i), c) {
					return
				}
			}
		}
	}
}

// freeText matches the fields whose values refer to nothing.
var freeText = regexp.MustCompile(`\.(value|(command|args)\[\d+\]|(env|[cC]ontainers|sidecars)\[\d+\]\.name)$`)

// pluginText is one value in the step's plugin.
type pluginText struct{ path, value string }

func (t pluginText) names(thing string) bool {
	return (t.value == thing && !freeText.MatchString(t.path)) || strings.HasSuffix(t.path, "."+thing)
}

func (d *draft) pluginTexts() (texts []pluginText) {
	for path, value := range d.plugin.Texts() {
		texts = append(texts, pluginText{path, value})
	}
	return texts
}

// fieldOf is where the step writes what a policy found in the finished pod.
func (d *draft) fieldOf(b policy.Breach, texts []pluginText) string {
	if origin := d.images[b.Container]; b.Field == "" && b.Value != "" && origin.image == b.Value {
		return origin.field
	}
	for _, scope := range []string{cmp.Or(b.Field, d.containerField(b.Container)), cmp.Or(b.Field, "kubernetes")} {
		for _, t := range texts {
			isElsewhere := !strings.HasPrefix(t.path, scope) || (b.Field == "" && strings.HasPrefix(t.path, "kubernetes.resources"))
			if b.Value != "" && !isElsewhere && t.names(b.Value) {
				return t.path
			}
		}
	}
	if b.Field != "" {
		return b.Field
	}
	if field := d.containerField(b.Container); b.Container != "" && field != "kubernetes" {
		return field
	}
	if d.usesTemplate() {
		return d.startField()
	}
	return "kubernetes"
}
