package tags

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/api"
)

func FuzzMatch(f *testing.F) {
	for _, seed := range []string{"os=*,queue=other", "os=mac", "resource_class=a=b,os=,junk"} {
		f.Add(seed)
	}
	matcher := NewMatcher(&api.Config{Tags: []string{"os=linux"}}, api.Queue{Key: "ci"})
	f.Fuzz(func(t *testing.T, rules string) {
		advertised, ok := matcher.Match(strings.Split(rules, ","))
		if ok && !slices.Contains(advertised, "queue=ci") {
			t.Fatalf("%q lacks our queue", advertised)
		}
		for _, tag := range advertised {
			if tag != "os=linux" && tag != "queue=ci" && !strings.HasPrefix(tag, ResourceClass+"=") {
				t.Fatalf("the agent would advertise %q, which the controller does not have", tag)
			}
		}
	})
}
