package match

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-ci/slipway/api"
)

func TestTextAgreesWithARegularExpression(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab/*]{0,5}`).Draw(t, "pattern"), rapid.StringMatching(`[ab/]{0,5}`).Draw(t, "text")
		if want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(text); Text(pattern, text) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func TestAny(t *testing.T) {
	job := &api.Job{Pipeline: "web-app", Branch: "release/1/2", Queue: "ci", Tags: []string{"arch=arm64", "queue=ci"}}
	for name, tc := range map[string]struct {
		patterns []api.JobPattern
		want     bool
	}{
		"none":            {nil, false},
		"every field":     {[]api.JobPattern{{Pipeline: "web-*", Branch: "release/*", Queue: "ci", Tags: []string{"arch=arm*"}}}, true},
		"one field unmet": {[]api.JobPattern{{Pipeline: "web-*", Branch: "main"}}, false},
		"one tag unmet":   {[]api.JobPattern{{Tags: []string{"arch=*", "gpu=*"}}}, false},
		"the second":      {[]api.JobPattern{{Queue: "gpu"}, {Pipeline: "*app"}}, true},
	} {
		if got := Any(tc.patterns, job); got != tc.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
