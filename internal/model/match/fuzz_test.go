package match

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzText(f *testing.F) {
	f.Add("release/*", "release/1/2")
	f.Add("a*a", "a")
	f.Add("*a**b*", "b\nab")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		oracle, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `$`)
		if err != nil || !utf8.ValidString(text) {
			t.Skip("a regular expression reads only UTF-8")
		}
		if got := Text(pattern, text); got != oracle.MatchString(text) {
			t.Fatalf("Text(%q, %q) is %v", pattern, text, got)
		}
	})
}
