package config

import (
	"testing"

	"github.com/slipway-ci/slipway/internal/testenv/manual"
)

func TestDocumentedExamplesLoad(t *testing.T) {
	var found int
	for _, page := range manual.Pages(t) {
		for _, example := range page.Blocks("yaml") {
			if manual.IsPipeline(example) { // which TestDocumentedPipelinesRender reads
				continue
			}
			found++
			if _, warnings, err := load(t, example); err != nil || len(warnings) > 0 {
				t.Errorf("%s: error %v, warnings %q:\n%s", page.Path, err, warnings, example)
			}
		}
	}
	if found == 0 {
		t.Error("the docs have no examples")
	}
}
