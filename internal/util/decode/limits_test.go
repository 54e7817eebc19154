package decode

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestFilesPastALimitAreRefused(t *testing.T) {
	levels := []string{"a0: &a0 {k: v}\n"}
	for i := range 30 {
		levels = append(levels, fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i))
	}
	merges := strings.Join(levels, "")
	for name, tc := range map[string]struct{ text, want string }{
		"bytes":           {strings.Repeat("#", maxFileBytes+1), "more than 4 MiB"},
		"flow items":      {"[" + strings.Repeat("a,", maxEntries) + "]", "100000 keys, list items"},
		"comments":        {strings.Repeat("# a\n", maxEntries+1), "100000 keys, list items"},
		"block items":     {strings.Repeat("-\n", maxEntries+1), "100000 keys, list items"},
		"JSON":            {"[" + strings.Repeat("0,", 2*maxEntries) + "0]", "200000 keys and values"},
		"documents":       {strings.Repeat("---\na\n", maxDocuments+1), "more than 100 documents"},
		"depth":           {strings.Repeat("- ", MaxDepth+1) + "a", "levels deep"},
		"depth in JSON":   {strings.Repeat("[", 100) + strings.Repeat("]", 100), "levels deep"},
		"merge keys":      {merges, "500000 keys and values"},
		"aliases of text": {"- &a " + strings.Repeat("a", 1<<20) + strings.Repeat("\n- *a", 16), "16 MiB of text"},
		"a tag's prefix":  {"%TAG !a! tag:a\n---\n!a!b c", "%TAG directives"},
	} {
		if _, err := ParseAll([]byte(tc.text), 500_000); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: error %.200v, want one with %q", name, err, tc.want)
		}
	}
}

func TestProblemsAreFewAndShort(t *testing.T) {
	text := "{" + strings.Repeat("k", 1000) + ": 1, " + strings.Repeat("typo: 1, ", 5000) + "ports: [" + strings.Repeat("1, ", 5000) + "]}"
	node, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	problems := Into(&corev1.Container{}, node, "")
	faults := slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.UnknownKey })
	if len(problems) != 200 || len(faults) != 100 || len(problems[0].Path) > 520 {
		t.Errorf("%d problems, of which %d are faults; the first has a path of %d bytes", len(problems), len(faults), len(problems[0].Path))
	}
}

func TestHugeExponentsAreNotWrittenOut(t *testing.T) {
	for text, want := range map[string]string{"2e+07": "20000000", "0e0": "0", "1e308": "1e308", "1e-308": "1e-308"} {
		if node, err := ParseJSON([]byte(text)); err != nil || node.Value != want {
			t.Errorf("%s gives %+v and error %v, want %s", text, node, err, want)
		}
	}
}
