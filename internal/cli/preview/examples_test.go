package preview

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ci/slipway/internal/testenv/manual"
)

func TestExamplesRenderUnderTheirConfigs(t *testing.T) {
	configs, _ := filepath.Glob("../../../examples/*/config.yaml")
	if len(configs) == 0 {
		t.Fatal("there are no examples")
	}
	for _, config := range configs {
		var stdout, stderr strings.Builder
		env := map[string]string{"BUILDKITE_PIPELINE_SLUG": "images"}
		pipeline := filepath.Join(filepath.Dir(config), "pipeline.yml")
		err := Render(Options{Env: env, Config: config, Files: []string{pipeline}}, &stdout, &stderr)
		if err != nil || stderr.Len() > 0 || !strings.Contains(stdout.String(), "kind: Job\n") {
			t.Errorf("%s: error %v, and it says:\n%s", config, err, stderr.String())
		}
	}
}

// TestDocumentedPipelinesRender gives each pipeline the config above it on its page, or else one with caches.
func TestDocumentedPipelinesRender(t *testing.T) {
	found := 0
	for _, page := range manual.Pages(t) {
		config := "gangs: true\ncaches: {}\nmax-hold: 1h\nown-repositories: [github.com/acme/*]"
		for _, example := range page.Blocks("yaml") {
			if !manual.IsPipeline(example) {
				config = example
				continue
			}
			found++
			queue := regexp.MustCompile(`queue: \w+`).FindString(example)
			writeFiles(t, map[string]string{"config.yaml": queue + "\n" + config, "p.yml": example})
			var stdout, stderr strings.Builder
			env := map[string]string{"BUILDKITE_PIPELINE_SLUG": "images"}
			err := Render(Options{Env: env, Config: "config.yaml", Files: []string{"p.yml"}}, &stdout, &stderr)
			if err != nil || stderr.Len() > 0 || !strings.Contains(stdout.String(), "kind: Job\n") {
				t.Errorf("%s: error %v, and it says:\n%s", page.Path, err, stderr.String())
			}
		}
	}
	if found == 0 {
		t.Error("the docs have no pipelines")
	}
}

func TestTheHardeningPagesPolicyKeepsAStepFromAServiceAccount(t *testing.T) {
	pages := manual.Pages(t)
	page := pages[slices.IndexFunc(pages, func(p manual.Page) bool { return p.Path == "docs/operators/hardening.md" })]
	writeFiles(t, map[string]string{
		"config.yaml": strings.Replace(page.Blocks("yaml")[0], "mode: warn", "mode: enforce", 1),
		"p.yml":       "- {command: a, plugins: [kubernetes: {podSpecPatch: {serviceAccountName: deployer}}]}",
	})
	var stdout, stderr strings.Builder
	err := Render(Options{Config: "config.yaml", Files: []string{"p.yml"}}, &stdout, &stderr)
	if err == nil || !strings.Contains(stderr.String(), "deployer") {
		t.Errorf("error %v, and it says:\n%s", err, stderr.String())
	}
}
