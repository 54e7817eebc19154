package integration

import (
	"regexp"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/testenv/manual"
)

func TestStepRunsInItsCheckout(t *testing.T) {
	w := newWorld(t)
	w.start("max-in-flight: 1")        // the built controller, with this config
	job := w.step("cat hello.txt", "") // a command, and its kubernetes plugin
	w.passes(job, greeting)            // waits, and looks for this on its page
}

// needsMore finds a pipeline that uses what a sandbox lacks.
var needsMore = regexp.MustCompile(`image:|secretRef|resource_class`)

func TestTheManualsSnippetsRun(t *testing.T) {
	w, ran := newWorld(t), 0
	for _, page := range manual.Pages(t) {
		for _, example := range page.Blocks("yaml") {
			if manual.IsPipeline(example) && !needsMore.MatchString(example) {
				ran++
				if code := w.local(example).wait(); code != 0 {
					t.Errorf("%s: exit code %d from:\n%s", page.Path, code, example)
				}
			}
		}
		for _, example := range page.Blocks("go") {
			if strings.HasSuffix(page.Path, "changes.md") && !strings.Contains(w.read("manual_test.go"), example) {
				t.Errorf("%s has a test that this file does not:\n%s", page.Path, example)
			}
		}
	}
	if ran == 0 {
		t.Error("no snippet ran")
	}
}

func TestTheDemoShowsAHitItsUsageAndAFailure(t *testing.T) {
	w := newWorld(t)
	config := w.localFile(w.caches(directories, ""))
	p := w.local(w.read(manual.Root(), "examples/pipeline.yml"), "--namespace", w.namespace, "--config", config)
	if code := p.wait(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	w.contains("the output", p.output.String(), `[build again] slipway: Cache "demo": hit`, "[build again] Nothing to do",
		"[build] slipway: Peak memory", "ran out of memory", "Hello from the sidecar")
}
