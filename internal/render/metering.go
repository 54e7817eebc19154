package render

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/slipway-ci/slipway/internal/model/demand"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/model/usage"
)

// payerLabels say whose a pod is.
func (d *draft) payerLabels() map[string]string {
	return map[string]string{
		kubejob.TenantLabel:   labelValue(match.Tenant(d.Config, d.Job)),
		kubejob.PipelineLabel: labelValue(usage.StepOf(d.Job).Pipeline),
	}
}

var notInALabel = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// labelValue makes a name fit for a label. A long one keeps a digest, so that it stays apart from others.
func labelValue(name string) string {
	value := notInALabel.ReplaceAllString(name, ".")
	if digest := "-" + usage.Digest(name); len(value) > content.LabelValueMaxLength {
		value = value[:content.LabelValueMaxLength-len(digest)] + digest
	}
	return strings.Trim(value, "_.-")
}

func (d *draft) meteringAnnotations() map[string]string {
	if !d.Config.MeasureUsage {
		return nil
	}
	metering := kubejob.Metering{
		Step: usage.StepOf(d.Job).Name, IsFork: match.Fork(d.Config, d.Job), Dependents: demand.Resources{},
		IsResized: d.isResized, IsRaised: d.isRaised,
	}
	if d.Config.RightSize.Applies() {
		metering.Lineage, metering.Declared = usage.LineageOf(d.Job), d.declaredResources
	}
	for _, o := range d.group.Objects {
		for _, pods := range o.Pods() {
			metering.Dependents.Add(demand.ShapeOf(&pods.Template.Spec, demand.Defaults{}).Requests, int64(pods.Count))
		}
	}
	delete(metering.Dependents, corev1.ResourcePods)
	return map[string]string{kubejob.MeteringAnnotation: kubejob.Encode(metering)}
}
