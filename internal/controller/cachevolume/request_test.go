package cachevolume

import (
	"slices"
	"testing"

	"go.uber.org/zap"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/clock"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ci/slipway/api"
	"github.com/slipway-ci/slipway/internal/admission"
	"github.com/slipway-ci/slipway/internal/model/match"
	"github.com/slipway-ci/slipway/internal/render"
)

// A changed key would make every cache cold after an upgrade. The expected values were computed by release 0d57e4d.
func TestPoolKeyIsStable(t *testing.T) {
	cfg := api.DefaultConfig()
	cfg.ID, cfg.Caches = "ci", &api.Caches{StorageClass: "fast"}
	keeper := New(Options{Log: zap.NewNop(), Config: &cfg, Clock: clock.RealClock{}})
	source := &api.Job{StepKey: "build", Env: map[string]string{"BUILDKITE_PIPELINE_ID": "pipeline-id", "BUILDKITE_PARALLEL_JOB": "1"}}
	for name, tc := range map[string]struct {
		cache    render.CacheRequest
		pod      string
		expected []string // pool and step
	}{
		"mirror only": {render.CacheRequest{}, "{}", []string{"a1111bc81244b5db8cd30def57735457", "161202432789"}},
		"empty lists": {render.CacheRequest{Writers: []string{}}, "{nodeSelector: {}, tolerations: []}",
			[]string{"646c012a07205d9be62390d82bbe56f5", "161202432789"}},
		"every field": {
			render.CacheRequest{Name: "<go> & é\u2028", Trust: match.Untrusted, Writers: []string{"commands as 1000:1000"}},
			`{nodeSelector: {pool: ci, arch: arm64},
			  tolerations: [{key: spot, operator: Equal, value: a, effect: NoExecute, tolerationSeconds: 0}],
			  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
			    {matchExpressions: [{key: zone, operator: In, values: [a]}], matchFields: [{key: metadata.name, operator: Exists}]}]}}}}`,
			[]string{"091ba60bd2a4a31e7d663d714aa972d4", "161202432789"},
		},
	} {
		job := &batchv1.Job{}
		job.Annotations = map[string]string{"buildkite.com/pipeline-slug": "shop"}
		if err := yaml.UnmarshalStrict([]byte(tc.pod), &job.Spec.Template.Spec); err != nil {
			t.Fatal(err)
		}
		tc.cache.Size = resource.MustParse("10Gi")
		r := keeper.newRequest(admission.Attempt{Plan: &admission.Plan{Job: source, Cache: &tc.cache}}, job)
		if actual := []string{r.pool, r.terms.Step}; !slices.Equal(actual, tc.expected) {
			t.Errorf("%s: pool and step are %q, expected %q", name, actual, tc.expected)
		}
	}
}
