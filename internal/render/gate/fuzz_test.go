package gate

import (
	"strings"
	"testing"
)

// FuzzExport reads the line as POSIX does, so that no generated text is ever run.
func FuzzExport(f *testing.F) {
	for _, seed := range []string{"", "it's", `'\''`, "$(a) `b`\n\"c\"\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		line := Export("A", value)
		word, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "export A=")
		if got, inert := unquote(word); !ok || !inert || got != value {
			t.Fatalf("%q does not set A to just %q", line, value)
		}
	})
}

// unquote accepts only single-quoted text and escaped quotes, in which a shell expands nothing.
func unquote(word string) (value string, inert bool) {
	for word != "" {
		if rest, escaped := strings.CutPrefix(word, `\'`); escaped {
			value, word = value+"'", rest
			continue
		}
		text, rest, closed := strings.Cut(word[1:], "'")
		if word[0] != '\'' || !closed {
			return "", false
		}
		value, word = value+text, rest
	}
	return value, true
}
