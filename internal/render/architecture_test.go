package render

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/internal/model/kubejob"
)

func TestPinCacheArchitecture(t *testing.T) {
	const inZoneAOrB = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {}, {matchExpressions: [{key: zone, operator: In, values: [a]}]}, {matchExpressions: [{key: zone, operator: In, values: [b]}]}]}}}`
	for name, tc := range map[string]struct {
		pod, architecture string
		expectedNodes     []string
	}{
		"unknown":       {"{}", "", []string{"amd64/a", "amd64/b", "amd64/c", "arm64/a", "arm64/b", "arm64/c"}},
		"known":         {"{}", "arm64", []string{"arm64/a", "arm64/b", "arm64/c"}},
		"with affinity": {"{" + inZoneAOrB + "}", "arm64", []string{"arm64/a", "arm64/b"}},
	} {
		job := &batchv1.Job{}
		if err := yaml.UnmarshalStrict([]byte(tc.pod), &job.Spec.Template.Spec); err != nil {
			t.Fatal(err)
		}
		pinCacheArchitecture(job, kubejob.CacheLease{Claim: "claim", Architecture: tc.architecture})
		var actual []string
		for _, architecture := range []string{"amd64", "arm64"} {
			for _, zone := range []string{"a", "b", "c"} {
				node := &corev1.Node{}
				node.Labels = map[string]string{corev1.LabelArchStable: architecture, "zone": zone}
				if matches, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: job.Spec.Template.Spec}).Match(node); matches {
					actual = append(actual, architecture+"/"+zone)
				}
			}
		}
		equal(t, name, actual, tc.expectedNodes)
	}
}
