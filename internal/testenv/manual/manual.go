// Package manual reads the project's docs, so that tests can check them.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// Page is one Markdown file.
type Page struct {
	// Path is from the top of the checkout.
	Path, Text string
}

// Root is the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "../../..")
}

// Pages returns the README, the changelog and all of docs.
func Pages(t testing.TB) (pages []Page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		files, _ := filepath.Glob(filepath.Join(Root(), pattern))
		if len(files) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			pages = append(pages, Page{strings.TrimPrefix(file, Root()+"/"), string(text)})
		}
	}
	return pages
}

// Blocks returns the page's code in one language, such as yaml.
func (p Page) Blocks(language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(p.Text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// IsPipeline tells a pipeline's YAML from a config's.
func IsPipeline(yaml string) bool { return strings.HasPrefix(yaml, "steps:") }
