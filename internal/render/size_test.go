package render

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/model/plugin"
)

// times joins n copies of an item, each with its number in place of #.
func times(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func withPlugin(t testing.TB, config, settings, command string) Input {
	in := given{config: config, command: command}.input(t)
	in.Job.Env["BUILDKITE_PLUGINS"] = `[{"` + plugin.Source + `":` + settings + `}]`
	return in
}

func allocatedBy(work func()) (megabytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func envPatch(names int) string {
	return `{"podSpecPatch":{"containers":[{"name":"container-0","env":` + times(names, `{"name":"V#"}`) + `}]}}`
}

func sidecarsAndMounts(sidecars, mounts int, path string) string {
	return `{"podSpecPatch":{"volumes":[{"name":"v","emptyDir":{}}]},"sidecars":` + times(sidecars, `{"image":"a"}`) +
		`,"extraVolumeMounts":` + times(mounts, `{"name":"v","mountPath":"/`+path+`#"}`) + `}`
}

func TestStepsThatExpandTooFarAreRefusedBeforeTheWork(t *testing.T) {
	commands := `{"podSpec":{"containers":` + times(100, `{"image":"a"}`) + `}}`
	for name, tc := range map[string]struct{ settings, command, want string }{
		"sidecars and mounts": {sidecarsAndMounts(2000, 2000, ""), "", "kubernetes.extraVolumeMounts: it has 2000 items, and the limit is 1000"},
		"env names":           {envPatch(15000), "", "kubernetes.podSpecPatch.containers[0].env: it has 15000 items"},
		"too many to read":    {envPatch(30000), "", "more than 50000 keys and values"},
		"containers":          {sidecarsAndMounts(101, 1, ""), "", "it has 101 containers, and the limit is 100"},
		"one container, often": {
			`{"podSpecPatch":{"containers":` + times(99, `{"name":"container-0","env":`+times(49, `{"name":"V#"}`)+`}`) + `}}`,
			"",
			"is listed 6 times",
		},
		"each within bounds": {sidecarsAndMounts(100, 1000, ""), "", "copied into each of its 101 containers"},
		"one long path":      {sidecarsAndMounts(100, 1, strings.Repeat("a", 500_000)), "", "copied into each"},
		"one long command":   {commands, strings.Repeat("$a", 60_000), "copied into each"},
		"many lists": {
			`{"sidecars":` + times(10, `{"image":"a","env":`+times(1000, `{"name":"V#"}`)+`}`) + `}`,
			"",
			"10010 items in all",
		},
		"an order": {`{"podSpecPatch":{"$setElementOrder/volumes":` + times(15000, `{"name":"v#"}`) + `}}`, "", "it has 15000 items"},
	} {
		in := withPlugin(t, "", tc.settings, tc.command)
		var err error
		megabytes := allocatedBy(func() { _, err = Job(in) })
		if err == nil || !strings.Contains(err.Error(), tc.want) || megabytes > 100 {
			t.Errorf("%s: got %.200v after allocating %d MB, want %q within 100 MB", name, err, megabytes, tc.want)
		}
	}
}

// largestSteps are each at a limit, and built to cost the most there.
func largestSteps(scale float64) map[string]string {
	n := func(most float64) int { return int(most * scale) }
	secret := `{"name":"v#","secret":{"secretName":"s","items":` + times(n(900), `{"key":"k","path":"p"}`) + `}}`
	return map[string]string{
		"env":    envPatch(n(1000)),
		"mounts": sidecarsAndMounts(100, n(250), ""),
		"keys": `{"podSpecPatch":{"volumes":` + times(5, secret) + `},"sidecars":` + times(100, `{"image":"a"}`) +
			`,"extraVolumeMounts":` + times(5, `{"name":"v#","mountPath":"/#"}`) + `}`,
		"patches": `{"podSpecPatch":{"containers":` + times(4, `{"name":"c#","image":"a","env":`+times(n(1000), `{"name":"V#"}`)+`}`) + `}}`,
	}
}

func TestStepsAtTheLimitsRun(t *testing.T) {
	for name, settings := range largestSteps(1) {
		if _, err := Job(withPlugin(t, "policy: {mode: enforce}", settings, "make")); err != nil {
			t.Errorf("%s: %.200v", name, err)
		}
	}
}

// BenchmarkLargestSteps shows how cost grows: each size is twice the one before.
func BenchmarkLargestSteps(b *testing.B) {
	for _, scale := range []float64{0.25, 0.5, 1} {
		for name, settings := range largestSteps(scale) {
			b.Run(fmt.Sprintf("%s/%v", name, scale), func(b *testing.B) {
				in := withPlugin(b, "policy: {mode: enforce}", settings, "make")
				for b.Loop() {
					if _, err := Job(in); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
