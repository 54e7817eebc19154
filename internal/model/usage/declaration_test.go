package usage

import "testing"

func TestNeedComesOnlyFromRunsWithTheSameDeclaration(t *testing.T) {
	declare := func(digest string, c Container) Container {
		c.Declared = digest
		return c
	}
	small, large := ran(0.1, 10*MiB), ran(1, GiB)
	smallRuns, largeRuns := times(5, declare("old", small)), times(5, declare("new", large))
	killed := times(1, declare("old", killedAt(GiB)))
	sameSize := Declaration{Digest: "new", Requests: small.Requests, Limits: small.Limits}
	for name, tc := range map[string]struct {
		past     Past
		declared Declaration
		expected Need
	}{
		"unchanged":                {pastOf(smallRuns), Declaration{Digest: "old"}, pastOf(smallRuns).Need()},
		"changed":                  {pastOf(smallRuns), Declaration{Digest: "new"}, Need{}},
		"learned again":            {pastOf(smallRuns, largeRuns), Declaration{Digest: "new"}, pastOf(largeRuns).Need()},
		"changed on one branch":    {pastOf(smallRuns, largeRuns), Declaration{Digest: "old"}, pastOf(smallRuns).Need()},
		"out of memory, unchanged": {pastOf(killed), Declaration{Digest: "old"}, pastOf(killed).Need()},
		"out of memory, changed":   {pastOf(killed), Declaration{Digest: "new"}, Need{}},
		"no digest, same size":     {pastOf(times(5, small)), sameSize, pastOf(smallRuns).Need()},
		"no digest, another size":  {pastOf(times(5, small)), Declaration{Digest: "new", Requests: Size{Memory: GiB}}, Need{}},
		"no digest, out of memory": {pastOf(times(1, killedAt(GiB))), Declaration{Digest: "new"}, Need{RanOutAt: GiB, MemoryLimit: 1.5 * GiB}},
	} {
		if actual := tc.past.ComputeNeed(tc.declared); actual != tc.expected {
			t.Errorf("%s: the need is %+v, expected %+v", name, actual, tc.expected)
		}
	}
}
