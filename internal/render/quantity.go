package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-ci/slipway/internal/util/decode"
)

// checkQuantities finds amounts with the wrong unit. Kubernetes takes them, and the pod then fails in a way that points elsewhere.
func (d *draft) checkQuantities(problems *decode.Problems) {
	checkPodQuantities(problems, &d.pod, d.containerField)
	for _, o := range d.group.Objects {
		for _, pods := range o.Pods() {
			checkPodQuantities(problems, &pods.Template.Spec, func(string) string { return o.Path + "." + pods.Path })
		}
		for _, claim := range o.Claims() {
			addFaults(problems, o.Path, "it", unitFaults("requests", claim.Spec.Resources.Requests))
		}
	}
}

// checkPodQuantities asks fieldOf where a container is written, or with no name where the pod is.
func checkPodQuantities(problems *decode.Problems, pod *corev1.PodSpec, fieldOf func(container string) string) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if faults := requirementFaults(&c.Resources); len(faults) > 0 {
			addFaults(problems, fieldOf(c.Name), "container "+c.Name, faults)
		}
	}
	faults := requirementFaults(pod.Resources)
	for _, v := range pod.Volumes {
		if v.EmptyDir != nil && v.EmptyDir.SizeLimit != nil {
			faults = append(faults, unitFaults("limits volume "+v.Name+" to", corev1.ResourceList{corev1.ResourceStorage: *v.EmptyDir.SizeLimit})...)
		}
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			faults = append(faults, unitFaults("gives volume "+v.Name, v.Ephemeral.VolumeClaimTemplate.Spec.Resources.Requests)...)
		}
	}
	if len(faults) > 0 {
		addFaults(problems, fieldOf(""), "the pod", faults)
	}
}

func addFaults(problems *decode.Problems, field, subject string, faults []string) {
	for _, fault := range faults {
		problems.Addf(field, "%s %s", subject, fault)
	}
}

func requirementFaults(r *corev1.ResourceRequirements) []string {
	if r == nil {
		return nil
	}
	return slices.Concat(unitFaults("requests", r.Requests), unitFaults("is limited to", r.Limits))
}

func unitFaults(verb string, amounts corev1.ResourceList) (faults []string) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		amount := amounts[name]
		if mistake := wrongUnit(name, amount); mistake != "" {
			faults = append(faults, fmt.Sprintf("%s %s of %s, %s", verb, &amount, name, mistake))
		}
	}
	return faults
}

// wrongUnit says what is wrong with an amount that cannot be meant, and what probably was. For any other it is empty.
func wrongUnit(name corev1.ResourceName, amount resource.Quantity) string {
	const fewestBytes, mostCores = 100_000, 2000
	digits := strings.TrimRight(amount.String(), "mkKMGTPEi")
	if strings.HasSuffix(amount.String(), "k") { // as Kubernetes writes 2000
		digits = strconv.FormatInt(amount.Value(), 10)
	}
	isBytes := name == corev1.ResourceMemory || strings.HasSuffix(string(name), "storage")
	switch {
	case amount.Sign() <= 0:
		return ""
	case name == corev1.ResourceCPU && (amount.Format == resource.BinarySI || amount.CmpInt64(mostCores) >= 0):
		return fmt.Sprintf("which no node has; write %sm for thousandths of a core, or %[1]s for cores", digits)
	case !isBytes || amount.CmpInt64(fewestBytes) >= 0:
		return ""
	case amount.MilliValue()%1000 != 0:
		return fmt.Sprintf("in which m means a thousandth of a byte; write %dMi", amount.MilliValue())
	case amount.Format != resource.BinarySI: // whoever writes Ki knows the units
		return fmt.Sprintf("which is %d bytes; write %sMi or %[2]sGi", amount.Value(), digits)
	}
	return ""
}
