package local

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-ci/slipway/internal/pipeline"
)

// mostSummaryLines leaves room on a screen of 24 for what stands around them.
const mostSummaryLines = 18

// line is one of the summary.
type line struct {
	name, text string
	kind       lineKind
}

// lineKind is a word for counting. The kinds are in the order in which they keep their lines when there are too many.
type lineKind string

var lineKinds = []lineKind{"failed", "stopped", "soft-failed", "not run", "skipped", "passed"}

// conclude prints the summary, and returns why the build failed if it did. The controller has stopped by then.
func (b *build) conclude(artifacts string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	failures := 0
	for _, j := range b.jobs {
		for _, page := range j.pages {
			page.update(b.buildkite.Job(page.uuid)) // for what came after its report
		}
		if !j.outcome.good() {
			failures++
		}
	}
	b.out.say("Summary")
	shown, rest := fitLines(b.summaryLines())
	for _, l := range shown {
		b.out.job(l.name, l.text)
	}
	if rest != "" {
		b.out.say("And %s", rest)
	}
	if artifacts != "" {
		b.out.say("Artifacts are in %s", artifacts)
	}

	if failures > 0 {
		return fmt.Errorf("the build failed: %d of %d jobs did not pass", failures, len(b.jobs))
	}
	if err := b.graph.stuck(); err != nil {
		return err
	}
	for n := range b.graph.root.descendants() {
		if n.status == stopped {
			b.out.say("The build stopped at %q. To go on, run it in a terminal, or with --unblock", shorten(n.Name(), longestName))
			return nil
		}
	}
	b.out.say("The build passed")
	return nil
}

func (b *build) summaryLines() (lines []line) {
	for _, j := range b.jobs {
		kind := map[outcome]lineKind{allPassed: "passed", softFailed: "soft-failed"}[j.outcome]
		lines = append(lines, line{j.name, j.result, cmp.Or(kind, "failed")})
	}
	for n := range b.graph.root.descendants() {
		add := func(kind lineKind, text string) {
			lines = append(lines, line{shorten(n.Name(), longestName), text, kind})
		}
		switch {
		case n.Kind == pipeline.Wait || n.Kind == pipeline.Group:
		case n.status == skipped && n.whySkipped != "":
			add("skipped", "skipped, since "+n.whySkipped)
		case n.status == stopped:
			add("stopped", "not unblocked")
		case n.status == blocked:
			add("not run", "not run, because an earlier step failed")
		case n.status == pending:
			add("not run", "not run")
		}
	}
	return lines
}

// fitLines keeps the lines that matter most, and counts the rest.
func fitLines(lines []line) (shown []line, rest string) {
	if len(lines) <= mostSummaryLines {
		return lines, ""
	}
	slices.SortStableFunc(lines, func(a, b line) int { return slices.Index(lineKinds, a.kind) - slices.Index(lineKinds, b.kind) })
	counts := map[lineKind]int{}
	for _, l := range lines {
		needsNoLook := slices.Index(lineKinds, l.kind) >= slices.Index(lineKinds, "not run")
		if needsNoLook || len(shown) == mostSummaryLines-1 {
			counts[l.kind]++
		} else {
			shown = append(shown, l)
		}
	}
	var parts []string
	for _, kind := range lineKinds {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
		}
	}
	return shown, strings.Join(parts, ", ")
}

// plan prints the jobs in the order in which they would start if each passed, and runs none.
func (b *build) plan() error {
	if keys := b.graph.forgetMissingKeys(); len(keys) > 0 {
		b.out.say("Note: steps depend on %s, which an upload has to add; --step runs one without", strings.Join(keys, ", "))
	}
	stage := 0
	for started := b.graph.advance(); len(started) > 0; started = b.graph.advance() {
		stage++
		b.out.say("Stage %d", stage)
		for _, n := range started {
			if n.Kind == pipeline.Block {
				b.out.job(shorten(n.Name(), longestName), "asks to go on")
				n.setStatus(passed)
				continue
			}
			for _, j := range jobsOf(n) {
				command, _, _ := strings.Cut(strings.TrimSpace(j.Env["BUILDKITE_COMMAND"]), "\n")
				b.out.job(j.name, cmp.Or(shorten(command, 2*longestName), "no command of its own"))
				n.jobEnded(allPassed)
			}
		}
	}
	if rest := b.summaryLines(); len(rest) > 0 {
		b.out.say("Left out")
		for _, l := range rest {
			b.out.job(l.name, l.text)
		}
	}
	return b.graph.stuck()
}
