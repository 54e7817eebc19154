package integration

import (
	"strings"
	"testing"
)

// Each job outlasts the 40 seconds after which the gate stops an agent whose workers have all ended.
func TestJobSurvivesItsOwnProcessCleanup(t *testing.T) {
	w := newWorld(t)
	w.start("")
	// Debian's BusyBox has no pkill. The brackets keep a pattern from matching the command's own shell.
	const killMatching = `for p in /proc/[0-9]*; do grep -qs "PATTERN" $p/cmdline && kill -SIGNAL ${p#/proc/}; done; true`
	killWith := func(signal, pattern string) string {
		return strings.NewReplacer("SIGNAL", signal, "PATTERN", pattern).Replace(killMatching)
	}
	const byName = `trap : TERM; killall sh; killall sle''ep; killall sle''ep; true`
	var uuids []string
	for _, step := range []struct{ cleanup, plugin string }{
		{killWith("TERM", `sle[e]p\|watch[e]r`), ""},
		{killWith("KILL", `slipway-gat[e]`), ""},
		{byName, ""},
		// The sandbox's pause container runs sleep, so that is not among these patterns.
		{killWith("KILL", `watch[e]r`) + "; " + killWith("TERM", `slipway-gat[e]`), "podSpecPatch: {shareProcessNamespace: true}"},
	} {
		uuids = append(uuids, w.step(step.cleanup+`; sle''ep 45; echo "completed-$((1+1))"`, step.plugin))
	}
	for _, uuid := range uuids {
		w.passes(uuid, "completed-2")
	}
}
