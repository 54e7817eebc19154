package usage

import (
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/api"
)

// The history is keyed by these values. The expected ones were computed by release 0d57e4d.
func TestStepDigestsAreStable(t *testing.T) {
	longName := strings.Repeat("é", 100)
	lineageEnv := map[string]string{"BUILDKITE_BUILD_ID": "build", "BUILDKITE_LABEL": "Test", "BUILDKITE_PARALLEL_JOB": "2"}
	for _, tc := range []struct{ name, actual, expected string }{
		{"unnamed step", StepOf(&api.Job{Command: "make test"}).Name, "unnamed 22cc66aa"},
		{"long name", strings.TrimPrefix(StepOf(&api.Job{StepKey: longName + "x"}).Name, longName), "… 644b20a4"},
		{"lineage", LineageOf(&api.Job{StepKey: "test", Env: lineageEnv}), "5935ab37"},
	} {
		if tc.actual != tc.expected {
			t.Errorf("%s: %q, expected %q", tc.name, tc.actual, tc.expected)
		}
	}
}
