package manual

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	code        = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^)#\s]*)(#[^)]*)?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\w\- ]`)
)

func TestEveryLinkLeadsSomewhereAndEveryPageIsLinkedTo(t *testing.T) {
	pages, anchors, isLinked := Pages(t), map[string]bool{}, map[string]bool{"README.md": true}
	for _, page := range pages {
		for _, h := range heading.FindAllStringSubmatch(code.ReplaceAllString(page.Text, ""), -1) {
			anchors[page.Path+"#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")] = true
		}
	}
	for _, page := range pages {
		for _, l := range link.FindAllStringSubmatch(code.ReplaceAllString(page.Text, ""), -1) {
			if strings.Contains(l[1], "://") {
				continue
			}
			target := page.Path
			if l[1] != "" {
				target = path.Join(path.Dir(page.Path), l[1])
				isLinked[target] = true
			}
			if _, err := os.Stat(path.Join(Root(), target)); err != nil || (l[2] != "" && !anchors[target+l[2]]) {
				t.Errorf("%s links to %s, which is not there", page.Path, l[1]+l[2])
			}
		}
	}
	for _, page := range pages {
		if !isLinked[page.Path] {
			t.Errorf("nothing links to %s", page.Path)
		}
	}
}

func TestShellSnippetsParse(t *testing.T) {
	for _, page := range Pages(t) {
		for _, script := range page.Blocks("sh") {
			if said, err := exec.Command("bash", "-n", "-c", script).CombinedOutput(); err != nil {
				t.Errorf("%s: %s in:\n%s", page.Path, said, script)
			}
		}
	}
}
