package scheduler

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSplitNotice(t *testing.T) {
	words := strings.TrimSpace(strings.Repeat("é ", 66)) // 197 bytes
	code := "`policy: {a: [" + strings.Repeat("b. ", 30) + "]}`"
	for name, expected := range map[string][]string{
		"short":            {"One. Two."},
		"after a sentence": {"First.", words + " " + strings.Repeat("x", 55)},
		"before code":      {words, code + " after"},
	} {
		if diff := cmp.Diff(expected, splitNotice(strings.Join(expected, " "))); diff != "" {
			t.Errorf("%s (-expected +got):\n%s", name, diff)
		}
	}
	word := strings.Repeat("é", 150)
	if diff := cmp.Diff([]string{word[:254], word[254:]}, splitNotice(word)); diff != "" {
		t.Errorf("one long word (-expected +got):\n%s", diff)
	}
}
