package tags

import (
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/api"
)

func TestMatch(t *testing.T) {
	const noMatch = "no match"
	ours := []string{"queue=ignored", "arch=arm64", "disk=ssd", "zone=*", "flags=a=b"}
	for name, tc := range map[string]struct {
		defaultQueue bool
		rules, want  string
	}{
		"no rules":               {rules: "", want: "queue=ci"},
		"equal":                  {rules: "queue=ci arch=arm64", want: "arch=arm64 queue=ci"},
		"value with =":           {rules: "flags=a=b", want: "flags=a=b queue=ci"},
		"star":                   {rules: "arch=*", want: "arch=arm64 queue=ci"},
		"empty":                  {rules: "disk=", want: "disk=ssd queue=ci"},
		"last value counts":      {rules: "arch=amd64 arch=arm64", want: "arch=arm64 queue=ci"},
		"resource class":         {rules: "resource_class=big", want: "queue=ci resource_class=big"},
		"rule without =":         {rules: "docker", want: "queue=ci"},
		"queue wildcard":         {rules: "queue=*", want: "queue=ci"},
		"default queue":          {defaultQueue: true, rules: "queue=ci arch=*", want: "arch=arm64"},
		"other value":            {rules: "arch=amd64", want: noMatch},
		"other case":             {rules: "arch=ARM64", want: noMatch},
		"missing key":            {rules: "gpu=yes", want: noMatch},
		"wildcard, missing key":  {rules: "gpu=*", want: noMatch},
		"partial glob":           {rules: "arch=arm*", want: noMatch},
		"negation":               {rules: "arch=!amd64", want: noMatch},
		"our star is no pattern": {rules: "zone=a", want: noMatch},
	} {
		t.Run(name, func(t *testing.T) {
			got := noMatch
			if tags, ok := NewMatcher(&api.Config{Tags: ours}, api.Queue{Key: "ci", Default: tc.defaultQueue}).Match(strings.Fields(tc.rules)); ok {
				got = strings.Join(tags, " ")
			}
			if got != tc.want {
				t.Errorf("match(%s) = %s, want %s", tc.rules, got, tc.want)
			}
		})
	}
}

func TestTagsThatTheConfigMatchesByAreServed(t *testing.T) {
	by := func(tags ...string) []api.JobPattern { return []api.JobPattern{{Tags: tags}} }
	cfg := &api.Config{
		Tags: []string{"arch=arm64", "zone=a"},
		Tenants: []api.Tenant{
			{Match: by("team=web")}, {Match: by("team=payments", "tier=gold*")}, {Match: by("zone=b")}, {Match: by("arch=*")},
			{Match: []api.JobPattern{{Queue: "gpu", Tags: []string{"card=a100"}}}},
		},
		AdmissionChecks: []api.AdmissionCheck{{Match: by("deploy=prod", "arch=amd64")}},
		Policy:          api.Policy{Restrictions: []api.Restriction{{Match: by("trust=low")}}},
	}
	for rules, want := range map[string]string{
		"team=web":              "queue=ci team=web",
		"team=payments arch=*":  "arch=arm64 queue=ci team=payments",
		"team=*":                "queue=ci team=*",
		"tier=golden":           "queue=ci tier=golden",
		"zone=b":                "queue=ci zone=b",
		"deploy=prod trust=low": "deploy=prod queue=ci trust=low",
		"team=other":            "",
		"team=web gpu=yes":      "",
		"arch=amd64":            "", // neither a wildcard nor a check adds to the controller's value
		"card=a100":             "", // that tenant's jobs are in another queue
	} {
		got, ok := NewMatcher(cfg, api.Queue{Key: "ci"}).Match(strings.Fields(rules))
		if strings.Join(got, " ") != want || ok != (want != "") {
			t.Errorf("match(%s) = %q, %t, want %q", rules, got, ok, want)
		}
	}
}
