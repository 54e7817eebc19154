package render

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/model/kubejob"
	"github.com/slipway-ci/slipway/internal/util/decode"
)

// metadata is shared by the Job and its pod.
func (d *draft) metadata() metav1.ObjectMeta {
	own := d.ownMetadata()
	return metav1.ObjectMeta{
		Labels: merged(own.Labels, d.jobLabels(), d.groupLabels(), d.networkLabels(), d.payerLabels()),
		Annotations: kubejob.OmitFalseDoNotDisrupt(merged(
			own.Annotations, d.disruptionMarks(), d.annotations, d.buildAnnotations(), d.meteringAnnotations(), kubejob.Describe(d.Job),
		)),
	}
}

// ownMetadata is what the users set.
func (d *draft) ownMetadata() metav1.ObjectMeta {
	labels := merged(d.Config.DefaultMetadata.Labels, d.plugin.Metadata.Labels)
	annotations := merged(d.Config.DefaultMetadata.Annotations, d.plugin.Metadata.Annotations)

	// A value for these would hide the Job from its controller, or mislead it. A step is refused for one.
	isOurs := func(key, _ string) bool { return kubejob.IsReserved(key) }
	maps.DeleteFunc(labels, isOurs)
	maps.DeleteFunc(annotations, isOurs)
	return metav1.ObjectMeta{Labels: labels, Annotations: annotations}
}

// disruptionMarks returns the annotations that keep Cluster Autoscaler and Karpenter from removing the pod's node. A user's value for
// one applies to both, and the step's wins over the operator's.
func (d *draft) disruptionMarks() map[string]string {
	const safeToEvict, doNotDisrupt = kubejob.SafeToEvictAnnotation, kubejob.DoNotDisruptAnnotation
	marks := kubejob.DisruptionMarks(true)
	for _, own := range []map[string]string{d.Config.DefaultMetadata.Annotations, d.plugin.Metadata.Annotations} {
		safe, hasSafe := own[safeToEvict]
		keep, hasKeep := own[doNotDisrupt]
		switch {
		case hasSafe && !hasKeep:
			keep = strconv.FormatBool(safe == "false")
		case hasKeep && !hasSafe:
			safe = strconv.FormatBool(keep == "false")
		case !hasSafe:
			continue
		}
		marks[safeToEvict], marks[doNotDisrupt] = safe, keep
	}
	return marks
}

func (d *draft) jobLabels() map[string]string {
	labels := map[string]string{kubejob.UUIDLabel: d.Job.UUID}
	if d.Config.ID != "" {
		labels[kubejob.ControllerIDLabel] = d.Config.ID
	}
	for _, tag := range d.Job.Tags {
		key, value, ok := strings.Cut(tag, "=")
		key = kubejob.TagLabelPrefix + key
		if ok && len(labelFaults(key, value)) == 0 {
			labels[key] = value
		}
	}
	return labels
}

func (d *draft) buildAnnotations() map[string]string {
	env := d.Job.Env
	annotations := map[string]string{
		kubejob.StepKeyAnnotation:    env["BUILDKITE_STEP_KEY"],
		kubejob.RepositoryAnnotation: withoutCredentials(env["BUILDKITE_REPO"]),
	}
	if d.plugin.Preemptible {
		annotations[kubejob.PreemptibleAnnotation] = "true"
	}
	if url := env["BUILDKITE_BUILD_URL"]; url != "" {
		annotations[kubejob.BuildURLAnnotation] = url
		annotations["buildkite.com/job-url"] = url + "#" + d.Job.UUID
	}
	return annotations
}

// withoutCredentials drops the user and password of an HTTP URL. Either can be a token.
func withoutCredentials(repo string) string {
	scheme, rest, _ := strings.Cut(repo, "://")
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndex(authority, "@"); at >= 0 && strings.HasPrefix(scheme, "http") {
		return scheme + "://" + rest[at+1:]
	}
	return repo
}

func labelFaults(key, value string) []string {
	return append(content.IsLabelKey(key), content.IsLabelValue(value)...)
}

func checkMetadata(problems *decode.Problems, field string, m api.Metadata) {
	for _, key := range slices.Sorted(maps.Keys(m.Labels)) {
		if faults := labelFaults(key, m.Labels[key]); len(faults) > 0 {
			problems.Addf(field+".labels."+key, "this cannot be a label, but could be an annotation: %s", faults[0])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(m.Annotations)) {
		if faults := content.IsLabelKey(strings.ToLower(key)); len(faults) > 0 {
			problems.Addf(field+".annotations."+key, "this cannot be an annotation's key: %s", faults[0])
		}
	}
}

// annotationFile is a file of a volume that holds one of the pod's annotations.
func annotationFile(name, annotation string) corev1.DownwardAPIVolumeFile {
	field := &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + annotation + "']"}
	return corev1.DownwardAPIVolumeFile{Path: name, FieldRef: field}
}
